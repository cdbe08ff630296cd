"""Choosing among the tasks of one command, by the data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from jbert_recipes.config.loading import RecipeName, command_of, load_recipe, read_recipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.report import not_reporting
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.registry import TASKS


def choose_task(
    name: str,
    recipe: RecipeName | None,
    overrides: Mapping[str, Any],
    source: Source,
    options: ReadOptions,
    workers: int | None,
) -> type[Task]:
    """Return the task that is named or, if only a command is named, the one that the data shows.

    Args:
        name: The name of a command, such as `classify`, or of one of its tasks.
        recipe: A bundled recipe or a YAML file. One that a run has stored keeps that run's task.
        overrides: Dotted keys of the recipe, with their values.
        source: The labelled data.
        options: How to read it.
        workers: The number of processes that read it, or None for one on each core.
    """
    tasks = {key: task for key, task in TASKS.items() if command_of(key) == name}
    if len(tasks) < 2:
        return TASKS[name]
    written = read_recipe(recipe, name)[1] if recipe else {}
    named = str(overrides.get("task", written.get("task", name)))
    if named != name or written.get("corpus"):
        return tasks.get(named, TASKS[name])
    for task in tasks.values():
        if task.is_asked_for(written | dict(overrides)):
            return task
    if (first := TASKS[name]).NEEDS_OFFSETS:
        options = first.read_options(load_recipe(first.Recipe, recipe, overrides), options, False)
    else:
        options = replace(options, labelled=True)
    with not_reporting():  # the task reads it again, from the cache
        documents = pa.concat_tables(read_documents(source, options, workers))
    fitting = (task for task in reversed(tasks.values()) if task.is_task_of(documents))
    return next(fitting, TASKS[name])
