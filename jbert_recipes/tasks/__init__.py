"""Fine-tuning tasks and their scores."""
