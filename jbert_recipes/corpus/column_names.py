"""The usual names of a table's columns, and how a name is matched to a column."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from jbert_recipes.corpus.ambiguity import MissingColumn, join_names
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.text.normalising import nfkc

# For each field of a document, the folded names that its column may have.
USUAL_NAMES = {
    "text": ("text", "本文"),
    "id": ("id",),
    "title": ("title",),
    "group": ("group",),
    "label": ("label", "ラベル", "labels"),
    "split": ("split",),
}
SPAN_COLUMNS = ("entities", "spans", "label", "labels", "ラベル", "ner", "annotations")
WORD_COLUMNS = ("tokens", "words")
PAIRS = (
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("sentence_a", "sentence_b"),
    ("text_a", "text_b"),
    ("text1", "text2"),
    ("text_1", "text_2"),
    ("sentence_1", "sentence_2"),
    ("question1", "question2"),
    ("文1", "文2"),
    ("前提", "仮説"),
    ("前提文", "仮説文"),
)
# A table in several languages, such as JSICK, marks its Japanese columns.
_JAPANESE_PAIRS = tuple((f"{first}_ja", f"{second}_ja") for first, second in PAIRS)
_PAIR_LABELS = ("gold_label", "entailment_label")
_COLUMN_NUMBER = re.compile(r" \(column \d+\)\Z")


@lru_cache(4096)
def fold_name(name: str) -> str:
    """Return a column's `name` in the form in which names are compared.

    It loses its letter case, its width, and the number that `unique_names` adds.
    """
    return nfkc(_COLUMN_NUMBER.sub("", name)).strip().lower()


@lru_cache(4096)
def columns_named(names: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """Return those of `names` that match one of the folded names in `wanted`, in that order."""
    return tuple(name for usual in wanted for name in names if fold_name(name) == usual)


def columns_for(
    names: tuple[str, ...], chosen: str | None, usual: tuple[str, ...] = ()
) -> tuple[str, ...]:
    """Find the columns that an option names, or without the option, those with a usual name.

    Args:
        names: The table's columns.
        chosen: The option's value, or None.
        usual: The folded names to look for when nothing is chosen.
    """
    if chosen in names:
        return (chosen,)
    return columns_named(names, (fold_name(chosen),) if chosen else usual)


def pair_columns(names: tuple[str, ...], options: ReadOptions) -> tuple[str, ...]:
    """Return the two of `names` that have the usual names of a pair of texts, or nothing.

    There are none if `options` choose a text column.
    """
    for pair in () if options.text_column else PAIRS + _JAPANESE_PAIRS:
        found = columns_named(names, pair)
        if tuple(map(fold_name, found)) == pair:
            # Beside a column named `text`, another pair is only extra information.
            return (
                found if pair == PAIRS[0] or not columns_named(names, USUAL_NAMES["text"]) else ()
            )
    return ()


def pair_label_columns(names: tuple[str, ...], options: ReadOptions) -> tuple[str, ...]:
    """Return those of `names` that have the usual names of the label of a pair of texts.

    There are none if the table is not of pairs, or if `options` choose the label columns.
    """
    japanese = tuple(f"{name}_ja" for name in ("label", *_PAIR_LABELS))
    found = columns_named(names, japanese) or columns_named(names, _PAIR_LABELS)
    if not found or options.label_column or options.label_columns:
        return ()
    return found if options.pair_column or pair_columns(names, options) else ()


def text_columns(names: Iterable[str], options: ReadOptions) -> tuple[str, ...]:
    """Return those of `names` that hold the text, or a pair's first, by name or by `options`."""
    short = tuple(name for name in names if len(name) <= 200)  # a row of data may be passed
    return pair_columns(short, options)[:1] or columns_for(
        short, options.text_column, USUAL_NAMES["text"]
    )


def reserved_names(options: ReadOptions) -> set[str]:
    """Return the folded names of the columns that have a use, by their name or by `options`."""
    chosen = [options.text_column, options.pair_column, options.label_column, options.group_column]
    usual = (name for names in (*USUAL_NAMES.values(), *PAIRS[:1]) for name in names)
    return {*usual, *map(fold_name, filter(None, [*chosen, *options.label_columns]))}


def unique_names(header: Sequence[str]) -> list[str]:
    """Name each column of `header`. A repeated name gets a number, as in `label (column 3)`."""
    names = [cell.strip() for cell in header]
    counts = Counter(names)
    return [
        f"column {number}"
        if not name
        else f"{name} (column {number})"
        if counts[name] > 1
        else name
        for number, name in enumerate(names, 1)
    ]


def missing_column(origin: str, field: str, wanted: str, names: Collection[str]) -> MissingColumn:
    """Make the error for a table that lacks a column.

    Args:
        origin: The file and line.
        field: What the column is needed for: "text", "label" or "group".
        wanted: The name that was looked for.
        names: The columns that the table has.
    """
    return MissingColumn(
        f"{origin}: no column {wanted} among {join_names(list(names))}; "
        f"name one with --{field}-column",
        field,
    )
