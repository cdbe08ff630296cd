"""Normalising, unwrapping, sentence splitting and word analysers, for plain strings."""
