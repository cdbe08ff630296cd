"""Listing a source's files, unpacking archives, and decoding text."""
