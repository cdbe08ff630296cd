"""Splits that keep groups and near duplicates together, and overlap between corpora."""
