"""Time ours beside plain transformers, and write the tables of docs/performance.md.

Run it on Linux, on an otherwise idle machine. That page lists the files that DATA must hold.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    encoders,
    further,
    gpu,
    loss,
    pretraining,
    publishing,
    reading,
    scale,
    tasks,
    text,
)
from benchmarks.inputs import Bench
from benchmarks.tables import Row, markdown, write_table
from benchmarks.timing import CHECKOUT

USUAL = [
    *(text.start, text.tokenizing, text.corpora, reading.formats, reading.dump, scale.scale),
    *(pretraining.batches, pretraining.step, pretraining.pretraining, loss.loss, further.further),
    *(encoders.encoders, tasks.finetuning, tasks.prediction, tasks.studies, publishing.publishing),
]
_ON_REQUEST = [loss.budgets, further.transfer, gpu.gpu_steps, gpu.gpu_quality]
PARTS = {part.__name__: part for part in (*USUAL, *_ON_REQUEST)}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    usual = [part.__name__ for part in USUAL]
    parser.add_argument("--only", nargs="+", choices=PARTS, default=usual)
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs/performance.md")
    budgets = [1, 1.25, 1.5, 2, 3, 4, 6, 8, 12]
    parser.add_argument("--minutes", nargs="+", type=float, default=budgets, help="for `loss`")
    parser.add_argument("--further-minutes", nargs="+", type=float, default=[2, 3, 4, 6, 7.5])
    parser.add_argument("--corpus", type=Path, help="for `loss`: a folder or tar of .txt files")
    parser.add_argument(
        "--retrain",
        nargs="+",
        type=float,
        default=[],
        metavar="RATE",
        help="for `loss`: train the reference again at these learning rates, and aim for the best",
    )
    options, failed = parser.parse_args(), []
    options.page.touch()
    for name in options.only:
        rows: list[Row] = []
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options.data, Path(scratch), options)
            print(f"\n{name}: {bench.hardware.describe()['device']}, {bench.precision}", flush=True)
            try:
                for row in PARTS[name](bench):
                    rows.append(row)
                    print(markdown([row]).splitlines()[-1], flush=True)
            except (OSError, ValueError, subprocess.SubprocessError) as error:
                print(f"{name} failed, and its table is as it was: {error}", file=sys.stderr)
                failed.append(name)
                continue
        write_table(options.page, name, rows)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
