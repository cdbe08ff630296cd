"""A run's curves, as a table and a figure."""

import csv
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Points = list[dict[str, float]]

_COLUMNS = ("phase", "step", "loss", "mlm_loss", "mlm_accuracy", "nsp_loss", "nsp_accuracy")
PRETRAINING_TITLES = {
    "mlm_accuracy": "MLM accuracy",
    "nsp_accuracy": "NSP accuracy",
    "loss": "Loss (MLM + NSP)",
}


def write_pretraining_curves(folder: Path, curve: Points, synthetic: bool) -> None:
    """JLBERT's three figures: MLM accuracy, NSP accuracy and loss on the training batches."""
    points = [point | {"loss": point["mlm_loss"] + point.get("nsp_loss", 0)} for point in curve]
    _write_table(folder, _COLUMNS, points)
    panels = [
        (title, "step", key, "Phase {phase}", points) for key, title in PRETRAINING_TITLES.items()
    ]
    _write_figure(folder, "Training batches", panels, synthetic)


def write_fine_tuning_curves(
    folder: Path, curve: Points, trials: Points, score: str, synthetic: bool
) -> None:
    _write_table(folder, ("step", "loss", "accuracy"), curve)
    panels = [
        ("Loss on the training batches", "step", "loss", "", curve),
        (f"Validation {score}", "epoch", score, "Rate {learning_rate:g}", trials),
    ]
    _write_figure(folder, "Fine-tuning", panels, synthetic)


def _write_table(folder: Path, columns: tuple[str, ...], points: Points) -> None:
    with (folder / "curves.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: round(value, 5) for key, value in point.items()} for point in points)


def _write_figure(folder: Path, title: str, panels: list[Any], synthetic: bool) -> None:
    """A panel is its title, its axes' keys, the pattern of its lines' names, and its points."""
    figure = Figure(figsize=(4.3 * len(panels), 3.8), layout="constrained")
    figure.suptitle(title + " (synthetic text)" * synthetic)
    for axes, (heading, x, y, name, points) in zip(
        figure.subplots(1, len(panels)), panels, strict=True
    ):
        for label, own in groupby((p for p in points if y in p), name.format_map):
            places, values = zip(*((point[x], point[y]) for point in own), strict=True)
            axes.plot(places, values, marker="." if len(places) < 20 else "", label=label)
        axes.set(title=heading, xlabel=x.capitalize())
        axes.grid(alpha=0.3)
        if axes.lines and name:
            axes.legend()
    figure.savefig(folder / "curves.png", dpi=110)
