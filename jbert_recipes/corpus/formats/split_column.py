"""A table's `split` column."""

from collections.abc import Sequence

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.column_names import USUAL_NAMES, columns_named
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.filenames import split_named
from jbert_recipes.corpus.labels.cells import cell_text
from jbert_recipes.corpus.row import Row
from jbert_recipes.errors import JbertError

_ADVICE = "write train, validation or test"


class SplitColumn:
    """Reads each row's split. If only the held-out rows are marked, a blank means training.

    Args:
        sample: The table's first rows.
        options: The reading options. An unclear split is an error only if they ask for labels.
    """

    def __init__(self, sample: Sequence[Row], options: ReadOptions) -> None:
        self._uses_labels = options.uses_labels
        cells = (
            row.values[name]
            for row in sample
            for name in columns_named(tuple(row.values), USUAL_NAMES["split"])
        )
        self._splits = {split for cell in cells if (split := split_named(cell_text(cell) or ""))}
        self._other_values: dict[str, str] = {}  # each value that names no split, and its first row

    def read(self, value: str, document: Document) -> None:
        """Set the split of `document` from the cell `value`, or raise if the split is unclear."""
        if split := split_named(value):
            document.split = split
            if split not in self._splits:
                self._splits.add(split)
                self._check_earlier_rows()
        elif document.text.strip():
            if self._is_unclear(value):
                raise JbertError(
                    f"{document.origin}: the split is {value[:40] or 'empty'}, where other rows "
                    f"name theirs; {_ADVICE}"
                )
            self._other_values.setdefault(value, document.origin)
            if value:
                document.notes.append("values of a split column that names no split, not used")

    def _is_unclear(self, value: str) -> bool:
        return self._uses_labels and (bool(self._splits) if value else "train" in self._splits)

    def _check_earlier_rows(self) -> None:
        for value, origin in self._other_values.items():
            if self._is_unclear(value):
                subject = f"the split {value[:40]}" if value else "a row with no split"
                raise ambiguous(origin, subject, ["training data", "held-out data"], _ADVICE)
