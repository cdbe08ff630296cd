"""The hashes of a pretraining run's documents."""

from jbert_recipes.corpus.splits.fingerprints import to_hashes

__all__ = ["to_hashes"]
