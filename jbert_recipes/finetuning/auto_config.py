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
    learning_rate = (1e-4 if optimizer == "muon" else 5e-5) * (768 / config.hidden_size) ** 2
    defaults = {
        "precision": precision,
        "optimizer": optimizer,
        "epochs": task.epochs_for(recipe, examples),
        "embedding_factor": 10.0 if optimizer == "muon" else 1.0,
        "learning_rates": [float(f"{min(learning_rate, 1e-3):.1g}")],
    }
    values = recipe.model_dump()
    return ResolvedFineTuningRecipe.model_validate(
        values | {key: value for key, value in defaults.items() if values[key] == "auto"}
    )
