"""What every run shares: recipes, the run folder, the hardware and the lean encoder."""
