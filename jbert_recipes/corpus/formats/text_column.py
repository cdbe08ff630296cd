"""Guessing the text column, when it has no usual name and the user has not chosen one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.column_names import USUAL_NAMES, fold_name, reserved_names, text_columns
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.formats.nested import is_sentence_list, nested_records
from jbert_recipes.corpus.row import Row

MIN_SENTENCE_LENGTH = 10  # Japanese characters
# The text is a column of paragraphs or, if there is none, a column of sentences. Each pair is the
# minimum mean length, and how many times longer than every other column it has to be.
_THRESHOLDS = ((60, 4.0), (MIN_SENTENCE_LENGTH, 1.5))
_TITLES = {"title", "subject", "headline", "件名", "題名", "表題", "タイトル", "見出し"}
_LABELS = USUAL_NAMES["label"]
_SENTENCE_END = re.compile(r"[ぁ-ん。．.?？!！」]\s*\Z")


def japanese_length(text: str) -> int:
    """Count the characters of `text` outside ASCII, so that URLs and hashes count as short."""
    return len(text) - len(text.encode("ascii", "ignore"))


def guess_text_column(sample: Sequence[Row], options: ReadOptions) -> str | None:
    """Return the name of the only long column or nested field in the `sample` rows.

    The result is None if no column is long, or if the text column is already known by its name or
    from the reading `options`. Several candidates raise `AmbiguousInput`.
    """
    if options.text_column or not sample:
        return None
    named = [name for row in sample for name in text_columns(row.values, options)]
    reserved = set() if named else reserved_names(options)
    texts, in_lists = _collect_texts(sample, reserved, nested_only=bool(named))
    lengths = {name: fmean(map(japanese_length, values)) for name, values in texts.items()}
    records = [
        name for name in lengths if name in in_lists and lengths[name] >= MIN_SENTENCE_LENGTH
    ]

    def lists_larger_than(column: str) -> list[str]:
        """Return the lists of records that hold more text than `column`."""
        cells = (cell for row in sample if isinstance(cell := row.values.get(column), str))
        total = sum(map(japanese_length, cells))
        return [name for name in records if lengths[name] * len(texts[name]) > total]

    # A single row may be only a description, however long, around the list of the documents.
    is_single = len(sample) == 1
    if named:
        same_name = [
            name for name in records if fold_name(name).endswith(f".{fold_name(named[0])}")
        ]
        larger = lists_larger_than(named[0])
        rivals = same_name + larger if is_single else [name for name in same_name if name in larger]
        candidates = list(dict.fromkeys([named[0], *rivals]))
    else:
        candidates = [name for name in lengths if fold_name(name) in USUAL_NAMES["text"]]
        longest = _longest_columns(lengths, texts)
        columns = [name for name in longest if name not in in_lists and _is_column(name, sample)]
        if columns:
            rivals = records if is_single else lists_larger_than(columns[0])
            candidates += [name for name in longest if name not in in_lists] + rivals
        candidates = list(dict.fromkeys(candidates or longest))
    if len(candidates) > 1:
        advice = "choose one with --text-column, or give that twice for pairs of texts"
        raise ambiguous(sample[0].origin, "the text", candidates, advice)
    return candidates[0] if candidates and not named else None


def _is_column(name: str, sample: Sequence[Row]) -> bool:
    return any(name in row.values for row in sample)


def _longest_columns(lengths: dict[str, float], texts: dict[str, list[str]]) -> list[str]:
    """Return the longest column, and others that may be the text. Titles and URLs may not."""
    max_length = max(lengths.values(), default=0)

    def is_rival(name: str, min_length: int, ratio: float) -> bool:
        length = lengths[name]
        if fold_name(name) in _TITLES and length < max_length:
            return False
        is_prose = fmean(bool(_SENTENCE_END.search(text[-9:])) for text in texts[name]) > 0.5
        return length >= min(min_length, max_length / (ratio if is_prose else _THRESHOLDS[-1][1]))

    for min_length, ratio in _THRESHOLDS:
        if max_length >= min_length:
            return [name for name in lengths if is_rival(name, min_length, ratio)]
    return []


def _collect_texts(
    sample: Sequence[Row], reserved: set[str], nested_only: bool
) -> tuple[dict[str, list[str]], set[str]]:
    """Return the strings of each column and nested field, and the fields that are inside lists."""
    texts_by_name, in_lists = defaultdict[str, list[str]](list), set()
    for row in sample:
        texts = {k: v for k, v in row.values.items() if isinstance(v, str) and v}
        for name, text in () if nested_only else texts.items():
            if fold_name(name) not in reserved:
                texts_by_name[name].append(text)
        for name, text, in_list in _nested_texts(row):
            # A span's quotation, or a token, is only a piece of a column's text.
            if fold_name(name) not in _LABELS and not any(
                text in whole for whole in texts.values()
            ):
                texts_by_name[name].append(text)
                if in_list:
                    in_lists.add(name)
    return texts_by_name, in_lists


def _nested_texts(row: Row) -> Iterator[tuple[str, str, bool]]:
    """Yield each string inside the row, with its shortest name for `--text-column`."""
    for record in nested_records(row.values):
        for key, value in record.values.items():
            if isinstance(value, str) and value:
                parent = record.path.split(".")[-2]
                is_taken = key in row.values and not is_sentence_list(row.values[key])
                yield f"{parent}.{key}" if is_taken else key, value, record.in_list
