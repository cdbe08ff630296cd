"""Simulate a round of labelling on Stockmark, and write the table of docs/labelling.md.

For each seed, a first model learns from a few sentences. More are then added from a pool, either
those that `jbert predict --unsure` picks or as many at random, and a new model learns from each.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import jbert_recipes
from benchmarks.inputs import MULTILINGUAL
from benchmarks.stockmark import stockmark_splits
from benchmarks.tables import write_table
from benchmarks.timing import CHECKOUT
from jbert_recipes.tasks.scores import Example

SEEDS, FIRST, ADDED, POOL, VALIDATION = 3, 50, 300, 1000, 20
# These are fewer epochs than the default, at twice its rate, to save time.
FIRST_EPOCHS, EPOCHS, LEARNING_RATE = 5, 2, 1e-4


def main() -> None:
    """Run the seeds that have no result yet, and write the table."""
    parser = argparse.ArgumentParser("python -m benchmarks.labelling", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs/labelling.md")
    parser.add_argument("--work", type=Path, default=CHECKOUT / "runs/labelling")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    splits, runs = stockmark_splits(options.data), {}
    for seed in range(SEEDS):
        if not (record := options.work / f"{seed}.json").exists():
            record.write_text(json.dumps(_simulate(splits, seed)))
        runs[str(seed)] = json.loads(record.read_bytes())
    runs["Mean"] = {name: fmean(run[name] for run in runs.values()) for name in runs["0"]}
    rows = [
        {
            "Seed": seed,
            f"F1 with {ADDED} at random": f"{run['random']:.3f}",
            f"With {ADDED} by `--unsure`": f"{run['unsure']:.3f}",
            "Gain": f"{run['unsure'] - run['random']:+.3f}",
            **{
                f"{what.title()} labelled, random and unsure": (
                    f"{run[f'random_{what}']:,.0f} and {run[f'unsure_{what}']:,.0f}"
                )
                for what in ("characters", "entities")
            },
        }
        for seed, run in runs.items()
    ]
    write_table(options.page, "labelling", rows)


def _simulate(splits: dict[str, list[Example]], seed: int) -> dict[str, float]:
    rng = random.Random(seed)
    drawn = rng.sample(splits["train"], FIRST + POOL)
    first, pool = drawn[:FIRST], drawn[FIRST:]
    held_out = {"validation": rng.sample(splits["validation"], VALIDATION), "test": splits["test"]}
    untested = held_out | {"train": first, "test": splits["test"][:VALIDATION]}
    with _fine_tuned(untested, FIRST_EPOCHS, seed) as (model, _):
        picked: Any = jbert_recipes.predict(model, texts=[r["text"] for r in pool], unsure=ADDED)
        added = {"unsure": [pool[int(row["id"]) - 1] for row in picked], "random": pool[:ADDED]}
    figures = dict[str, float]()
    for name, rows in added.items():
        with _fine_tuned(held_out | {"train": first + rows}, EPOCHS, seed) as (_, f1):
            figures[name] = f1
        figures[f"{name}_characters"] = sum(len(row["text"]) for row in rows)
        figures[f"{name}_entities"] = sum(len(row["entities"]) for row in rows)
    return figures


@contextmanager
def _fine_tuned(
    splits: dict[str, list[Example]], epochs: int, seed: int
) -> Iterator[tuple[Path, float]]:
    """Yield a model's folder and its test F1, and then remove the folder."""
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "rows.jsonl"), Path(scratch, "model")
        rows = (
            {"text": row["text"], "entities": row["entities"], "split": name}
            for name in splits
            for row in splits[name]
        )
        data.write_text("\n".join(map(json.dumps, rows)))
        metrics = jbert_recipes.ner(
            model=MULTILINGUAL,
            data=data,
            out=out,
            offsets="code_points",
            epochs=epochs,
            seed=seed,
            settings={"learning_rates": LEARNING_RATE},
        )
        yield out, metrics["test"]["f1"]


if __name__ == "__main__":
    main()
