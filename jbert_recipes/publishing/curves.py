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
    """Write curves.csv and curves.png, with JLBERT's three figures: two accuracies and the loss.

    Args:
        folder: The model folder.
        curve: The scores on the training batches at each logged step.
        synthetic: Whether the text was synthetic, which the figure then says.
    """
    points = [point | {"loss": point["mlm_loss"] + point.get("nsp_loss", 0)} for point in curve]
    has_topics = any("topic_loss" in point for point in points)
    _write_table(folder, (*_COLUMNS, "topic_loss") if has_topics else _COLUMNS, points)
    panels = [
        (title, "step", key, "Phase {phase}", points) for key, title in PRETRAINING_TITLES.items()
    ]
    _write_figure(folder, "Training batches", panels, synthetic)


def write_fine_tuning_curves(
    folder: Path, curve: Points, trials: Points, score: str, synthetic: bool
) -> None:
    """Write curves.csv and curves.png, with the training loss and the validation scores.

    Args:
        folder: The model folder.
        curve: The scores on the training batches at each logged step.
        trials: The validation scores for each learning rate and epoch.
        score: The name of the validation score to draw.
        synthetic: Whether the text was synthetic, which the figure then says.
    """
    _write_table(folder, ("step", "loss", "accuracy"), curve)
    panels = [
        ("Loss on the training batches", "step", "loss", "", curve),
        (f"Validation {score}", "epoch", score, "Learning rate {learning_rate:g}", trials),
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
    figure.suptitle(f"{title} (synthetic text)" if synthetic else title)
    for axes, (heading, x, y, name, points) in zip(
        figure.subplots(1, len(panels)), panels, strict=True
    ):
        for label, line in groupby((p for p in points if y in p), name.format_map):
            places, values = zip(*((point[x], point[y]) for point in line), strict=True)
            axes.plot(places, values, marker="." if len(places) < 20 else "", label=label)
        axes.set(title=heading, xlabel=x.capitalize())
        axes.grid(alpha=0.3)
        if axes.lines and name:
            axes.legend()
    figure.savefig(folder / "curves.png", dpi=110)
