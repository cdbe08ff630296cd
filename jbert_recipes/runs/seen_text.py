"""A model folder's record of the text that it was trained on, and the questions that it answers."""

import shutil
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.fingerprints import (
    MIN_SENTENCE,
    NGRAM,
    copy_hashes,
    group_hash,
    hash_documents,
    hash_labelled,
    is_among,
    plain_sentences,
    quotable_pieces,
)
from jbert_recipes.corpus.splits.shingles import shingles_of
from jbert_recipes.corpus.splits.text_index import TextIndex
from jbert_recipes.progress import warn
from jbert_recipes.runs.migrations import older_seen_text
from jbert_recipes.storage.hashing import Hashes, hash_text
from jbert_recipes.storage.shards import Shards, read_shard

# File 0 is for the model's last run, and the others for the runs behind it. A suffix says what a
# file holds.
SEEN_TEXT = "local/seen_text"
_TRAINED = ".trained"  # an Arrow stream with a row of hashes for each training document
_MIXED = ".mixed"  # the same, where some of their text was held out
_UNKNOWN = ".unknown"  # empty: the text of a model behind this one is not recorded
_NGRAMS = ".u64"  # `to_ngram_hashes` of a whole corpus; inherited from the first release
_ARRAY = ".npy"  # `copy_hashes` of the training documents; likewise
_MOST_OF_A_TEXT = 0.7
_BLOCK_BYTES = 2**26
_DOCUMENTS_AT_ONCE = 500

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class SeenText:
    """The text that a model was trained on, as hashes. The files are read a block at a time.

    Attributes:
        last_run: The file for the run that made the model, or None if there is no record.
        files: The files for that run and for the pretraining runs behind it.
        lists_all_runs: Whether every run behind the model has a file, if only an empty one.
    """

    last_run: Path | None
    files: list[Path]
    lists_all_runs: bool

    @classmethod
    def of(cls, model: str | Path) -> SeenText:
        """Open the record of `model`, which is empty for a Hub id or another program's folder."""
        if files := sorted(Path(model, SEEN_TEXT).glob("*")):
            return cls(files[0], files, True)
        return cls(*older_seen_text(Path(model)))

    def has_copy(self, texts: Iterable[str]) -> Flags:
        """Mark those of `texts` that are exact copies of a training document of the last run."""
        return _is_in_file(copy_hashes(texts), self.last_run, "copy")

    def has_sentences(self, texts: Iterable[str]) -> Flags:
        """Mark those of `texts` that the last run saw whole, or over half of in sentences."""
        hashes, sizes, owners, lengths = array("Q"), array("i"), array("i"), array("i")
        for number, (whole, sentences) in enumerate(map(plain_sentences, texts)):
            lengths.append(len(whole))
            for part in (whole, *sentences):
                hashes.append(hash_text(part))
                sizes.append(len(part))
                owners.append(number)
        found = _is_in_file(np.asarray(hashes), self.last_run)
        return np.greater(2 * np.bincount(owners, found * sizes), lengths)

    def has_group(self, groups: Sequence[str | None]) -> Flags:
        """Mark those of `groups` that a fine-tuned model saw a document of."""
        hashes = np.array([group_hash(group or "") for group in groups], np.uint64)
        return _is_in_file(hashes, self.last_run)

    def has_passage(self, texts: Sequence[str]) -> tuple[Flags, str]:
        """Mark those of `texts` that match one training document of any run, as `--exclude` does.

        Returns:
            The marks, and how sure they are: `exact`, `estimate`, or `lower_bound` if some of the
            model's text is not recorded.
        """
        suffixes, found = {path.suffix for path in self.files}, np.zeros(len(texts), bool)
        index = TextIndex(texts if suffixes & {_TRAINED, _MIXED} else [""])
        for path in self.files:
            if path.suffix == _ARRAY:
                found |= _is_in_file(copy_hashes(texts), path)
            elif path.suffix == _NGRAMS:
                covered = np.zeros(len(texts))
                for number, ngram in find_quotations(texts, path):
                    covered[number] += len(ngram)
                found |= covered > [_MOST_OF_A_TEXT * len(plain_sentences(t)[0]) for t in texts]
            elif path.suffix != _UNKNOWN:
                for table in _read_tables(path):
                    found[index.matches(table)[1]] = True
        all_short = all(len(plain_sentences(text)[0]) < MIN_SENTENCE for text in texts)
        if _UNKNOWN in suffixes or not self.lists_all_runs or all_short:
            return found, "lower_bound"
        return found, "exact" if suffixes == {_TRAINED} else "estimate"


def write_pretraining_text(
    folder: Path, hashes: Shards, trained: Flags, is_exact: bool, base: str | None
) -> None:
    """Record the text of a pretraining run, together with that of the model that it started from.

    Args:
        folder: The model folder.
        hashes: The corpus, from `to_hashes`.
        trained: For each document, whether it is trained on.
        is_exact: False if some text of those documents was held out.
        base: The model that the run started from, if any.
    """

    def tables() -> Iterator[pa.Table]:
        first = 0
        for table in hashes:
            yield table.filter(trained[first : first + len(table)])
            first += len(table)

    inherited = SeenText.of(base) if base else SeenText(None, [], True)
    _write_record(folder, tables(), _TRAINED if is_exact else _MIXED, inherited)


def write_finetuning_text(folder: Path, documents: Iterable[tuple[str, str | None]]) -> None:
    """Record in a model `folder` the text and group of the `documents` it was trained or chosen on.

    The base model's record is not copied, since it can be far larger than the labelled data.
    """
    tables = map(hash_labelled, batched(documents, _DOCUMENTS_AT_ONCE))  # noqa: B911
    _write_record(folder, tables, _TRAINED, SeenText(None, [], False))


def _write_record(folder: Path, tables: Iterable[pa.Table], suffix: str, base: SeenText) -> None:
    (target := folder / SEEN_TEXT).mkdir()
    for number, path in enumerate(base.files, 1):
        shutil.copyfile(path, target / f"{number}{path.suffix}")
    if not base.lists_all_runs:
        (target / f"{len(base.files) + 1}{_UNKNOWN}").touch()
    with pa.ipc.new_stream(str(target / f"0{suffix}"), hash_documents([]).schema) as writer:
        for table in tables:
            writer.write_table(table)


def pretraining_overlap(model: str, test_texts: Sequence[str]) -> dict[str, Any]:
    """Warn if `model` was pretrained on any of `test_texts`, and return the keys for `checks`."""
    found, certainty = SeenText.of(model).has_passage(test_texts)
    if count := int(found.sum()):
        how = {"exact": "", "estimate": "about ", "lower_bound": "at least "}[certainty]
        warn(
            f"The model was pretrained on {how}{count:,} of the {len(found):,} test documents, so "
            "the scores may be too high. `jbert pretrain --exclude` leaves them out: give it the "
            "labelled data, or this run's local/test_predictions.jsonl."
        )
    is_unknown = certainty == "lower_bound" and not count
    return {
        "test_documents_in_pretraining": None if is_unknown else count,
        "pretraining_overlap": certainty,
    }


def finetuning_overlap(
    model: str, texts: Iterable[str], groups: Sequence[str | None]
) -> dict[str, int]:
    """Warn if a fine-tuned model has seen the data that it is scored on, and return the counts.

    Args:
        model: The model's folder or Hub id. With no record, there are no counts.
        texts: The text of each document that is scored.
        groups: The group of each, or None.
    """
    seen = SeenText.of(model)
    if not seen.last_run:
        warn("The model has no record of its training text, so overlap with that is not checked.")
        return {}
    by_text = seen.has_sentences(texts)
    documents, others = int(by_text.sum()), int((seen.has_group(groups) & ~by_text).sum())
    warning = "The data overlaps the training text: the model has seen"
    if documents:
        warn(f"{warning} {documents:,} of these documents.")
    if others:
        warn(f"{warning} other documents of the groups of {others:,}.")
    return {"trained_on_documents": documents, "trained_on_group": others}


def find_quotations(
    texts: Sequence[str], corpus: Path, ignored: Sequence[str] = ()
) -> list[tuple[int, str]]:
    """Return each n-gram of the texts that a corpus has, after the number of its text.

    A whole sentence is always found, and so is any part of one that is two n-grams long.

    Args:
        texts: The texts that may quote the corpus.
        corpus: A file of the hashes from `to_ngram_hashes`.
        ignored: Texts whose n-grams do not count.
    """
    owners, pieces = [], []
    for number, text in enumerate(texts):
        distinct = sorted(set(quotable_pieces(text)))
        owners += [number] * len(distinct)
        pieces += distinct
    ngrams = shingles_of(pieces, NGRAM)
    harmless = shingles_of([piece for text in ignored for piece in quotable_pieces(text)], NGRAM)
    found = _is_in_file(ngrams.hashes, corpus) & ~np.isin(ngrams.hashes, harmless.hashes)
    found_pieces = ngrams.owners[found]
    starts = np.flatnonzero(found) - (ngrams.counts.cumsum() - ngrams.counts)[found_pieces]
    return [
        (owners[piece], pieces[piece][start : start + NGRAM])
        for piece, start in zip(found_pieces, starts, strict=True)
    ]


def _is_in_file(hashes: Hashes, path: Path | None, column: str = "hashes") -> Flags:
    order = hashes.argsort()  # sorted queries stay in the processor's cache
    queries, found = hashes[order], np.zeros(len(hashes), bool)
    for block in _read_hashes(path, column) if path else ():
        found[order[is_among(queries, np.sort(block))]] = True
    return found


def _read_hashes(path: Path, column: str) -> Iterator[Hashes]:
    if path.suffix == _ARRAY:
        yield np.load(path)
    elif path.suffix == _NGRAMS:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                yield np.frombuffer(block, "<u8")
    elif column == "copy":  # mapped, so that the rest of a large file is never read
        yield read_shard(path)[column].to_numpy()
    else:
        yield from (pc.list_flatten(table[column]).to_numpy() for table in _read_tables(path))


def _read_tables(path: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        yield from map(pa.table, pa.ipc.open_stream(file))
