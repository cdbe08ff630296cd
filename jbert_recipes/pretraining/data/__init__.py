"""From corpora to batches of masked instances."""
