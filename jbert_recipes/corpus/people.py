"""Ways to divide documents by the person whom they may be about, when no group says so."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Division = NDArray[np.int64]  # a number for each document; the same number may be the same person

_MAX_PARTS = 8  # of a path, or of a name
_LARGEST_PERSON = 0.9  # a part with more of a corpus than this is simply the corpus


def possible_people(documents: pa.Table) -> list[Division]:
    """Divide `documents` by each level of folders, each part of their names, and each owner.

    The table has `id`, and may have `origin` and `owners`. A patient can be a folder at any depth,
    or the 山田 in `2024_山田_03.txt`. Nothing says which, so every division is returned.
    """
    return without_large_parts(_divisions(documents), _LARGEST_PERSON)


def without_large_parts(divisions: Iterable[Division], max_fraction: float) -> list[Division]:
    """Break up each part of `divisions` that has over `max_fraction` of the documents.

    Divisions that then repeat another, or put no two documents together, are left out.
    """
    distinct = {}
    for division in divisions:
        rows = np.arange(len(division))
        _, firsts, parts, sizes = np.unique(division, True, True, True)
        division = np.where(sizes[parts] > max_fraction * len(rows), rows, firsts[parts])
        if (division != rows).any():
            distinct[division.tobytes()] = division
    return list(distinct.values())


def _divisions(documents: pa.Table) -> Iterator[Division]:
    paths = [documents["id"]]
    if "origin" in documents.column_names:  # the file, without the line or row
        paths.append(pc.replace_substring_regex(documents["origin"], r", \w+ .*|\.\w+$", ""))
    for path in paths if len(documents) else ():
        levels = list(_items(pc.split_pattern(path, "/")))
        yield from map(_by_value, levels)
        # Files can lie at several depths, so their names are also compared by themselves.
        if not (files := pc.replace_substring_regex(path, "^.*/", "")).equals(levels[-1]):
            levels.append(files)
        for names in levels:
            distinct = pc.unique(names)
            spaced = pc.replace_substring_regex(distinct, r"[^\pL\pM\pN]*(\pN+|[\pL\pM]+)", r"\1 ")
            parts = pc.split_pattern(spaced, " ").take(pc.index_in(names, distinct))
            yield from map(_by_value, _items(parts))
    if "owners" in documents.column_names:
        yield from map(_by_value, _items(documents["owners"]))


def _items(lists: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    """Yield each list's first item, then its second, and so on; "" where a list has ended."""
    longest = pc.max(pc.list_value_length(lists)).as_py() or 0
    for position in range(min(longest, _MAX_PARTS)):
        yield pc.binary_join(pc.list_slice(lists, position, position + 1), "").fill_null("")


def _by_value(values: pa.ChunkedArray) -> Division:
    """Put equal values together, but let each empty one stand alone."""
    numbers = values.combine_chunks().dictionary_encode().indices.to_numpy()
    return np.where(pc.equal(values, "").to_numpy(), -1 - np.arange(len(values)), numbers)
