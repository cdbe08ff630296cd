"""Baselines that need no neural model. A BERT that does not beat these is not worth its cost."""
