"""Checks and repairs of labels that need all documents of a source at once.

Annotation tools export a copy of every text for each annotator, with or without labels. People
spell one label in several ways, and export a project before they have annotated all of it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, groupby, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.errors import JbertError
from jbert_recipes.text.normalising import nfkc

RESPELT = "labels that differ from another only by case or width, and were joined to it"
EMPTY_COPY = "copies without labels of a labelled text, left out"
SAME_COPY = "copies in another file with the same id, text and labels, left out"
DIFFERING = "copies in another file with the same id and text but other labels, all kept"
NO_ENTITY = "documents in a long stretch with no entity, taken to have none"
# A stretch without entities counts as unannotated if it is at least this fraction of its file, and
# if its probability, estimated from this many neighbouring documents, is below this limit.
_MIN_STRETCH_FRACTION, _MAX_STRETCH_PROBABILITY, _NEIGHBOURS = 0.1, 1e-6, 30
_COLUMNS = ["id", "text", "text_pair", "origin", "split", "label", "labels", "entities"]
_COLUMNS += ["group", "owners"]

_DocumentDict = dict[str, Any]


@dataclass(slots=True)
class _Fingerprint:
    """What is needed to compare a document with the others, without keeping its text."""

    id: str
    origin: str
    text: int  # a hash of its text and split
    labels: int | None  # a hash of all of its labels, if it has any
    has_entities: bool
    is_blank: bool
    cells: tuple[int, ...]  # hashes of its group and its other columns, which may name its source
    is_kept: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def file(self) -> str:
        """The name of the file that the document is in."""
        return self.origin.partition(", ")[0]

    @property
    def sequence(self) -> str:
        """The file that the document is in, or its folder if the document is a whole file."""
        return self.file if self.file != self.origin else self.origin.rpartition("/")[0]


def _label_key(label: str) -> str:
    """Return a form of `label` in which case, width and Unicode form make no difference."""
    return nfkc(label).strip().casefold()


def reconcile_labels(
    tables: Iterable[pa.Table], skip_bad: bool, bad: list[str]
) -> Iterator[pa.Table] | None:
    """Give each label one spelling, drop redundant copies, and find unannotated stretches.

    Each change is recorded in a document's `notes`.

    Args:
        tables: All documents of a source. They are iterated several times.
        skip_bad: Whether to leave out an unannotated stretch, which is otherwise an error.
        bad: Gets a message for each stretch that is left out.

    Returns:
        The changed tables, or None if nothing changes.
    """
    label_counts = Counter(chain.from_iterable(map(label_names, tables)))
    if not label_counts:
        return None
    spellings = _common_spellings(label_counts)
    if not (spellings or _has_entities(tables) or _has_repeated_texts(tables)):
        return None
    rows = (row for table in tables for row in table.select(_COLUMNS).to_pylist())
    examples = [_fingerprint(respell_labels(row, spellings)) for row in rows]
    non_blank = [example for example in examples if not example.is_blank]
    for stretch in _unannotated_stretches(non_blank):
        problem = (
            f"{stretch[0].origin}: {len(stretch):,} documents in a row have no entity, unlike "
            "the rest, so they seem not to be annotated yet"
        )
        if not skip_bad:
            raise JbertError(
                f"{problem}; --skip-bad leaves them out, or if they really have no entity, "
                "move them to a file or folder of their own"
            )
        bad.append(problem)
        for example in stretch:
            example.is_kept = False
    _drop_copies([example for example in non_blank if example.is_kept])
    if not spellings and all(example.is_kept and not example.notes for example in examples):
        return None
    remaining = iter(examples)
    return (
        _apply_changes(table, list(islice(remaining, len(table))), spellings) for table in tables
    )


def respell_labels(row: _DocumentDict, spellings: dict[str, str]) -> _DocumentDict:
    """Replace a document's labels with their `spellings`, and note each replacement.

    `row` is the document as a dict. It is changed in place and returned.
    """
    if spellings:
        names = [row["label"], *(row["labels"] or ()), *(e["label"] for e in row["entities"])]
        row.setdefault("notes", []).extend(RESPELT for name in names if name in spellings)
        row["label"] = spellings.get(row["label"], row["label"])
        if row["labels"]:
            row["labels"] = list(dict.fromkeys(spellings.get(n, n) for n in row["labels"]))
        for entity in row["entities"]:
            entity["label"] = spellings.get(entity["label"], entity["label"])
    return row


def match_spellings(names: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """Map each of `names` that is another spelling of one of the `classes` to that class."""
    exact = set(classes)
    by_key = {_label_key(name): name for name in sorted(exact)}
    others = set(names) - exact
    return {name: by_key[_label_key(name)] for name in others if _label_key(name) in by_key}


def label_names(table: pa.Table) -> Iterator[str]:
    """Yield the label of each document and of each entity in `table`."""
    entity_labels = pc.struct_field(pc.list_flatten(table["entities"]), "label")
    for names in (table["label"].drop_null(), pc.list_flatten(table["labels"]), entity_labels):
        yield from names.to_pylist()


def _common_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each rarer spelling of a label to the commonest one."""
    best: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name != nfkc(name), name)):
        best.setdefault(_label_key(name), name)
    return {name: chosen for name in counts if (chosen := best[_label_key(name)]) != name}


def _has_entities(tables: Iterable[pa.Table]) -> bool:
    return any(len(pc.list_flatten(table["entities"])) for table in tables)


def _has_repeated_texts(tables: Iterable[pa.Table]) -> bool:
    hashes = [hash(text) for table in tables for text in _as_bytes(table["text"])]
    return len(set(hashes)) < len(hashes)


def _as_bytes(texts: pa.ChunkedArray) -> Iterator[bytes]:
    """Yield the texts as bytes, which Arrow gives much faster than strings that need decoding."""
    yield from texts.cast(pa.binary()).to_pylist()


def _fingerprint(row: _DocumentDict) -> _Fingerprint:
    spans = frozenset(tuple(entity.values()) for entity in row["entities"])
    has_labels = spans or row["label"] is not None or row["labels"] is not None
    return _Fingerprint(
        row["id"],
        row["origin"],
        hash((row["text"], row["text_pair"], row["split"])),
        hash((row["label"], frozenset(row["labels"] or ()), spans)) if has_labels else None,
        bool(spans),
        not row["text"].strip(),
        tuple(map(hash, (row["group"], *(row["owners"] or ())))),
    )


def _unannotated_stretches(examples: list[_Fingerprint]) -> Iterator[list[_Fingerprint]]:
    """Yield each stretch at either end of a file that is too long to have no entity by chance.

    A stretch in the middle only gets a note. So does one from a separate source, as in a sorted
    file.
    """
    annotated = {example.text for example in examples if example.has_entities}
    sequences = defaultdict[str, list[_Fingerprint]](list)
    for example in examples if annotated else ():
        sequences[example.sequence].append(example)
    for sequence in sequences.values():
        flags, end = [example.text in annotated for example in sequence], 0
        total = sum(flags)
        for is_annotated, group in groupby(flags):
            length = len(list(group))
            start, end = end, end + length
            if not total or is_annotated or length < _MIN_STRETCH_FRACTION * len(sequence):
                continue
            before = sum(flags[:start])
            neighbours = (
                flags[:start][-_NEIGHBOURS:]
                if 2 * before > total
                else flags[end : end + _NEIGHBOURS]
            )
            annotated_fraction = (sum(neighbours) + 1) / (len(neighbours) + 2)  # smoothed
            if len(sequence) * (1 - annotated_fraction) ** length >= _MAX_STRETCH_PROBABILITY:
                continue
            stretch = sequence[start:end]
            is_at_an_end = min(before, total - before) <= _MIN_STRETCH_FRACTION * total
            if is_at_an_end and not _is_separate_source(stretch, compress(sequence, flags)):
                yield stretch
            else:
                for example in stretch:
                    example.notes.append(NO_ENTITY)


def _is_separate_source(stretch: list[_Fingerprint], annotated: Iterable[_Fingerprint]) -> bool:
    """Return whether nearly all of the stretch shares a cell value that no annotated row has."""
    others = {cell for example in annotated for cell in enumerate(example.cells)}
    cells = Counter(cell for example in stretch for cell in enumerate(example.cells))
    return any(
        count >= 0.9 * len(stretch) and cell not in others and cell[1] != hash("")
        for cell, count in cells.items()
    )


def _drop_copies(examples: list[_Fingerprint]) -> None:
    labelled = {e.text: e for e in reversed(examples) if e.labels is not None}
    versions = defaultdict[tuple[str, int], dict[int | None, _Fingerprint]](dict)
    for example in examples:
        if example.labels is None and example.text in labelled:
            example.is_kept = False
            labelled[example.text].notes.append(EMPTY_COPY)
            continue
        by_labels = versions[example.id, example.text]
        first = by_labels.setdefault(example.labels, example)
        if first is example and len(by_labels) == 1:
            continue
        if first.file != example.file:
            example.is_kept = False
            first.notes.append(SAME_COPY)
        elif first is example and any(other.file != example.file for other in by_labels.values()):
            example.notes.append(DIFFERING)


def _apply_changes(
    table: pa.Table, examples: list[_Fingerprint], spellings: dict[str, str]
) -> pa.Table:
    rows = [
        respell_labels(row | {"notes": row["notes"] + example.notes}, spellings)
        for row, example in zip(table.to_pylist(), examples, strict=True)
        if example.is_kept
    ]
    return pa.Table.from_pylist(rows, table.schema)
