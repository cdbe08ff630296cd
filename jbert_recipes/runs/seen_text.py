"""A model's record of its pretraining text, and counting the test documents that are in it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.fingerprints import SHORTEST, plain_sentences, quoted
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.corpus.splits.seen import TextIndex
from jbert_recipes.finetuning.prepare import Prepared
from jbert_recipes.progress import say
from jbert_recipes.runs.model_folder import TEXT_RUNS, TRAINING_TEXTS, StoredModel
from jbert_recipes.storage.hashing import hash_text
from jbert_recipes.storage.shards import Shards

# A file for the model's own run, and for each run behind it. Its suffix says what it holds.
PRETRAINING_TEXT = "local/pretraining_text"
_TRAINED = ".trained"  # hashes of the training documents
_MIXED = ".mixed"  # the same, where some of their text was held out
_CORPUS = ".u64"  # hashes of a whole corpus's runs, which is all that the first release kept
_WHOLE = ".npy"  # and one hash of each whole training document
_UNKNOWN = ".unknown"  # empty: a model behind this one has no record
_MOST_OF_A_TEXT = 0.7


def write_pretraining_text(
    folder: Path, hashes: Shards, trained: NDArray[np.bool_], is_exact: bool, base: str | None
) -> None:
    """Record in a model folder the `trained` documents' hashes, and those of its `base` model."""
    (target := folder / PRETRAINING_TEXT).mkdir()
    records, is_complete = _records_of(base) if base else ([], True)
    for number, path in enumerate(records, 1):
        shutil.copyfile(path, target / f"{number}{path.suffix}")
    if not is_complete:
        (target / f"0{_UNKNOWN}").touch()
    path, first = target / f"0{_TRAINED if is_exact else _MIXED}", 0
    with pa.ipc.new_stream(str(path), next(iter(hashes)).schema) as writer:
        for table in hashes:
            writer.write_table(table.filter(trained[first : first + len(table)]))
            first += len(table)


def find_in_pretraining(model: str, texts: list[str]) -> tuple[NDArray[np.bool_], str]:
    """Which texts the model was pretrained on, and how sure that is.

    The second value is `exact`, `estimate`, or `lower_bound` if some of its text is not known.
    """
    records, is_complete = _records_of(model)
    suffixes, found = {path.suffix for path in records}, np.zeros(len(texts), bool)
    index = TextIndex(texts if suffixes & {_TRAINED, _MIXED} else [""])
    for path in records:
        if path.suffix == _WHOLE:
            keys = np.array([hash_text(text.strip()) for text in texts], np.uint64)
            found |= np.isin(keys, np.load(path))
        elif path.suffix == _CORPUS:
            covered = np.zeros(len(texts))
            for number, run in quoted(texts, path):
                covered[number] += len(run)
            found |= covered > [_MOST_OF_A_TEXT * len(plain_sentences(t)[0]) for t in texts]
        else:
            for table in _tables(path):
                found[index.matches(table)[1]] = True
    if not is_complete or all(len(plain_sentences(text)[0]) < SHORTEST for text in texts):
        return found, "lower_bound"
    return found, "exact" if suffixes == {_TRAINED} else "estimate"


def _tables(path: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        yield from map(pa.table, pa.ipc.open_stream(file))


def _records_of(model: str) -> tuple[list[Path], bool]:
    """The files that tell what the model was pretrained on, and whether they tell all of it."""
    if paths := sorted(Path(model, PRETRAINING_TEXT).glob("*")):
        records = [path for path in paths if path.suffix != _UNKNOWN]
        return records, records == paths
    whole, runs = Path(model, TRAINING_TEXTS), Path(model, TEXT_RUNS)
    if not whole.is_file():
        return [], False
    stored = StoredModel.find(model)
    # The runs include those of excluded documents, which are the very ones to be looked for.
    if not (stored and runs.is_file()) or stored.metrics["data"].get("excluded"):
        return [whole], False
    return [whole, runs], stored.base is None


def check_pretraining_overlap(model: str, prepared: Prepared) -> None:
    """Add to the run's checks how many test documents the model saw; None if that is unknown."""
    test = prepared.data.documents["text"].filter(prepared.folds[0] == Split.TEST).to_pylist()
    found, certainty = find_in_pretraining(model, test)
    count = int(found.sum())
    prepared.facts["checks"] |= {
        "test_documents_in_pretraining": None
        if certainty == "lower_bound" and not count
        else count,
        "pretraining_overlap": certainty,
    }
    if count:
        how = {"exact": "", "estimate": "about ", "lower_bound": "at least "}[certainty]
        say(
            f"The model was pretrained on {how}{count:,} of the {len(test):,} test documents, so "
            "the scores may be too high. `jbert pretrain --exclude` leaves them out: give it the "
            "labelled data, or this run's local/test_predictions.jsonl."
        )
