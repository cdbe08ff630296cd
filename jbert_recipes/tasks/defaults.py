"""What a task gives for the `auto` keys of its training."""

import math
from dataclasses import dataclass

from jbert_recipes.config.finetuning import FineTuningRecipe

_MAX_EPOCHS = 40


@dataclass(frozen=True)
class TrainingDefaults:
    """How a task trains a model, where the recipe does not say.

    Attributes:
        epochs: The fewest epochs.
        min_steps: Small data gets more epochs to make this many steps, which the new head needs.
        batch_size: The examples in a step.
        learning_rate: For AdamW, or None to go by the model's hidden size.
        frozen_fraction: With AdamW, the fraction of the layers that are not trained.
        head_factor: With AdamW, what the output layer's learning rate is multiplied by.
    """

    epochs: int
    min_steps: int
    batch_size: int = 16
    learning_rate: float | None = None
    frozen_fraction: float = 0.0
    head_factor: float = 1.0

    def batch_size_and_epochs(self, recipe: FineTuningRecipe, examples: int) -> tuple[int, int]:
        """Return the values of those two keys of `recipe`, for this number of `examples`."""
        batch_size = self.batch_size if recipe.batch_size == "auto" else recipe.batch_size
        if recipe.epochs != "auto":
            return batch_size, recipe.epochs
        wanted = math.ceil(self.min_steps * batch_size / examples)
        return batch_size, min(_MAX_EPOCHS, max(self.epochs, wanted))
