"""Fine-tuning a model for any task: the data, the seeds and folds, and checkpoints."""
