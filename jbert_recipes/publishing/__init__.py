"""Cards and curves."""
