"""Recipes: every key with its description, and loading them from YAML."""
