"""Instances, masks, the model, initial weights, the optimiser and the phases."""
