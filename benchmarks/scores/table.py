"""The scoreboard's table. The page keeps each line until that system is run again."""

import re
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from benchmarks.scores.rows import BASELINE, BEFORE, FLAT, LSA, OURS, PLAIN, Row
from benchmarks.scores.runs import Result
from benchmarks.tables import figure, write_table
from jbert_recipes.tasks.registry import TASKS

Cells = dict[str, str]

GAIN = "gain"
_PART = "scores"
_SCORE = "Score, with its 95% interval"
_COLUMNS = (_SCORE, "Seeds", "Seconds", "Cores", "Code")
_NAMES = {
    OURS: "**Ours**",
    BEFORE: "Ours, without `further`",
    GAIN: "The gain from `further`",
    FLAT: "Ours, with `flat`",
    LSA: "TF-IDF with LSA of the corpus",
    PLAIN: "A plain transformers loop",
}


def result_cells(row: Row, results: list[Result], code: str) -> Cells:
    """Describe the `results` of one system's seeds in `row`, which were run with this `code`."""
    values, samples = _over_seeds(row, results)
    low, high = np.quantile(samples, [0.025, 0.975])
    seconds = figure(fmean(result.seconds for result in results))
    if pretraining := fmean(result.pretraining_seconds for result in results):
        seconds = f"{figure(pretraining)} + {seconds}"
    seeds = f"{len(values)}, ± {stdev(values):.3f}" if values[1:] else "1"
    score = f"{fmean(values):.3f} ({low:.3f} to {high:.3f})"
    cores = ", ".join(map(str, sorted({result.cores for result in results})))
    return dict(zip(_COLUMNS, (score, seeds, seconds, cores, code), strict=True))


def gain_cells(row: Row, after: list[Result], before: list[Result], code: str) -> Cells:
    """Describe how far `after` is above `before` in `row`, on the same samples of the test."""
    (new, new_samples), (old, old_samples) = (_over_seeds(row, runs) for runs in (after, before))
    low, high = np.quantile(new_samples - old_samples, [0.025, 0.975])
    return {_SCORE: f"{fmean(new) - fmean(old):+.3f} ({low:+.3f} to {high:+.3f})", "Code": code}


def _over_seeds(row: Row, results: list[Result]) -> tuple[list[float], np.ndarray]:
    """Return each seed's score, and their mean on each bootstrap sample."""
    score = row.score or TASKS[row.labelled.task].SCORE
    samples = np.mean([result.scores.resampled()[score] for result in results], 0)
    return [result.scores.overall()[score] for result in results], samples


def update_page(page: Path, rows: dict[str, Row], changed: dict[tuple[str, str], Cells]) -> None:
    """Write the table of all `rows` into `page`, with new cells for the `changed` systems."""
    page.touch()
    before, lines = _read(page), []
    for name, row in rows.items():
        systems, work = row.systems, f"{row.title} (`{name}`)"
        if BEFORE in systems:
            systems.insert(systems.index(BEFORE) + 1, GAIN)
        names = _NAMES | {BASELINE: f"Baseline: {TASKS[row.labelled.task].BASELINE}"}
        for system in systems:
            cells = changed.get((name, system), before.get((name, names[system])))
            lines.append({"Work": work, "System": names[system]} | dict.fromkeys(_COLUMNS, ""))
            lines[-1] |= cells or {_SCORE: "Not run"}
            work = ""
    write_table(page, _PART, lines)


def _read(page: Path) -> dict[tuple[str, str], Cells]:
    block = re.search(f"<!-- bench: {_PART} -->\n(.*?)<!-- end -->", page.read_text("utf-8"), re.S)
    lines, name = {}, ""
    for line in block[1].splitlines()[2:] if block else ():
        work, system, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        name = work.split("`")[-2] if work else name
        lines[name, system] = dict(zip(_COLUMNS, cells, strict=False))
    return lines
