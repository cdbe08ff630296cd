"""Which documents of a corpus overlap a labelled set, and so must not be pretrained on."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.seen import TextIndex, texts_of, to_hashes
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.storage.cache import cached
from jbert_recipes.storage.hashing import Hashes
from jbert_recipes.storage.shards import Shards

_WIDTH = 16
_SAMPLE = 64  # of each labelled text's runs
_HOLDS, _LIES_WITHIN = 0.5, 0.8


def overlapping(documents: Shards, labelled: Shards, workers: int | None) -> NDArray[np.bool_]:
    """Those that hold half of a labelled text, lie within labelled text, or share a group.

    Every run of the documents is at hand here, so this finds more than a model's record can. It
    also finds all that the record would, so that no text that is left in is later counted as seen.
    """
    index = cached("labelled", labelled.key, partial(_index, labelled))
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
    return [text for row in labelled.to_pylist() for text in texts_of(row)]


def _index(labelled: Shards, folder: Path) -> None:
    every, samples = [], []
    for table in labelled:
        hashes, counts = shingles_of(_texts(table), _WIDTH)
        every.append(np.unique(hashes))
        samples += [np.unique(own)[:_SAMPLE] for own in np.split(hashes, counts.cumsum()[:-1])]
    np.save(folder / "every.npy", np.unique(np.concatenate(every)))
    np.save(folder / "sampled.npy", np.concatenate(samples))
    np.save(folder / "sizes.npy", [len(sample) for sample in samples])


@lru_cache(maxsize=1)
def _load(index: Path) -> tuple[Hashes, Hashes, object, NDArray[np.int64]]:
    from scipy import sparse

    sizes = np.load(index / "sizes.npy")
    runs, run_of = np.unique(np.load(index / "sampled.npy"), return_inverse=True)
    places = (run_of, np.arange(len(sizes)).repeat(sizes))
    owners = sparse.csr_array((np.ones(len(run_of), np.int32), places), (len(runs), len(sizes)))
    return np.load(index / "every.npy", mmap_mode="r"), runs, owners, sizes


def _overlaps(index: Path, documents: pa.Table) -> pa.Table:
    from scipy import sparse

    every, runs, owners, sizes = _load(index)
    shingles = shingles_of(documents["text"].to_pylist(), _WIDTH)
    order = shingles.hashes.argsort()  # sorted queries stay in the processor's cache
    hashes, document = shingles.hashes[order], shingles.owners[order]
    known = every.take(every.searchsorted(hashes), mode="clip") == hashes
    within = np.bincount(document[known], minlength=len(documents))
    found = (within > 0) & (within >= _LIES_WITHIN * shingles.counts)

    hashes, document = hashes[known], document[known]
    run = runs.searchsorted(hashes)
    sampled = runs.take(run, mode="clip") == hashes
    places = (document[sampled], run[sampled])
    has = sparse.csr_array((np.ones(sampled.sum(), bool), places), (len(documents), len(runs)))
    shared = (has.astype(np.int32) @ owners).tocoo()
    found[shared.row[shared.data >= _HOLDS * sizes[shared.col]]] = True
    return pa.table({"overlaps": found})
