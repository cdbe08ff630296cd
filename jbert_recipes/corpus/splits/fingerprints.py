"""The hashes by which a text is recognised, however it has since been saved or cut up.

Text is compared in its plain form: under NFKC, with no whitespace. A document is stored as hashes
of its sentences and of character n-grams, never as text.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.corpus.documents import TEXT_COLUMNS
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.storage.hashing import Hashes, hash_text
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.normalising import nfkc

NGRAM = 16  # characters
NGRAM_STEP = 8  # a document keeps the n-gram that starts at every eighth character
MIN_SENTENCE = 10  # characters; a shorter sentence is in many documents by chance
_SENTENCE, _LINE, _PHRASE = (
    re.compile(f"[^。.!?{marks}]{{{MIN_SENTENCE},}}")
    for marks in ("", r"\n", r'\s:>「」『』【】\[\]"')
)
_BETWEEN_MARKS = [re.compile(f"[^{marks}]+") for marks in ("。.!?\"'`|>*:#「」", "\\W")]
_SCHEMA = pa.schema({"hashes": pa.list_(pa.uint64()), "length": pa.int64(), "copy": pa.uint64()})


def plain_sentences(text: str) -> tuple[str, list[str]]:
    """Return the plain form of `text`, and those of its sentences that are not short."""
    whole = "".join(nfkc(text).split())
    return whole, _SENTENCE.findall(whole)


def quotable_pieces(text: str) -> list[str]:
    """Return the sentences of `text`, and the short phrases between marks such as 「 and 」."""
    whole, sentences = plain_sentences(text)
    phrases = (phrase for pattern in _BETWEEN_MARKS for phrase in pattern.findall(whole))
    return sentences + [phrase for phrase in phrases if MIN_SENTENCE <= len(phrase) < NGRAM]


def copy_hashes(texts: Iterable[str]) -> Hashes:
    """Return one hash for each of `texts`, which only an exact copy shares."""
    return np.fromiter((hash_text(text.strip()) for text in texts), np.uint64)


def group_hash(group: str) -> int:
    """Return a hash of the name of a `group`, which differs from that of the same text."""
    return hash_text(f"\0{group}")


def is_among(hashes: Hashes, sorted_hashes: Hashes) -> NDArray[np.bool_]:
    """Return, for each of `hashes`, whether `sorted_hashes` has it."""
    if not len(sorted_hashes):
        return np.zeros(len(hashes), bool)
    return np.equal(sorted_hashes.take(sorted_hashes.searchsorted(hashes), mode="clip"), hashes)


def hash_documents(texts: Sequence[str]) -> pa.Table:
    """Return a table with a row for each of `texts`.

    A row has the `hashes` of the text's plain form, sentences and n-grams, the `length` of its
    plain form, and the hash that an exact `copy` has.
    """
    ngrams, counts = shingles_of(texts, NGRAM)
    starts, hashes, lengths = counts.cumsum() - counts, [], []
    for row, text in enumerate(map(nfkc, texts)):
        # A line is a sentence in some texts, and a part of one in others. A sentence can also
        # follow a heading or a speaker's name, or stand in quotation marks.
        lines = "\n".join(map("".join, map(str.split, text.splitlines())))
        whole = lines.replace("\n", "")
        parts = {whole, *_SENTENCE.findall(whole), *_LINE.findall(lines), *_PHRASE.findall(text)}
        exact = np.array(list(map(hash_text, parts)), np.uint64)
        sampled = ngrams[starts[row] : starts[row] + counts[row] : NGRAM_STEP]
        hashes.append(np.union1d(exact, sampled))
        lengths.append(len(whole))
    return pa.table([hashes, lengths, copy_hashes(texts)], schema=_SCHEMA)


def hash_labelled(documents: Sequence[tuple[str, str | None]]) -> pa.Table:
    """Hash labelled `documents`, each a text and its group, into a table as `hash_documents` does.

    It has the group too, but no lines, phrases or n-grams, which would take three times as long.
    """
    hashes, lengths = [], []
    for text, group in documents:
        whole, sentences = plain_sentences(text)
        hashes.append(list(map(hash_text, {whole, *sentences})))
        hashes[-1] += [group_hash(group)] if group else []
        lengths.append(len(whole))
    return pa.table([hashes, lengths, copy_hashes(text for text, _ in documents)], schema=_SCHEMA)


def to_hashes(documents: Shards, workers: int | None) -> Shards:
    """Apply `hash_documents` to all `documents`, in `workers` processes and through the cache."""
    return documents.map("hashes", None, _hash_shard, workers)


def _hash_shard(documents: pa.Table) -> pa.Table:
    return hash_documents(documents["text"].to_pylist())


def to_ngram_hashes(documents: Shards, workers: int | None) -> Shards:
    """Hash n-grams that cover every sentence of `documents` end to end, in `workers` processes.

    The release check searches these. Unlike the n-grams of `hash_documents`, they start where a
    sentence starts, so a short sentence is found even inside a longer one.
    """
    return documents.map("runs", NGRAM, _covering_ngrams, workers)


def _covering_ngrams(documents: pa.Table) -> pa.Table:
    texts = [text for name in TEXT_COLUMNS for text in documents[name].drop_null().to_pylist()]
    sentences = [sentence for text in texts for sentence in plain_sentences(text)[1]]
    # A line is a sentence in some texts, and a part of one in others.
    lines = (line for text in texts if "\n" in text for line in nfkc(text).split("\n"))
    parts = (part for line in lines for part in _SENTENCE.findall("".join(line.split())))
    hashes, counts = shingles_of(sentences + [p for p in parts if len(p) < 2 * NGRAM], NGRAM)
    ends = counts.cumsum()
    offsets = np.arange(len(hashes)) - (ends - counts).repeat(counts)
    kept = np.union1d(np.flatnonzero(offsets % NGRAM == 0), ends - 1).astype(np.int64)
    return pa.table({"ngram": np.unique(hashes[kept])})
