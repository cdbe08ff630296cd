"""Reading a row's classes: one label, a list, doccano's `A#B`, or several yes/no columns."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.column_names import (
    USUAL_NAMES,
    WORD_COLUMNS,
    columns_for,
    columns_named,
    fold_name,
    missing_column,
    pair_label_columns,
    reserved_names,
)
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.labels.cells import cell_text, is_flat_list, parse_cell
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

# How pandas, databases and spreadsheets write an empty cell.
_MISSING = {"nan", "null", "(null)", "n/a", "<na>", "nat", "\\n", "#n/a", "#na", "#null!"}
_MISSING |= {"#value!", "#ref!", "#name?", "#div/0!", "#num!"}
# Python and R write these for an empty cell. Among classes such as Mild or EU, they are classes.
_MAYBE_MISSING = ("None", "NA")
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+)?(?:e\+00)?")
_HASH_SEPARATOR = re.compile(r"(?<=.)#(?=[^#])")  # `C#` and `#tag` stay whole; `C##Go` is two
_SEPARATOR = re.compile(r"\s*[,|;、，]\s*")
# If a table has one of these columns, its yes/no columns are probably not labels.
_OTHER_LABEL_COLUMNS = "entities spans ner_tags category class カテゴリ カテゴリー 分類".split()
_UNNAMED_COLUMN = re.compile(r"column \d+\Z|Unnamed: \d+\Z")  # such as the index that pandas writes
_YES = {"1", "true", "t", "yes", "y", "p", "○", "◯", "〇", "●", "✓", "✔", "はい", "あり", "有"}
_NO = {"0", "false", "f", "no", "n", "×", "✕", "-", "いいえ", "なし", "無"}
_MARKS_FOR_EACH_OTHER = 10  # in a yes/no column that has several other values

NO_LABEL = "labels such as nan or NULL, taken for no label"
KEPT_DOUBTFUL = "labels None or NA, taken for a class because other classes are Latin words"
KEPT_JOINED = "labels with # inside, taken for one class because no part is a label by itself"
NOT_YES_OR_NO = "rows with another value in a yes/no column, left without labels"
BLANK_IS_NO = "rows with some yes/no columns blank, taken for no"


class ClassReader:
    """Reads the classes of one table.

    Args:
        sample: The table's first rows, which show how its classes are written.
        options: The reading options, which may name the label columns.

    Attributes:
        class_columns: The label columns that hold classes.
        other_columns: The label columns that hold none in the sample. They may hold spans.
    """

    def __init__(self, sample: Sequence[Row], options: ReadOptions) -> None:
        self._options = options
        self._header = tuple(dict.fromkeys(name for row in sample for name in row.values))
        cells = {
            column: [parse_cell(row.values.get(column)) for row in sample]
            for column in self._label_columns(self._header)
        }
        self.class_columns = {name for name in cells if any(map(_class_names, cells[name]))}
        self.other_columns = cells.keys() - self.class_columns
        all_cells = [cell for column in cells.values() for cell in column]
        self._classes = {name for cell in all_cells for name in _class_names(cell) or ()}
        self._has_latin_names = any(
            name.isascii() and name[0].isalpha() and fold_name(name) not in _MISSING
            for name in self._classes.difference(_MAYBE_MISSING)
        )
        self._uses_hash = "Comments" in self._header or any(map(self._looks_joined, self._classes))
        self._is_multi_label = options.multi_label or any(
            len(self._labels_in_cell(cell, []) or ()) > 1 for cell in all_cells
        )
        # A fast path: most cells are exactly one of these class names, and need no parsing.
        self._simple_cells = {
            name
            for name in (() if self._is_multi_label else self._classes.copy())
            if "#" not in name
            and name not in _MAYBE_MISSING
            and self._labels_in_cell(parse_cell(name), []) == [name]
        }
        self._yes_no_columns, self._blank_is_no = self._find_yes_no_columns(sample)

    def columns(self, names: tuple[str, ...], origin: str) -> tuple[str, ...]:
        """Return the columns that hold a row's classes, or raise if a chosen column is missing.

        `names` are the row's column names, and `origin` is its file and line, for the error.
        """
        for chosen in filter(None, (self._options.label_column, *self._options.label_columns)):
            # In JSON, a row that has no label may lack the field that the other rows have.
            if not columns_for(self._header + names, chosen):
                raise missing_column(origin, "label", chosen, names)
        return self._yes_no_columns or self._label_columns(names)

    def read(self, row: Row, columns: tuple[str, ...], document: Document) -> None:
        """Set a document's `label`, or its `labels` if the table is multi-label.

        Args:
            row: The row to read.
            columns: The columns that hold its classes, as the method `columns` returns them.
            document: The row's document, which is changed in place.
        """
        if self._yes_no_columns:
            document.labels = self._labels_marked_yes(row, document.notes)
            return
        cell = row.values[columns[0]]
        if len(columns) == 1 and isinstance(cell, str) and cell in self._simple_cells:
            document.label = cell
            return
        if len(columns) == 1 and isinstance(cell, list) and cell and not is_flat_list(cell[:1]):
            return  # the cell holds spans
        try:
            labels = self._consistent_labels(row, columns, document.notes)
        except JbertError:
            if self._options.uses_labels:
                raise
            return
        if labels is not None and (self._is_multi_label or len(labels) > 1):
            document.labels = labels
        elif labels:
            document.label = labels[0]

    def _label_columns(self, names: tuple[str, ...]) -> tuple[str, ...]:
        # In a table with a column of words, `labels` holds the words' tags.
        usual = (
            USUAL_NAMES["label"][:-1]
            if columns_named(names, WORD_COLUMNS)
            else USUAL_NAMES["label"]
        )
        found = columns_for(names, self._options.label_column, usual)
        return found or pair_label_columns(names, self._options)

    def _consistent_labels(
        self, row: Row, columns: tuple[str, ...], notes: list[str]
    ) -> list[str] | None:
        """Return the row's labels. If several `columns` have labels, they must be the same."""
        result: list[str] | None = None
        first_column = ""
        for column in columns:
            cell = parse_cell(row.values[column])
            if not isinstance(cell, str):
                _check_shape(cell, f"{row.origin}: {column}")
            if cell == [] and column in self.other_columns:
                continue  # no spans, which says nothing about classes
            labels = self._labels_in_cell(cell, notes)
            if labels and result and set(labels) != set(result):
                advice = "choose one with --label-column"
                raise ambiguous(row.origin, "the label column", [first_column, column], advice)
            if not result and labels is not None:
                result, first_column = labels, column
        return result

    def _labels_in_cell(self, cell: Any, notes: list[str]) -> list[str] | None:
        if not (names := _class_names(cell)):
            return names
        if isinstance(cell, str):
            names = self._split_labels(names[0], notes)
        labels = []
        for name in names:
            if fold_name(name) in _MISSING or (
                name in _MAYBE_MISSING and not self._has_latin_names
            ):
                notes.append(NO_LABEL)
            elif name not in labels:
                labels.append(name)
                if name in _MAYBE_MISSING:
                    notes.append(KEPT_DOUBTFUL)
        return labels or None

    def _split_labels(self, name: str, notes: list[str]) -> list[str]:
        if (parts := _SEPARATOR.split(name))[1:] and self._classes.issuperset(parts):
            return parts
        if "#" not in name or not _HASH_SEPARATOR.search(name):
            self._classes.add(name)
            return [name]
        if self._uses_hash or self._looks_joined(name):
            self._uses_hash = True
            parts = [part.strip() for part in _HASH_SEPARATOR.split(name)]
            return [_normalise_class(part) for part in parts if part]
        notes.append(KEPT_JOINED)
        return [name]

    def _looks_joined(self, name: str) -> bool:
        """Return whether `A#B` is two labels, which it is if A or B is also a label by itself.

        An aspect such as `FOOD#PRICE` is one label.
        """
        parts = _HASH_SEPARATOR.split(name)
        return len(parts) > 1 and any(part.strip() in self._classes for part in parts)

    def _find_yes_no_columns(self, sample: Sequence[Row]) -> tuple[tuple[str, ...], bool]:
        """Return the yes/no columns, and whether a blank means no because no cell says no."""
        options = self._options
        if options.label_columns:
            names = [
                n for chosen in options.label_columns for n in columns_for(self._header, chosen)
            ]
        elif not (names := _yes_no_candidates(self._header, options)):
            return (), False
        marks_by_name = {
            name: marks
            for name in names
            if (marks := _column_marks(row.values.get(name) for row in sample)) is not None
        }
        blank_is_no = not any(marks & _NO for marks in marks_by_name.values())
        if options.label_columns:
            return tuple(names), blank_is_no
        # A column that always says yes, such as a version of 1, is not a label.
        varied = [name for name, marks in marks_by_name.items() if marks & _YES and marks - _YES]
        if len(varied) < 2:
            return (), False
        # A rare label's column may have no yes in the sample.
        rare = [
            n
            for n, marks in marks_by_name.items()
            if not marks & _YES and (blank_is_no or marks & _NO)
        ]
        return tuple(name for name in names if name in varied or name in rare), blank_is_no

    def _labels_marked_yes(self, row: Row, notes: list[str]) -> list[str] | None:
        """Return the names of the columns that say yes, or None if the row is unlabelled."""
        marks = {name: _cell_mark(row.values.get(name)) for name in self._yes_no_columns}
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


def _yes_no_candidates(names: tuple[str, ...], options: ReadOptions) -> list[str]:
    """Return the columns that may be yes/no labels. There are none if the labels are elsewhere."""
    if not options.uses_labels or options.spans == "required" or options.label_column:
        return []
    if columns_named(names, (*USUAL_NAMES["label"], *_OTHER_LABEL_COLUMNS)):
        return []
    if pair_label_columns(names, options):
        return []
    reserved = reserved_names(options)
    return [
        name
        for name in names
        if fold_name(name) not in reserved and not _UNNAMED_COLUMN.match(name)
    ]


def needs_more_rows(sample: Sequence[Row], options: ReadOptions) -> bool:
    """Return whether the `sample` rows are too few to tell which columns are yes/no labels.

    In a table that is sorted by its labels, those columns do not vary in the first rows. The result
    is False if the reading `options` rule out such columns.
    """
    names = _yes_no_candidates(tuple(sample[0].values), options)
    columns = [
        marks for n in names if (marks := _column_marks(row.values.get(n) for row in sample))
    ]
    varied = [marks for marks in columns if marks & _YES and marks - _YES]
    if len(columns) < 2 or all(marks == {""} for marks in columns):
        return False
    return len(varied) < 2 or any(marks <= _YES for marks in columns)


def _class_names(cell: Any) -> list[str] | None:
    """Return the class names in a cell, or None if it is blank or holds spans or the like."""
    if isinstance(cell, dict):
        if is_flat_list(cell.get("choices")):  # Label Studio's JSON-MIN and CSV
            return _class_names(cell["choices"])
        marks = {str(name): _cell_mark(value) for name, value in cell.items()}  # spaCy's categories
        is_yes_no = set(marks.values()) <= _YES | _NO
        return [name for name, mark in marks.items() if mark in _YES] if is_yes_no else None
    if isinstance(cell, list):
        return _normalise_classes(cell) if is_flat_list(cell) else None
    return _normalise_classes([cell]) or None


def _normalise_classes(values: Iterable[Any]) -> list[str]:
    return [_normalise_class(name) for name in map(cell_text, values) if name]


def _check_shape(cell: Any, origin: str) -> None:
    if isinstance(cell, dict) and _class_names(cell) is None:
        raise JbertError(
            f"{origin} is an object; a label is a name, a list of names, or names with yes or no"
        )
    if is_flat_list(cell) and len(cell) > 1 and set(cell) <= {0, 1} and cell != [0, 1]:
        raise JbertError(
            f"{origin} is a list of 0s and 1s with no names; "
            "list the names of the labels, or give each label a column"
        )


@lru_cache(4096)
def _normalise_class(name: str) -> str:
    """Write whole numbers in one way, so that `1`, `1.0` and a full-width 1 are one class."""
    number = _WHOLE_NUMBER.fullmatch(fold_name(name))
    return number[1] if number else name


def _column_marks(values: Iterable[Any]) -> set[str] | None:
    """Return the distinct marks in a yes/no column ("" for a blank), or None for other columns.

    A yes/no column may have one other value, such as a total or a typing error. It may have more
    if they are rare and are not numbers, such as question marks.
    """
    marks, others = [], []
    for mark in map(_cell_mark, values):
        if not mark or mark in _YES or mark in _NO:
            marks.append(mark)
        else:
            others.append(mark)
            if len(others) > _MARKS_FOR_EACH_OTHER + len(marks):
                return None
    if sum(bool(_WHOLE_NUMBER.match(mark)) for mark in others) > 1:
        return None
    needed = _MARKS_FOR_EACH_OTHER * len(others) if len(others) > 1 else 4 * len(others)
    return set(marks) if sum(map(bool, marks)) >= needed else None


def _cell_mark(value: Any) -> str:
    """Normalise a cell for comparison with `_YES` and `_NO`. A missing value becomes ""."""
    if isinstance(value, list | dict):
        return "a list or an object"
    mark = fold_name(_normalise_class((cell_text(value) or "")[:40]))
    return "" if mark in _MISSING or mark in ("none", "na") else mark
