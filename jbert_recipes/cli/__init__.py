"""Parses the command line and prints results. It does nothing else."""
