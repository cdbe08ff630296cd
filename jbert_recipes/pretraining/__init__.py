"""Pretraining a masked language model: its data, initial weights, phases and scores."""
