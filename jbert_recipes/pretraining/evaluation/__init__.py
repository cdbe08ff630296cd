"""Held-out scores of a masked language model."""
