"""The cache, Arrow shards with their parallel map, and helpers for files and arrays."""
