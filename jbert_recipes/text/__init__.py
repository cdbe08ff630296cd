"""Cleaning, unwrapping, sentences and words. Knows nothing of files or models."""
