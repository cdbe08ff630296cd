"""A row's classes: one label, a list, doccano's `A#B`, or several yes/no columns."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.column_names import (
    USUAL,
    WORD_COLUMNS,
    columns_for,
    columns_named,
    fold,
    missing_column,
    reserved_names,
)
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.labels.cells import is_flat, parsed, scalar
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

# How pandas, databases and spreadsheets write an empty cell.
_MISSING = {"nan", "null", "(null)", "n/a", "<na>", "nat", "\\n", "#n/a", "#na", "#null!"}
_MISSING |= {"#value!", "#ref!", "#name?", "#div/0!", "#num!"}
# Python and R write these for an empty cell, but beside Mild and Severe, or EU, they are classes.
_DOUBTFUL = ("None", "NA")
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+)?(?:e\+00)?")
_JOINT = re.compile(r"(?<=.)#(?=[^#])")  # so that `C#` and `#tag` are whole, and `C##Go` is two
_SEPARATOR = re.compile(r"\s*[,|;、，]\s*")
# Beside one of these, yes/no columns are more likely to be other facts about a row.
_OTHER_LABELS = (
    "entities",
    "spans",
    "ner_tags",
    "category",
    "class",
    "カテゴリ",
    "カテゴリー",
    "分類",
)
_UNNAMED = re.compile(r"column \d+\Z|Unnamed: \d+\Z")  # such as the index that pandas writes
_YES = {"1", "true", "t", "yes", "y", "p", "○", "◯", "〇", "●", "✓", "✔", "はい", "あり", "有"}
_NO = {"0", "false", "f", "no", "n", "×", "✕", "-", "いいえ", "なし", "無"}

NO_LABEL = "labels such as nan or NULL, taken for no label"
KEPT_DOUBTFUL = "labels None or NA, taken for a class because other classes are Latin words"
KEPT_JOINED = "labels with # inside, taken for one class because no part is a label by itself"
NOT_YES_OR_NO = "rows with another value in a yes/no column, left without labels"
BLANK_IS_NO = "rows with some yes/no columns blank, taken for no"


class ClassReader:
    """Reads the classes of one table. Its first rows, the `sample`, show how they are written."""

    def __init__(self, sample: Sequence[Row], options: ReadOptions) -> None:
        self._options = options
        self._names = tuple(dict.fromkeys(name for row in sample for name in row.values))
        cells = {
            column: [parsed(row.values.get(column)) for row in sample]
            for column in self._label_columns(self._names)
        }
        # The columns that hold classes, where others of the same names may hold spans.
        self.class_columns = {name for name in cells if any(map(_class_names, cells[name]))}
        self.other_columns = cells.keys() - self.class_columns
        every = [cell for column in cells.values() for cell in column]
        self._seen = {name for cell in every for name in _class_names(cell) or ()}
        self._has_latin_names = any(
            name.isascii() and name[0].isalpha() and fold(name) not in _MISSING
            for name in self._seen.difference(_DOUBTFUL)
        )
        self._is_joined = "Comments" in self._names or any(map(self._looks_joined, self._seen))
        self._is_multi_label = any(len(self._labels(cell, []) or ()) > 1 for cell in every)
        # Most cells are one of these, which need no more work.
        self._single_names = {
            name
            for name in (() if self._is_multi_label else self._seen.copy())
            if "#" not in name
            and name not in _DOUBTFUL
            and self._labels(parsed(name), []) == [name]
        }
        self._flags, self._blank_is_no = self._flag_columns(sample)

    def columns(self, names: tuple[str, ...], origin: str) -> tuple[str, ...]:
        """The columns that hold the classes in a row that has these `names`."""
        for chosen in filter(None, (self._options.label_column, *self._options.label_columns)):
            # In JSON, a row that has no label may lack the field that the other rows have.
            if not columns_for(self._names + names, chosen):
                raise missing_column(origin, "label", chosen, names)
        return self._flags or self._label_columns(names)

    def read(self, row: Row, columns: tuple[str, ...], document: Document) -> None:
        """Set the `label` or the `labels` of the row's document."""
        if self._flags:
            document.labels = self._ticked(row, document.notes)
            return
        cell = row.values[columns[0]]
        if len(columns) == 1 and isinstance(cell, str) and cell in self._single_names:
            document.label = cell
            return
        if len(columns) == 1 and isinstance(cell, list) and cell and not is_flat(cell[:1]):
            return  # spans
        try:
            labels = self._agreed(row, columns, document.notes)
        except JbertError:
            if self._options.uses_labels:
                raise
            return
        if labels is not None and (self._is_multi_label or len(labels) > 1):
            document.labels = labels
        elif labels:
            document.label = labels[0]

    def _label_columns(self, names: tuple[str, ...]) -> tuple[str, ...]:
        # Beside a list of words, `labels` has a tag for each word.
        usual = USUAL["label"][:-1] if columns_named(names, WORD_COLUMNS) else USUAL["label"]
        return columns_for(names, self._options.label_column, usual)

    def _agreed(self, row: Row, columns: tuple[str, ...], notes: list[str]) -> list[str] | None:
        """The labels of the one column that has any, or of several that say the same."""
        found: list[str] | None = None
        first = ""
        for column in columns:
            cell = parsed(row.values[column])
            if not isinstance(cell, str):
                _check_shape(cell, f"{row.origin}: {column}")
            labels = (
                None if cell == [] and column in self.other_columns else self._labels(cell, notes)
            )
            if labels and found and set(labels) != set(found):
                way_out = "choose one with --label-column"
                raise ambiguous(row.origin, "the label column", [first, column], way_out)
            if not found and labels is not None:
                found, first = labels, column
        return found

    def _labels(self, cell: Any, notes: list[str]) -> list[str] | None:
        if not (names := _class_names(cell)):
            return names
        if isinstance(cell, str):
            names = self._split(names[0], notes)
        labels = []
        for name in names:
            if fold(name) in _MISSING or (name in _DOUBTFUL and not self._has_latin_names):
                notes.append(NO_LABEL)
            elif name not in labels:
                labels.append(name)
                if name in _DOUBTFUL:
                    notes.append(KEPT_DOUBTFUL)
        return labels or None

    def _split(self, name: str, notes: list[str]) -> list[str]:
        if (parts := _SEPARATOR.split(name))[1:] and self._seen.issuperset(parts):
            return parts
        if "#" not in name or not _JOINT.search(name):
            self._seen.add(name)
            return [name]
        if self._is_joined or self._looks_joined(name):
            self._is_joined = True
            return [_plain(part.strip()) for part in _JOINT.split(name) if part.strip()]
        notes.append(KEPT_JOINED)
        return [name]

    def _looks_joined(self, name: str) -> bool:
        """`A#B` is two labels if A or B is a label too. Aspects such as `FOOD#PRICE` are not."""
        parts = _JOINT.split(name)
        return len(parts) > 1 and any(part.strip() in self._seen for part in parts)

    def _flag_columns(self, sample: Sequence[Row]) -> tuple[tuple[str, ...], bool]:
        """The yes/no columns, and whether they mark only the yeses."""
        options = self._options
        if options.label_columns:
            names = [
                n for chosen in options.label_columns for n in columns_for(self._names, chosen)
            ]
        elif not (names := _possible_flags(self._names, options)):
            return (), False
        marks = {
            name: found
            for name in names
            if (found := _marks(row.values.get(name) for row in sample)) is not None
        }
        blank_is_no = not any(found & _NO for found in marks.values())
        if options.label_columns:
            return tuple(names), blank_is_no
        # A column that always says yes, such as a version of 1, is not a label.
        varied = [name for name, found in marks.items() if found & _YES and found - _YES]
        if len(varied) < 2:
            return (), False
        # A rare label's column may have no yes in the sample.
        rare = [
            n for n, found in marks.items() if not found & _YES and (blank_is_no or found & _NO)
        ]
        return tuple(name for name in names if name in varied or name in rare), blank_is_no

    def _ticked(self, row: Row, notes: list[str]) -> list[str] | None:
        marks = {name: _mark(row.values.get(name)) for name in self._flags}
        for name, mark in marks.items():
            if mark and mark not in _YES and mark not in _NO:
                if self._options.label_columns:
                    raise JbertError(
                        f"{row.origin}: {name} holds {mark[:40]}, but each of several label "
                        "columns has to say yes or no, such as 1 or 0"
                    )
                notes.append(NOT_YES_OR_NO)
                return None
        if not self._blank_is_no and not all(marks.values()):
            if not any(marks.values()):
                return None
            notes.append(BLANK_IS_NO)
        return sorted(name for name, mark in marks.items() if mark in _YES)


def _possible_flags(names: tuple[str, ...], options: ReadOptions) -> list[str]:
    """The columns that are labels if they say yes or no. None are if the labels are elsewhere."""
    if not options.uses_labels or options.spans == "required" or options.label_column:
        return []
    if columns_named(names, (*USUAL["label"], *_OTHER_LABELS)):
        return []
    reserved = reserved_names(options)
    return [name for name in names if fold(name) not in reserved and not _UNNAMED.match(name)]


def needs_more_rows(sample: Sequence[Row], options: ReadOptions) -> bool:
    """Whether yes/no columns have not varied yet, as in a table that is sorted by its labels."""
    names = _possible_flags(tuple(sample[0].values), options)
    columns = [found for n in names if (found := _marks(row.values.get(n) for row in sample))]
    varied = [found for found in columns if found & _YES and found - _YES]
    if len(columns) < 2 or all(found == {""} for found in columns):
        return False
    return len(varied) < 2 or any(found <= _YES for found in columns)


def _class_names(cell: Any) -> list[str] | None:
    """The names in a cell. None if it is empty, or holds something else, such as spans."""
    if isinstance(cell, dict):
        if is_flat(cell.get("choices")):  # Label Studio's JSON-MIN and CSV
            return _class_names(cell["choices"])
        marks = {str(name): _mark(value) for name, value in cell.items()}  # spaCy's categories
        is_flags = set(marks.values()) <= _YES | _NO
        return [name for name, mark in marks.items() if mark in _YES] if is_flags else None
    if isinstance(cell, list):
        return _plain_names(cell) if is_flat(cell) else None
    return _plain_names([cell]) or None


def _plain_names(values: Iterable[Any]) -> list[str]:
    return [_plain(name) for name in map(scalar, values) if name]


def _check_shape(cell: Any, place: str) -> None:
    if isinstance(cell, dict) and _class_names(cell) is None:
        raise JbertError(
            f"{place} is an object; a label is a name, a list of names, or names with yes or no"
        )
    if is_flat(cell) and len(cell) > 1 and set(cell) <= {0, 1} and cell != [0, 1]:
        raise JbertError(
            f"{place} is a list of 0s and 1s with no names; "
            "list the names of the labels, or give each label a column"
        )


@lru_cache(4096)
def _plain(name: str) -> str:
    """`1`, `1.0` and a full-width 1 are the same class."""
    number = _WHOLE_NUMBER.fullmatch(fold(name))
    return number[1] if number else name


def _marks(values: Iterable[Any]) -> set[str] | None:
    """The marks in a yes/no column, with "" for a blank, or None for any other column.

    One other value, such as a total or a typing error, does not make it another kind of column.
    """
    marks, others = [], 0
    for mark in map(_mark, values):
        if not mark or mark in _YES or mark in _NO:
            marks.append(mark)
        elif (others := others + 1) > 1:
            return None
    return set(marks) if sum(map(bool, marks)) >= 4 * others else None


def _mark(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list or an object"
    mark = fold(_plain((scalar(value) or "")[:40]))
    return "" if mark in _MISSING or mark in ("none", "na") else mark
