"""Resolving the `auto` keys of a fine-tuning recipe from the model and the data."""

from typing import Any

from jbert_recipes.config.finetuning import ResolvedFineTuningRecipe
from jbert_recipes.tasks.base import Task


def resolve_recipe(
    task: Task, config: Any, examples: int, precision: str
) -> ResolvedFineTuningRecipe:
    """Return the task's recipe with a value for each key that was `auto`.

    Args:
        task: The task, which has already resolved the keys that only it has.
        config: The model's transformers config.
        examples: The number of training examples.
        precision: The hardware's precision.
    """
    recipe, optimizer = task.recipe, task.recipe.optimizer
    if optimizer == "auto":
        # A model is best fine-tuned with the kind of optimiser that pretrained it.
        optimizer = "muon" if getattr(config, "pretrained_with", "") == "muon" else "adamw"
    wanted = task.defaults(examples, config.hidden_size)
    batch_size, epochs = wanted.batch_size_and_epochs(recipe, examples)
    by_size = (1e-4 if optimizer == "muon" else 5e-5) * (768 / config.hidden_size) ** 2
    learning_rate, frozen_layers, head_factor = float(f"{min(by_size, 1e-3):.1g}"), 0, 1.0
    if optimizer == "adamw" and recipe.optimizer == "auto":
        learning_rate, head_factor = wanted.learning_rate or learning_rate, wanted.head_factor
        frozen_layers = round(wanted.frozen_fraction * config.num_hidden_layers)
    defaults = {
        "precision": precision,
        "optimizer": optimizer,
        "batch_size": batch_size,
        "epochs": epochs,
        "embedding_factor": 10.0 if optimizer == "muon" else 1.0,
        "learning_rates": [learning_rate],
        "frozen_layers": frozen_layers,
        "head_factor": head_factor,
    }
    values = recipe.model_dump()
    return ResolvedFineTuningRecipe.model_validate(
        values | {key: value for key, value in defaults.items() if values[key] == "auto"}
    )
