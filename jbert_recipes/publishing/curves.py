"""JLBERT's three figures: MLM accuracy, NSP accuracy and loss on the training batches."""

import csv
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

_COLUMNS = ("phase", "step", "loss", "mlm_loss", "mlm_accuracy", "nsp_loss", "nsp_accuracy")
_TITLES = {
    "mlm_accuracy": "MLM accuracy",
    "nsp_accuracy": "NSP accuracy",
    "loss": "Loss (MLM + NSP)",
}


def write_curves(folder: Path, curve: list[dict[str, float]], synthetic: bool) -> None:
    points = [point | {"loss": point["mlm_loss"] + point.get("nsp_loss", 0)} for point in curve]
    with (folder / "curves.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS)
        writer.writeheader()
        writer.writerows({key: round(value, 5) for key, value in point.items()} for point in points)

    figure = Figure(figsize=(13, 3.8), layout="constrained")
    figure.suptitle("Training batches" + (" (synthetic text)" if synthetic else ""))
    for axes, (key, title) in zip(figure.subplots(1, 3), _TITLES.items(), strict=True):
        for phase, own in groupby((p for p in points if key in p), lambda point: point["phase"]):
            steps, values = zip(*((point["step"], point[key]) for point in own), strict=True)
            axes.plot(steps, values, marker="." if len(steps) < 20 else "", label=f"Phase {phase}")
        axes.set(title=title, xlabel="Step")
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    figure.savefig(folder / "curves.png", dpi=110)
