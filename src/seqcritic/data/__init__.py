"""Vocabularies, batches and the feature cache."""
