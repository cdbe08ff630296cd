"""Plain transformers: what a careful user writes with the same libraries, without our package."""
