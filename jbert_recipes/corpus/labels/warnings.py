"""Counting and reporting what was irregular in the labels."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow.compute as pc

from jbert_recipes.corpus.labels.attributes import IGNORED_ATTRIBUTE, JOINED_ATTRIBUTE
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.progress import warn
from jbert_recipes.storage.shards import Shards

Note = tuple[str, str]  # the message, and the file and line that it is about


def collect_notes(documents: Shards) -> Iterator[Note]:
    """Yield each note of the `documents`, with the origin of the document that has it."""
    for table in documents:
        noted = table.filter(pc.greater(pc.list_value_length(table["notes"]), 0))
        for row in noted.select(["origin", "notes"]).to_pylist():
            yield from ((note, row["origin"]) for note in row["notes"])


def report_notes(notes: Iterable[Note], attributes: Iterable[str] = ()) -> dict[str, int]:
    """Log each distinct note once, with its count and its first origin.

    Args:
        notes: The notes, each with its origin.
        attributes: The attributes that the user chose. One that no entity has is an error.

    Returns:
        The count of each note. The origins are left out, because the result is stored.
    """
    counts, first_origins = Counter[str](), dict[str, str]()
    for note, origin in notes:
        counts[note] += 1
        first_origins.setdefault(note, origin)
    ignored = [
        note.removeprefix(IGNORED_ATTRIBUTE)
        for note in counts
        if note.startswith(IGNORED_ATTRIBUTE)
    ]
    for name in attributes:
        if JOINED_ATTRIBUTE + name not in counts:
            hint = f": {suggestion(name, ignored)}" if ignored else ""
            raise JbertError(f"no entity has the attribute {name}{hint}")
    for note, count in counts.items():
        hint = "; --attribute learns one" if note.startswith(IGNORED_ATTRIBUTE) else ""
        warn(f"Labels: {note} ({count:,}, first in {first_origins[note]}){hint}")
    return dict(counts)
