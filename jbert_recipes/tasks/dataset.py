"""Labelled documents with their ids, and the classes that they name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.errors import JbertError
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tasks.base import Prediction
from jbert_recipes.tasks.windows import EncodedTexts

MOST_CLASSES = 5000


@dataclass(frozen=True)
class LabelledDataset:
    documents: pa.Table  # memory-mapped
    text: EncodedTexts

    def rows(self, chosen: Ints) -> list[Prediction]:
        return take_rows(self.documents, chosen)

    def subwords(self, row: Prediction) -> list[int]:
        start, end = self.text.bounds[row["row"] : row["row"] + 2]
        return list(self.text.ids[start:end].tolist())


def take_rows(documents: pa.Table, chosen: Ints) -> list[Prediction]:
    own = documents.select(["id", "text", "origin", "group", "label", "entities"]).take(chosen)
    return list(own.append_column("row", pa.array(chosen)).to_pylist())


def check_supported(documents: pa.Table) -> None:
    """Stop on several labels for one text and on pairs of texts, which no task can learn."""
    pairs = pc.indices_nonzero(pc.is_valid(documents["text_pair"]))
    if len(pairs):
        raise JbertError(
            f"{documents['origin'][pairs[0].as_py()]} is a pair of texts, and pairs cannot be "
            "trained on or scored yet; join the two in one column, or choose one with --text-column"
        )
    if documents["labels"].null_count < len(documents):
        counts = pc.list_value_length(documents["labels"])
        origin = documents["origin"][pc.index(counts, pc.max(counts)).as_py()]
        raise JbertError(
            f"{origin} has a list of labels, and several labels for one text cannot be trained on "
            "or scored yet; choose a column that holds one label with --label-column"
        )


def examples_in(task: str, documents: pa.Table) -> tuple[NDArray[np.bool_], int]:
    """Return which documents are examples, and how many texts are left out for having no label."""
    check_supported(documents)
    has_text = pc.match_substring_regex(documents["text"], r"[^\s\pZ]").to_numpy()
    if task == "ner":
        return has_text, 0
    has_label = pc.is_valid(documents["label"]).to_numpy()
    if not has_label.any():
        raise JbertError(
            f"{documents['origin'][0]} has no label, and nor has any other document: give each "
            "line one in `label` (or --label-column), or put each class's .txt files in one folder "
            "of its name"
        )
    return has_label, int((has_text & ~has_label).sum())


def read_classes(task: str, documents: pa.Table) -> list[str]:
    """The sorted names of the classes."""
    names = documents["label"]
    if task == "ner":
        names = pc.struct_field(pc.list_flatten(documents["entities"]), "label")
    classes = sorted(pc.unique(names.drop_null()).to_pylist())
    if task == "ner" and not classes:
        raise JbertError(
            "no document has an entity; docs/labels.md lists the formats that are read"
        )
    if task == "classify" and len(classes) < 2:
        raise JbertError(
            f"every document has the label {classes[0]}; classifying needs two or more"
        )
    if len(classes) > MOST_CLASSES:
        raise JbertError(f"{len(classes):,} classes are over the limit of {MOST_CLASSES:,}")
    return classes
