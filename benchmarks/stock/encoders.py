"""Plain Trainer's steps on batches that are already padded."""

import pickle
import time
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.stock.trainer import arguments

LABELS = 9
_CLASSES: dict[str, Any] = {
    "pretrain": transformers.AutoModelForMaskedLM,
    "classify": transformers.AutoModelForSequenceClassification,
    "ner": transformers.AutoModelForTokenClassification,
}


def random_model(task: str, overrides: dict[str, Any]) -> Any:
    """Build a model for the task from the keys of its config. Its weights are always the same."""
    ids: dict[str, Any] = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(**overrides | ids, num_labels=LABELS)
    return _CLASSES[task].from_config(config)


def seconds_of_runs(runs: str, precision: str) -> None:
    """Print the seconds of each pickled (task, config, batches), leaving out its first step."""
    seconds = [
        _seconds(random_model(task, overrides), batches, precision)
        for task, overrides, batches in pickle.loads(Path(runs).read_bytes())
    ]
    print(seconds)


def _seconds(model: Any, batches: list[Any], precision: str) -> float:
    ends: list[float] = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            ends.append(time.perf_counter())

    def collate(items: list[Any]) -> dict[str, Any]:
        return {name: torch.from_numpy(values) for name, values in items[0].items()}

    options = arguments(
        "unused", precision, 1, max_steps=len(batches), train_sampling_strategy="sequential"
    )
    trainer: Any = transformers.Trainer
    trainer(model, options, collate, batches, callbacks=[Clock()]).train()
    return ends[-1] - ends[0]
