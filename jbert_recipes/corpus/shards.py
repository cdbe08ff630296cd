"""Arrow tables in shards of a few megabytes, and the parallel map that makes them.

A worker holds one shard at a time, so memory does not grow with the corpus.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
from joblib import Parallel, cpu_count, delayed

from jbert_recipes.corpus.cache import cached
from jbert_recipes.progress import bar

if TYPE_CHECKING:
    from datasets import Dataset

SHARD_BYTES = 2_000_000

Job = TypeVar("Job")


@dataclass(frozen=True)
class Shards:
    folder: Path

    @property
    def key(self) -> str:
        """Stands for the content in the cache keys of later stages."""
        return self.folder.name

    @property
    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("*.arrow"))

    def __iter__(self) -> Iterator[pa.Table]:
        return map(read_shard, self.paths)

    def columns(self, *names: str) -> pa.Table:
        """These columns of every shard, copied so that no shard stays in memory."""
        return pa.concat_tables(
            table.select(names).take(pa.array(range(len(table)), pa.int64())) for table in self
        )

    def dataset(self) -> "Dataset":
        """The shards as one memory-mapped `datasets.Dataset`."""
        from datasets import Dataset, concatenate_datasets

        return concatenate_datasets([Dataset.from_file(str(path)) for path in self.paths])

    def map(
        self, stage: str, inputs: object, work: Callable[[pa.Table], pa.Table], workers: int | None
    ) -> "Shards":
        """Apply `work` to each shard, unless the cache has the result for these `inputs`."""

        def build(folder: Path) -> None:
            paths = self.paths
            write_shards(folder, stage, lambda p: work(read_shard(p)), paths, len(paths), workers)

        return Shards(cached(stage, (self.key, inputs), build))


def read_shard(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as source:
        return pa.ipc.open_stream(source).read_all()


def write_shards(
    folder: Path,
    stage: str,
    work: Callable[[Job], pa.Table],
    jobs: Iterable[Job],
    expected: int,
    workers: int | None,
) -> None:
    """Write one shard for each job. Workers are always spawned, never forked, on every system."""
    remaining = iter(jobs)
    first = list(islice(remaining, 3))
    # Starting workers takes longer than a shard or two.
    processes = 1 if len(first) < 3 else workers or cpu_count()
    tasks = (
        delayed(_write_shard)(work, job, folder / f"{number:07}.arrow")
        for number, job in enumerate(chain(first, remaining))
    )
    parallel = Parallel(processes, return_as="generator", batch_size=1, idle_worker_timeout=10)
    with bar(stage.capitalize(), expected, "shard") as progress:
        for _ in parallel(tasks):
            progress.update()
        progress.total = progress.n


def _write_shard(work: Callable[[Job], pa.Table], job: Job, path: Path) -> None:
    table = work(job)
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
