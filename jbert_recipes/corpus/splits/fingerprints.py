"""Hashes by which training text is known again, however it has since been saved or cut up."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.storage.hashing import Hashes, hash_text
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.normalising import nfkc

RUN = 16
_BLOCK_BYTES = 2**26
_AROUND = [re.compile(f"[^{marks}]+") for marks in ("。.!?\"'`|>*:#「」", "\\W")]
_SENTENCE = re.compile(r"[^。.!?]+")
SHORTEST = 10  # a shorter sentence is in many documents by chance


def fingerprints(documents: Iterable[tuple[str, str | None]]) -> Hashes:
    """Of each text, each of its sentences, and its group."""
    keys = set()
    for text, group in documents:
        whole, sentences = plain_sentences(text)
        keys |= {hash_text(own) for own in (whole, *sentences, *([f"\0{group}"] if group else []))}
    return np.array(sorted(keys), np.uint64)


def overlap_with(known: Hashes, text: str, group: str | None) -> str | None:
    """`text` if it is known or half made of known sentences, or else `group` if that is known."""

    def is_known(own: str) -> bool:
        key = np.uint64(hash_text(own))
        return bool(len(known) and known.take(known.searchsorted(key), mode="clip") == key)

    whole, sentences = plain_sentences(text)
    if whole and (is_known(whole) or 2 * sum(map(len, filter(is_known, sentences))) > len(whole)):
        return "text"
    return "group" if group and is_known(f"\0{group}") else None


def plain_sentences(text: str) -> tuple[str, list[str]]:
    """The text under NFKC with no whitespace, and those of its sentences that are not short."""
    whole = "".join(nfkc(text).split())
    return whole, _sentences(whole)


def _sentences(whole: str) -> list[str]:
    return [own for own in _SENTENCE.findall(whole) if len(own) >= SHORTEST]


def to_ngram_hashes(documents: Shards, workers: int | None) -> Shards:
    """Hashes of runs of characters that tile every sentence, for `quoted` to search."""
    return documents.map("runs", RUN, _tiles, workers)


def write_ngram_hashes(runs: Shards, path: Path) -> None:
    with path.open("wb") as file:
        for table in runs:
            file.write(table["run"].to_numpy().astype("<u8").tobytes())


def quoted(texts: Sequence[str], path: Path, ours: Sequence[str] = ()) -> list[tuple[int, str]]:
    """Each text's number, with the runs of it that the corpus has and that `ours` do not.

    A whole sentence is always found, and so is any part of one that is two runs long.
    """
    owners, pieces = [], []
    for number, text in enumerate(texts):
        own = set(_pieces(plain_sentences(text)[0]))
        owners += [number] * len(own)
        pieces += sorted(own)
    shingles = shingles_of(pieces, RUN)
    found = np.zeros(len(shingles.hashes), bool)
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            runs = np.sort(np.frombuffer(block, "<u8"))
            found |= runs.take(runs.searchsorted(shingles.hashes), mode="clip") == shingles.hashes
    known = [piece for text in ours for piece in _pieces(plain_sentences(text)[0])]
    found &= ~np.isin(shingles.hashes, shingles_of(known, RUN).hashes)
    firsts, of_piece = shingles.counts.cumsum() - shingles.counts, shingles.owners
    places = ((int(of_piece[n]), n - firsts[of_piece[n]]) for n in np.flatnonzero(found))
    return [(owners[piece], pieces[piece][start : start + RUN]) for piece, start in places]


def _pieces(whole: str) -> list[str]:
    """The sentences, and the short phrases between any marks, since a quotation stands in some."""
    phrases = (own for marks in _AROUND for own in marks.findall(whole))
    return _sentences(whole) + [own for own in phrases if SHORTEST <= len(own) < RUN]


def _tiles(documents: pa.Table) -> pa.Table:
    texts = documents["text"].to_pylist()
    # A line is a sentence in some texts, and a part of one in others.
    lines = (line for text in texts if "\n" in text for line in nfkc(text).split("\n"))
    short = [
        own for line in lines for own in _sentences("".join(line.split())) if len(own) < 2 * RUN
    ]
    shingles = shingles_of([own for text in texts for own in plain_sentences(text)[1]] + short, RUN)
    ends = shingles.counts.cumsum()
    place = np.arange(len(shingles.hashes)) - (ends - shingles.counts).repeat(shingles.counts)
    kept = np.union1d(np.flatnonzero(place % RUN == 0), ends - 1).astype(np.int64)
    return pa.table({"run": np.unique(shingles.hashes[kept])})
