"""Running a task's baseline on each fold: once for the same data, and beside other work."""

import hashlib
import inspect
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Thread

import cloudpickle
from joblib import cpu_count

from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.progress import is_first_process
from jbert_recipes.storage.cache import cache_folder, cached
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.dataset import LabelledDataset
from jbert_recipes.tasks.scores import Example, Prediction

# With fewer characters of training text, starting a process costs more than it saves.
_MIN_WORKER_CHARACTERS = 50_000
# The worker reads its job before it imports anything, so that sending the job does not block.
_WORKER = "import pickle, sys; sys.path, job = pickle.load(sys.stdin.buffer); pickle.loads(job)()"


@dataclass(frozen=True)
class _Fold:
    task: type[Task]
    train: list[Example]
    test: list[Example]
    key: object  # everything that decides the predictions

    def predictions(self) -> list[Prediction]:
        def build(folder: Path) -> None:
            predictions = self.task.baseline(self.train, self.test)
            (folder / "predictions.json").write_text(json.dumps(predictions))

        folder = cached("baseline", self.key, build)
        return list(json.loads((folder / "predictions.json").read_bytes()))


def baseline_predictions(dataset: LabelledDataset) -> list[list[Prediction]]:
    """Return the baseline's predictions for the test split of each fold of `dataset`."""
    return [fold.predictions() for fold in _folds(dataset)]


@contextmanager
def baseline_in_background(dataset: LabelledDataset, workers: int | None) -> Iterator[None]:
    """Start the baseline in another process, if that pays, and end that process with the block.

    The worker only fills the cache. `baseline_predictions` waits for a fold that the worker is
    at, and itself does any that the worker has not begun or has failed at, and so raises any error.

    Args:
        dataset: The labelled data.
        workers: The number of processes that the user allows, or None for one on each core.
    """
    worker = None
    try:
        if is_first_process() and (workers or cpu_count()) > 1:
            worker = _start_worker(dataset)
        yield
    finally:
        if worker:
            worker.kill()
            worker.communicate()


def _folds(dataset: LabelledDataset) -> list[_Fold]:
    task, folds = dataset.task, []
    files = sorted(Path(__file__).parent.rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    with suppress(OSError, TypeError):  # a task that is defined in a notebook may have no source
        code.update(inspect.getsource(task.baseline).encode())
    made_from = (task.name(), task.BASELINE, code.hexdigest(), dataset.shards.key)
    for splits in dataset.folds:
        train, test = (dataset.rows(splits == split) for split in (Split.TRAIN, Split.TEST))
        key = (made_from, hashlib.sha256(splits.tobytes()).hexdigest())
        folds.append(_Fold(task, train, test, key))
    return folds


def _start_worker(dataset: LabelledDataset) -> subprocess.Popen[bytes] | None:
    folds = [fold for fold in _folds(dataset) if not cache_folder("baseline", fold.key).exists()]
    if sum(len(row["text"]) for fold in folds for row in fold.train) < _MIN_WORKER_CHARACTERS:
        return None
    job = pickle.dumps((sys.path, cloudpickle.dumps(partial(_work, folds))))
    with suppress(OSError):
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        assert worker.stdin
        worker.stdin.write(job)
        worker.stdin.flush()
        return worker
    return None


def _work(folds: list[_Fold]) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)  # which returns when the parent has gone, however it ended
        os._exit(1)

    Thread(target=end_with_parent, daemon=True).start()
    for fold in folds:
        fold.predictions()
