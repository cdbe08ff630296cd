"""Ours beside the stock route. docs/performance.md defines each figure."""
