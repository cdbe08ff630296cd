"""Normalising, unwrapping, sentences and word analysers. Knows nothing of corpora or models."""
