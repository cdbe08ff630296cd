"""Comparing arms on tasks: the plan, the runs, the statistics and the report."""
