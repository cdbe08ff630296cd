"""Vocabularies and the one tokenization map that every command shares."""
