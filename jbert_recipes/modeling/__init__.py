"""Loading transformers models, and computing their outputs and losses without padding."""
