"""Hugging Face models as policies."""
