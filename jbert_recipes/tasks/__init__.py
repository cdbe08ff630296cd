"""The kinds of task, each with its labels, windows, decoding, scores and baseline."""
