"""Bytes: text in any encoding, workbooks, images, arrays, and whole-or-nothing writes."""
