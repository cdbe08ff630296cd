"""The table of tasks, and ways to find the task of a model or of data."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml

from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.config.loading import load_recipe
from jbert_recipes.errors import JbertError
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.layered_ner import LayeredNer
from jbert_recipes.tasks.multi_label import MultiLabel
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.pairs import MultiLabelPairs, Pairs
from jbert_recipes.tokens.model_files import model_file, model_json

# A task's name begins with its command. Of those that suit some data, the last is taken.
TASKS: dict[str, type[Task]] = {
    "classify": Classification,
    "classify-multi-label": MultiLabel,
    "classify-pairs": Pairs,
    "classify-multi-label-pairs": MultiLabelPairs,
    "ner": Ner,
    "ner-layered": LayeredNer,
}


def task_of_data(documents: pa.Table) -> type[Task]:
    """Return the task that the labels of `documents` show, or else classification."""
    fitting = (task for task in reversed(TASKS.values()) if task.is_task_of(documents))
    return next(fitting, Classification)


def task_of_model(model: str) -> type[Task] | None:
    """Return the task that the folder or Hub id `model` is fine-tuned for, or None."""
    config = model_json(model, "config.json") or {}
    fitting = [t for t in TASKS.values() if f"For{t.HEAD}" in str(config.get("architectures"))]
    fitting = [t for t in fitting if config.get("problem_type") == t.PROBLEM_TYPE] or fitting
    recorded = TASKS.get(recorded_task(model) or "") if fitting else None
    return recorded if recorded in fitting else next(iter(fitting), None)


def recorded_task(model: str) -> str | None:
    """Return the name of the task in `model`'s recipe.yaml, or None if it has none."""
    path = model_file(model, "recipe.yaml")
    try:
        written = yaml.safe_load(path.read_bytes()) if path else None
    except yaml.YAMLError as error:
        raise JbertError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    return str(written.get("task")) if isinstance(written, dict) else None


def load_stored_recipe(task: type[Task], path: Path, overrides: dict[str, Any]) -> FineTuningRecipe:
    """Load the recipe at `path` in a model folder of this `task`, with `overrides`.

    A model that records no `windows` was trained on the start of each document.
    """
    unrecorded = {} if re.search(rb"(?m)^windows:", path.read_bytes()) else {"windows": "first"}
    return load_recipe(task.Recipe, path, unrecorded | overrides)
