"""Arrow tables in shards of a few megabytes, and the parallel map that makes them.

A worker holds one shard at a time, so memory does not grow with the corpus.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from filelock import FileLock, Timeout
from joblib import Parallel, cpu_count, delayed

from jbert_recipes.progress import bar
from jbert_recipes.storage.cache import cache_folder

if TYPE_CHECKING:
    from datasets import Dataset

SHARD_BYTES = 2_000_000
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class Shards:
    """The Arrow shards of one or more cache folders, in order. Iterating gives their tables."""

    def __init__(self, *folders: Path) -> None:
        self.folders = folders

    @classmethod
    def joined(cls, parts: Iterable[Shards]) -> Shards:
        """Return the shards of all `parts`, one after another."""
        return cls(*(folder for part in parts for folder in part.folders))

    @property
    def key(self) -> str:
        """A name for the content, for use in the cache keys of later stages."""
        return "+".join(folder.name for folder in self.folders)

    @property
    def paths(self) -> list[Path]:
        """The shards' files, in order."""
        # `datasets` writes what is made from `dataset()` beside them, as cache-….arrow.
        return [path for folder in self.folders for path in sorted(folder.glob("[0-9]*.arrow"))]

    def __iter__(self) -> Iterator[pa.Table]:
        return map(read_shard, self.paths)

    def columns(self, *names: str) -> pa.Table:
        """Copy the columns with these `names` into one table, so that no shard stays in memory."""
        return pa.concat_tables(
            table.select(names).take(pa.array(range(len(table)), pa.int64())) for table in self
        )

    def dataset(self) -> Dataset:
        """Return the shards as one memory-mapped `datasets.Dataset`."""
        from datasets import Dataset, concatenate_datasets

        return concatenate_datasets([Dataset.from_file(str(path)) for path in self.paths])

    def map(
        self, stage: str, inputs: object, work: Callable[[pa.Table], pa.Table], workers: int | None
    ) -> Shards:
        """Apply a function to each shard in parallel, and cache the results.

        Processes and machines with the same cache divide the work between them, and a map that was
        killed continues where it stopped.

        Args:
            stage: Names the cache folder and the progress bar.
            inputs: Everything besides the shard that decides the result.
            work: Makes the new table from the old one.
            workers: How many processes, or None for one on each core.
        """
        folders = []
        for source in self.folders:
            folders.append(folder := cache_folder(stage, (source.name, inputs)))
            folder.mkdir(mode=0o700, exist_ok=True)
            # First do the shards that no other process holds. Then wait for the rest, and do any
            # whose process has died.
            for wait in (False, True):
                todo = [path for path in Shards(source).paths if not _is_whole(folder / path.name)]
                tasks = (delayed(_map_shard)(work, path, folder / path.name, wait) for path in todo)
                with bar(stage.capitalize(), len(todo), "shard") as progress:
                    _run(tasks, progress, 1 if wait else workers)
        return Shards(*folders)


def read_shard(path: Path) -> pa.Table:
    """Return the table in the shard at `path`, memory-mapped."""
    with pa.memory_map(str(path)) as source:
        return pa.ipc.open_stream(source).read_all()


def write_shards[T](
    folder: Path,
    stage: str,
    work: Callable[[T], pa.Table],
    jobs: Iterable[T],
    expected: int,
    workers: int | None,
    is_light: Callable[[T], bool] = lambda job: False,
) -> None:
    """Run jobs in parallel, and write the table of each as a shard, in order.

    Args:
        folder: Where the shards go.
        stage: Names the progress bar.
        work: Makes the table for one job.
        jobs: The jobs. They are taken only as workers become free.
        expected: About how many jobs there are, for the progress bar.
        workers: How many processes, or None for one on each core.
        is_light: Tells a job that costs less to do in this process than to send to a worker.
    """

    def write(job: T, path: Path) -> None:
        _write(work(job), path)

    def tasks(progress: Any) -> Iterator[object]:
        for number, job in enumerate(jobs):
            path = folder / f"{number:07}.arrow"
            if is_light(job):
                write(job, path)
                progress.update()
            else:
                yield delayed(write)(job, path)

    with bar(stage.capitalize(), expected, "shard") as progress:
        _run(tasks(progress), progress, workers)


def rewrite_shards(folder: Path, change: Callable[[Shards], Iterable[pa.Table] | None]) -> None:
    """Replace the shards of `folder`, which is still being built, with what `change` returns.

    `change` returns one table for each shard, or None to leave them as they are.
    """
    paths = (shards := Shards(folder)).paths
    if (tables := change(shards)) is not None:
        for path, table in zip(paths, tables, strict=True):
            _write(table, path.with_suffix(".partial"))
        del table, tables  # Windows cannot replace a file that is mapped
        for path in paths:
            path.with_suffix(".partial").replace(path)


def wake_workers(workers: int | None, load: Callable[[], None]) -> None:
    """Start the worker processes in the background, for work that is known to be coming.

    Args:
        workers: How many processes, or None for one on each core.
        load: Runs in each worker, to import what the work will need.
    """
    parallel = _parallel(workers)
    if parallel.n_jobs > 1:
        results = parallel(delayed(load)() for _ in range(parallel.n_jobs))
        Thread(target=_wait_for, args=[results]).start()


def _wait_for(results: Iterable[None]) -> None:
    with suppress(Exception):  # the real work reports whatever is wrong with the workers
        list(results)


def _parallel(workers: int | None) -> Parallel:
    """Make the pool. Workers are always spawned, never forked, on every system."""
    cores = max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    return Parallel(workers or cores, return_as="generator", batch_size=1, idle_worker_timeout=10)


def _run(tasks: Iterator[object], progress: Any, workers: int | None) -> None:
    first = list(islice(tasks, 3))
    # Starting workers takes longer than a shard or two.
    for _ in _parallel(1 if len(first) < 3 else workers)(chain(first, tasks)):
        progress.update()
    progress.total = progress.n


def _map_shard(
    work: Callable[[pa.Table], pa.Table], source: Path, target: Path, wait: bool
) -> None:
    try:
        lock = FileLock(target.with_suffix(".lock")).acquire(blocking=wait)
    except Timeout:
        return
    with lock:
        if not _is_whole(target):
            _write(work(read_shard(source)), partial := target.with_suffix(".partial"))
            partial.replace(target)


def _is_whole(path: Path) -> bool:
    """Check that a shard ends as an Arrow stream does. One that was cut short may still open."""
    try:
        with path.open("rb") as file:
            file.seek(-len(_END_OF_STREAM), os.SEEK_END)
            if file.read() != _END_OF_STREAM:
                return False
        read_shard(path)
    except OSError, pa.ArrowException:
        return False
    return True


def _write(table: pa.Table, path: Path) -> None:
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
