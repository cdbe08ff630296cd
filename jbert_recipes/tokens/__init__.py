"""Vocabularies, and the tokenization from documents to ids that every command shares."""
