"""What a run keeps on disk: its output folder, its checkpoints and its model folder."""
