"""Labelled documents with their ids, and the classes that they name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.errors import JbertError
from jbert_recipes.tasks.encoded import Encoded
from jbert_recipes.tasks.task import Answer
from jbert_recipes.training.order import Ints

MOST_CLASSES = 5000


@dataclass(frozen=True)
class Labelled:
    documents: pa.Table  # memory-mapped
    text: Encoded

    def rows(self, chosen: Ints) -> list[Answer]:
        return rows_of(self.documents, chosen)

    def subwords(self, row: Answer) -> list[int]:
        start, end = self.text.bounds[row["row"] : row["row"] + 2]
        return list(self.text.ids[start:end].tolist())


def rows_of(documents: pa.Table, chosen: Ints) -> list[Answer]:
    own = documents.select(["id", "text", "origin", "group", "label", "entities"]).take(chosen)
    return list(own.append_column("row", pa.array(chosen)).to_pylist())


def check_label(document: Answer) -> None:
    """An empty row needs none."""
    if document["label"] is None and document["text"].strip():
        raise JbertError(
            f"{document['origin']} has no single label: give each line one in `label` (or "
            "--label-column), or put each class's .txt files in one folder of its name"
        )


def read_classes(task: str, documents: pa.Table) -> tuple[list[str], NDArray[np.bool_]]:
    """The sorted names of the classes, and which documents are more than empty rows."""
    if task == "ner":
        names = pc.struct_field(pc.list_flatten(documents["entities"]), "label")
        used = pc.match_substring_regex(documents["text"], r"[^\s\pZ]")
    else:
        names, used = documents["label"], pc.is_valid(documents["label"])
        for row in (
            documents.filter(pc.invert(used)).select(["text", "origin", "label"]).to_pylist()
        ):
            check_label(row)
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
    return classes, used.to_numpy()
