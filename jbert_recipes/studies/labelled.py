"""A study's task: its labelled documents, and the splits that every arm gets."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.config.base import Reading
from jbert_recipes.config.finetuning import ClassifyRecipe, FineTuningRecipe, NerRecipe
from jbert_recipes.config.loading import load_recipe, task_of_recipe, validate
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source, find_source
from jbert_recipes.corpus.splits.grouped import Split, Splits
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.finetuning.prepare import reading_options
from jbert_recipes.storage.cache import cached
from jbert_recipes.storage.shards import Shards, write_shards
from jbert_recipes.studies.recipe import Settings, TaskConfig, dotted
from jbert_recipes.studies.store import key_for, write_rows
from jbert_recipes.tasks.base import Prediction, Task
from jbert_recipes.tasks.baselines import baseline_answers
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.dataset import examples_in, read_classes, take_rows
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.splits import Splitter
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.tokenize import to_words

_RECIPES: dict[str, type[FineTuningRecipe]] = {"ner": NerRecipe, "classify": ClassifyRecipe}
# Whatever a recipe file says, a study publishes nothing.
UNPUBLISHED = {"push.repo": None}
_OF_THE_DATA = {"split", "folds", "attributes", "offsets"}


@dataclass
class StudyTask:
    name: str
    data: str
    source: Source
    recipe: str
    settings: Settings
    keys: FineTuningRecipe
    options: ReadOptions
    shards: Shards
    documents: pa.Table
    classes: list[str]
    folds: list[Splits]
    workers: int | None

    @property
    def kind(self) -> type[Task]:
        return Ner if self.keys.task == "ner" else Classification

    @cached_property
    def key(self) -> str:
        """Of the documents and their splits."""
        folds = [own.tolist() for own in self.folds]
        read = (self.options.chosen(), self.options.attributes, self.options.offsets)
        return key_for(self.source.sha256, self.source.script_name, self.keys.task, read, folds)

    @cached_property
    def gold(self) -> list[Prediction]:
        """Every document that is tested, fold by fold."""
        return [row for splits in self.folds for row in self.rows(splits == Split.TEST)]

    @cached_property
    def held_out(self) -> list[Prediction]:
        return self.rows(np.isin(self.folds, [Split.VALIDATION, Split.TEST]).any(0))

    @cached_property
    def held_out_shards(self) -> Shards:
        table = self.documents.take([row["row"] for row in self.held_out])

        def build(folder: Path) -> None:
            write_shards(folder, "holding out", lambda own: own, [table], 1, 1)

        return Shards(cached("held-out", (self.shards.key, self.key), build))

    @cached_property
    def words(self) -> pa.ChunkedArray:
        """Each document's sentences of words, under the default text handling."""
        words = to_words(self.shards, self.keys.text.rules, Handling(), self.workers)
        return pa.concat_tables(words)["words"]

    def rows(self, chosen: Any) -> list[Prediction]:
        return take_rows(self.documents, np.flatnonzero(chosen))

    def recipe_with(self, settings: Settings) -> FineTuningRecipe:
        """With an arm's own keys, which may not change what is scored."""
        keys = _load(self.keys.task, self.recipe, self.settings | settings)
        if keys.model_dump(include=_OF_THE_DATA) != self.keys.model_dump(include=_OF_THE_DATA):
            raise JbertError("every arm gets the same splits and labels, so set those in the task")
        return keys

    def non_neural(self) -> list[Prediction]:
        def terms(row: Prediction) -> list[str]:
            return list(pc.list_flatten(self.words[row["row"]].values).to_pylist())

        parts = (
            (self.rows(own == Split.TRAIN), self.rows(own == Split.TEST)) for own in self.folds
        )
        return [one for pair in parts for one in baseline_answers(self.keys.task, *pair, terms)]

    def figures(self) -> dict[str, dict[str, int]]:
        """For each split of the first fold."""
        figures = {}
        for split in (Split.TRAIN, Split.VALIDATION, Split.TEST):
            rows = self.rows(chosen := self.folds[0] == split)
            sentences = pc.list_flatten(self.words.filter(chosen))
            own = {"documents": len(rows), "sentences": len(sentences)}
            own["words"] = pc.sum(pc.list_value_length(sentences), min_count=0).as_py()
            if self.keys.task == "ner":
                own["entities"] = sum(len(row["entities"]) for row in rows)
            figures[split.name.lower()] = own | {"classes": len(self.classes)}
        return figures

    def export(self, folder: Path) -> None:
        """For other systems. `test.jsonl` has no labels, so that it can be handed to them."""
        answer = "entities" if self.keys.task == "ner" else "label"
        test: list[Prediction] = []
        for number, splits in enumerate(self.folds, 1):
            fold, suffix = ({"fold": number}, f"-{number}") if self.keys.folds else ({}, "")
            for split in (Split.TRAIN, Split.VALIDATION):
                rows = self.rows(splits == split)
                labelled = ({name: row[name] for name in ("id", "text", answer)} for row in rows)
                write_rows(folder / f"{split.name.lower()}{suffix}.jsonl", labelled)
            rows = self.rows(splits == Split.TEST)
            test += [{"id": row["id"], **fold, "text": row["text"]} for row in rows]
        write_rows(folder / "test.jsonl", test)


def read_task(name: str, own: TaskConfig, shared: Settings, workers: int | None) -> StudyTask:
    settings, options = take_options(dict(dotted(shared)) | own.settings)
    if "seed" in settings:
        raise JbertError("seed is a key of the whole study; split.seed is for the splits")
    settings |= UNPUBLISHED | {"seeds": 1}
    source, task = find_source(own.data, labelled=True), str(own.task)
    if task == "auto" and own.recipe:
        task = task_of_recipe(own.recipe, "ner")
    if task not in _RECIPES:
        kept = replace(options, spans="kept")
        tables = read_documents(source, kept, workers)
        task = "ner" if any(len(pc.list_flatten(t["entities"])) for t in tables) else "classify"
    keys = _load(task, recipe := own.recipe or task, settings)
    options = reading_options(keys, options, keys.text.analyser == "spaces")
    shards = read_documents(source, options, workers)
    documents = pa.concat_tables(shards)
    used, _ = examples_in(task, documents)
    classes = read_classes(task, documents)
    folds = Splitter(documents, used, near_duplicate_sets(shards, workers), keys).splits()
    read = (options, shards, documents, classes, folds)
    return StudyTask(name, own.data, source, recipe, settings, keys, *read, workers)


def take_options(settings: Settings) -> tuple[Settings, ReadOptions]:
    """The recipe's keys, and apart from them the options for reading."""
    if barred := [key for key in settings if key.partition(".")[0] in ("push", "seeds", "exclude")]:
        raise JbertError(f"{barred[0]} is not for the runs of a study")
    reading = {key: own for key, own in settings.items() if key in Reading.model_fields}
    rest = {key: own for key, own in settings.items() if key not in reading}
    return rest, ReadOptions(**validate(Reading, reading, "").model_dump())


def _load(task: str, recipe: str, settings: Settings) -> FineTuningRecipe:
    return load_recipe(_RECIPES[task], recipe, settings)
