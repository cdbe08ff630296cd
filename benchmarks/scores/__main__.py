"""Score the defaults beside their peers, and write the table of docs/scores.md.

Run it on an otherwise idle machine. That page lists the files that DATA must hold.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import Bench
from benchmarks.scores.rows import BEFORE, OURS, ROWS, SYSTEMS
from benchmarks.scores.runs import SEEDS, Runner
from benchmarks.scores.table import GAIN, gain_cells, result_cells, update_page
from benchmarks.timing import CHECKOUT
from jbert_recipes.errors import JbertError


def main(arguments: list[str] | None = None) -> int:
    """Run what the command-line `arguments` ask for. Return 1 if any of it failed."""
    parser = argparse.ArgumentParser("python -m benchmarks.scores", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    usual = [name for name, row in ROWS.items() if not row.only_if_named]
    parser.add_argument("--only", nargs="+", choices=ROWS, default=usual, help="the rows to run")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="the most seeds of a short run")
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs/scores.md")
    parser.add_argument("--work", type=Path, default=CHECKOUT / "runs/scores", help="for the runs")
    options = parser.parse_args(arguments)
    chosen = {n: [s for s in ROWS[n].systems if s in options.systems] for n in options.only}
    if not any(chosen.values()):
        parser.error("those rows have none of those systems")

    update_page(options.page, ROWS, {})
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Bench(options.data, Path(scratch), options), options.work)
        succeeded = [_run_row(runner, *row, options.seeds, options.page) for row in chosen.items()]
    return int(not all(succeeded))


def _run_row(runner: Runner, name: str, systems: list[str], seeds: int, page: Path) -> bool:
    row, results = ROWS[name], {}
    for system in systems:
        print(f"{name}, {system}:", end=" ", flush=True)
        try:
            results[system] = runner.results(row, system, seeds)
        except (subprocess.SubprocessError, OSError, JbertError) as error:
            print(f"failed: {error}", flush=True)
            continue
        changed = {(name, system): result_cells(row, results[system], runner.code)}
        print(*changed[name, system].values(), sep=" | ", flush=True)
        if OURS in results and BEFORE in results:
            changed[name, GAIN] = gain_cells(row, results[OURS], results[BEFORE], runner.code)
        elif system in (OURS, BEFORE):
            changed[name, GAIN] = {}  # the old gain is not that between the new lines
        update_page(page, ROWS, changed)
    return len(results) == len(systems)


if __name__ == "__main__":
    sys.exit(main())
