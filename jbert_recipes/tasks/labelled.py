"""Labelled documents as ids, classes and splits."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.corpus.alike import separable
from jbert_recipes.corpus.shards import Shards
from jbert_recipes.corpus.splits import Split, Splits, draw_stratified_splits, least_keys
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.tasks.recipe import Splitting
from jbert_recipes.tokens.tokenize import unnest
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.order import Ints


@dataclass(frozen=True)
class Labelled:
    ids: list[str]
    tokens: pa.ChunkedArray  # a memory-mapped list of ids for each document
    classes: list[str]
    labels: Ints
    splits: Splits

    def rows(self, split: Split) -> Ints:
        return np.flatnonzero(self.splits == split)

    @property
    def lengths(self) -> Ints:
        return np.asarray(pc.list_value_length(self.tokens).to_numpy(), np.int64)

    def batch(self, rows: Ints, special: SpecialIds, length: int) -> dict[str, Ints]:
        """The start of each document, up to `length` tokens with [CLS] and [SEP]."""
        starts = [self.tokens[row].values.to_numpy()[: length - 2] for row in rows.tolist()]
        lengths = np.array([len(start) + 2 for start in starts])
        width = min(length, -(-lengths.max() // 8) * 8)
        input_ids = np.full((len(rows), width), special.pad, np.int64)
        for row, start in zip(input_ids, starts, strict=True):
            row[0], row[1 : len(start) + 1], row[len(start) + 1] = special.cls, start, special.sep
        mask = (np.arange(width) < lengths[:, None]).astype(np.int64)
        return {"input_ids": input_ids, "attention_mask": mask, "labels": self.labels[rows]}


def read_classes(documents: Shards) -> tuple[list[str], Ints]:
    """The sorted class names, and each document's class, or -1 for an empty row."""
    names: list[str | None] = []
    for table in documents:
        for row in table.filter(pc.is_null(table["label"])).select(["text", "origin"]).to_pylist():
            if row["text"].strip():
                raise JbertError(
                    f"{row['origin']} has no single label: give each line one in `label` (or "
                    "--label-column), or put each class's .txt files in one folder of its name"
                )
        names += table["label"].to_pylist()
    classes = sorted({name for name in names if name is not None})
    if len(classes) < 2:
        raise JbertError(
            f"every document has the label {classes[0]}; classifying needs two or more"
        )
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
    return classes, np.array([numbers.get(name, -1) for name in names], np.int64)


def label_and_split(
    classes: list[str], labels: Ints, words: Shards, ids: Shards, alike: Ints, keys: Splitting
) -> Labelled:
    table, used = words.columns("id", "text_key", "group_key"), labels >= 0
    texts = table["text_key"].to_numpy()
    splits = np.full(len(labels), Split.DROPPED, np.int8)
    splits[used] = draw_stratified_splits(
        labels[used],
        table["group_key"].to_numpy()[used],
        least_keys(separable(alike, texts, labels, "a class"), texts)[used],
        {Split.TEST: keys.test, Split.VALIDATION: keys.validation},
        keys.seed,
    )
    if Split.TEST not in splits or Split.VALIDATION not in splits:
        raise JbertError(
            "too few documents to split: a class needs three that differ in both text and group"
        )
    for split in (Split.TRAIN, Split.TEST):
        if absent := [classes[n] for n in np.setdiff1d(labels[used], labels[splits == split])]:
            shown = ", ".join(absent[:10]) + (", …" if len(absent) > 10 else "")
            say(f"Too few documents or groups for the {split.name.lower()} split to have: {shown}")

    chunks = []
    for shard in ids:
        sentences, sentence_starts = unnest(shard["input_ids"])
        tokens, token_starts = unnest(sentences)
        chunks.append(pa.LargeListArray.from_arrays(token_starts[sentence_starts], tokens))
    return Labelled(table["id"].to_pylist(), pa.chunked_array(chunks), classes, labels, splits)
