"""Which documents of a corpus overlap a labelled set, and so must not be pretrained on."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.fingerprints import NGRAM, is_among, to_hashes
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.corpus.splits.text_index import InvertedIndex, TextIndex
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.cache import cached
from jbert_recipes.storage.hashing import Hashes
from jbert_recipes.storage.shards import Shards

_SAMPLE = 64  # n-grams of each labelled text
_HOLDS, _LIES_WITHIN = 0.5, 0.8  # fractions of a labelled text's n-grams, and of a document's


def overlapping(documents: Shards, labelled: Shards, workers: int | None) -> NDArray[np.bool_]:
    """Mark the documents that hold half of a labelled text, lie within such text, or share a group.

    Every n-gram of the documents is at hand here, so this finds more than a model's record can. It
    also finds all that the record would, so that no text that is left in is later counted as seen.

    Args:
        documents: The corpus.
        labelled: The documents that pretraining has to avoid.
        workers: How many processes to use, or None for one on each core.
    """
    index = cached("labelled", labelled.key, partial(_write_index, labelled))
    found = documents.map("overlap", labelled.key, partial(_overlaps, index), workers)
    groups = pc.drop_null(pc.unique(labelled.columns("group")["group"]))
    shares_group = pc.is_in(documents.columns("group")["group"], groups)
    overlaps = np.array(pc.or_(found.columns("overlaps")["overlaps"], shares_group).to_numpy())
    texts, first = TextIndex([text for table in labelled for text in _texts(table)]), 0
    for table in to_hashes(documents, workers):
        overlaps[first + texts.matches(table)[0]] = True
        first += len(table)
    return overlaps


def _texts(labelled: pa.Table) -> list[str]:
    """Return each document's text, or both texts of a pair, whether or not `text` has both."""
    texts = []
    for row in labelled.to_pylist():
        text, pair = row["text"], row.get("text_pair")
        texts += [text.removesuffix(f"\n{pair}"), pair] if pair else [text]
    return texts


def _write_index(labelled: Shards, folder: Path) -> None:
    ngrams, samples = [], []
    for table in labelled:
        hashes, counts = shingles_of(_texts(table), NGRAM)
        ngrams.append(np.unique(hashes))
        samples += [np.unique(text)[:_SAMPLE] for text in np.split(hashes, counts.cumsum()[:-1])]
    np.save(folder / "ngrams.npy", np.unique(np.concatenate(ngrams)))
    np.save(folder / "sampled.npy", np.concatenate(samples))
    np.save(folder / "sizes.npy", [len(sample) for sample in samples])


@lru_cache(maxsize=1)
def _load_index(folder: Path) -> tuple[Hashes, InvertedIndex, Ints]:
    sizes = np.load(folder / "sizes.npy")
    owners = np.arange(len(sizes)).repeat(sizes)
    samples = InvertedIndex(np.load(folder / "sampled.npy"), owners, len(sizes))
    return np.load(folder / "ngrams.npy", mmap_mode="r"), samples, sizes


def _overlaps(index: Path, documents: pa.Table) -> pa.Table:
    labelled_ngrams, samples, sizes = _load_index(index)
    ngrams = shingles_of(documents["text"].to_pylist(), NGRAM)
    order = ngrams.hashes.argsort()  # sorted queries stay in the processor's cache
    hashes, owners = ngrams.hashes[order], ngrams.owners[order]
    is_labelled = is_among(hashes, labelled_ngrams)
    within = np.bincount(owners[is_labelled], minlength=len(documents))
    found = (within > 0) & (within >= _LIES_WITHIN * ngrams.counts)
    shared = samples.shared_with(hashes[is_labelled], owners[is_labelled], len(documents))
    found[shared.row[shared.data >= _HOLDS * sizes[shared.col]]] = True
    return pa.table({"overlaps": found})
