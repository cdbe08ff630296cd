"""Training with Trainer: its plan, data loader, callbacks, hardware and optimisers."""
