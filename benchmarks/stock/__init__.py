"""The stock route: what a careful user writes with the same libraries. Nothing here is ours."""
