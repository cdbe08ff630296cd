"""Reading labelled data: its documents, its classes and its splits. No model plays a part."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.corpus.documents import TEXT_COLUMNS, ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.splits.grouped import Split, Splits
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.storage.shards import Shards
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.scores import Example
from jbert_recipes.tasks.splits import Splitter

MAX_CLASSES = 5000
SPLITS = {split.name.lower(): split for split in (Split.TRAIN, Split.VALIDATION, Split.TEST)}


@dataclass(frozen=True)
class LabelledDataset:
    """The labelled documents of one task."""

    task: type[Task]
    options: ReadOptions  # with which they were read
    shards: Shards
    documents: pa.Table  # the shards, memory-mapped
    classes: list[str]
    splitter: Splitter
    folds: list[Splits]  # each document's split, for each fold; without folds there is one

    def text_shards(self, workers: int | None) -> Shards:
        """Return the shards to tokenize, made in `workers` processes. A pair is two rows there."""
        if self.task.TEXTS == TEXT_COLUMNS:
            return self.shards.map("pairs", None, _a_row_for_each_text, workers)
        return self.shards

    def rows(self, is_chosen: NDArray[np.bool_]) -> list[Example]:
        """Return the documents for which `is_chosen` is true. Each has its index in `row`."""
        indices = np.flatnonzero(is_chosen)
        columns = ["id", *self.task.TEXTS, "origin", "group", self.task.Scores.COLUMN]
        chosen = self.documents.select(columns).take(indices)
        return list(chosen.append_column("row", pa.array(indices)).to_pylist())


def _a_row_for_each_text(pairs: pa.Table) -> pa.Table:
    rows = pairs.select(["id", "group"]).take(np.arange(len(pairs)).repeat(2))
    texts = [text or "" for row in pairs.select(TEXT_COLUMNS).to_pylist() for text in row.values()]
    return rows.append_column("text", pa.array(texts, pa.string()))


def read_labelled(
    task: type[Task],
    recipe: FineTuningRecipe,
    source: Source,
    options: ReadOptions,
    workers: int | None,
) -> LabelledDataset:
    """Read, check and split labelled data.

    Args:
        task: The task, which says what the labels are.
        recipe: The recipe, which says how to split.
        source: The data.
        options: The user's options for reading it.
        workers: The number of processes, or None for one on each core.
    """
    options = task.read_options(recipe, options, recipe.text.analyser == "spaces")
    shards = read_documents(source, options, workers)
    documents = pa.concat_tables(shards)
    is_example, classes = task.select_examples(documents), task.read_classes(documents)
    if len(classes) > MAX_CLASSES:
        raise JbertError(f"{len(classes):,} classes are over the limit of {MAX_CLASSES:,}")
    strata = task.strata(documents.select([task.Scores.COLUMN]).filter(is_example))
    copies = near_duplicate_sets(shards, workers)
    splitter = Splitter(documents, is_example, strata, copies, recipe)
    return LabelledDataset(task, options, shards, documents, classes, splitter, splitter.splits())


def count_unlabelled(documents: pa.Table, is_example: NDArray[np.bool_]) -> int:
    """Count the `documents` that have text, but for which `is_example` is false."""
    texts = documents["text"].filter(~is_example)
    return int(pc.sum(pc.match_substring_regex(texts, r"[^\s\pZ]"), min_count=0).as_py())
