"""How far fine-tuning has got, and what its checkpoints hold."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from jbert_recipes.errors import JbertError
from jbert_recipes.runs.output_dir import write_json
from jbert_recipes.tasks.scores import Prediction
from jbert_recipes.training.best import BestWeights
from jbert_recipes.training.plan import Progress

STATE = "state.json"


@dataclass
class Run:
    """Fine-tuning with one seed on one fold, at each learning rate in turn."""

    fold: int
    seed: int
    best: BestWeights = field(default_factory=BestWeights)
    trials: list[dict[str, Any]] = field(default_factory=list)  # each validation's scores
    curve: list[dict[str, float]] = field(default_factory=list)  # at the best learning rate
    rates_done: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)  # keys chosen for the best weights
    corpus: dict[str, Any] = field(default_factory=dict)  # see `SelfTraining`
    predictions: list[Prediction] | None = None  # for the test split, once the run has finished


@dataclass
class State:
    """All that fine-tuning needs in order to resume, besides the weights and the optimiser."""

    data: str  # a hash of the tokens and the splits
    prunes_embeddings: bool
    runs: list[Run] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress)  # at the current learning rate
    validated: int = 0  # the last step of `progress` that has been validated
    steps_before: int = 0  # at all earlier learning rates, seeds and folds
    seconds: float = 0.0
    training_seconds: float = 0.0  # of those, in the training steps alone
    corpus_tokens: int = 0  # that each run self-trains on, once that is decided

    @property
    def steps(self) -> int:
        """The steps taken so far."""
        return self.steps_before + self.progress.steps

    @property
    def leader(self) -> Run | None:
        """The run of the first fold that has done best on validation. Its model is the result."""
        scored = [run for run in self.runs if run.fold == 0 and run.best.score]
        return max(scored, key=lambda run: run.best.score or (), default=None)

    def write(self, folder: Path) -> None:
        """Write the state, without any weights, into the checkpoint `folder`."""
        runs = [replace(run, best=replace(run.best, weights={})) for run in self.runs]
        write_json(folder / STATE, asdict(replace(self, runs=runs)))


def read_state(folder: Path, data: str) -> State:
    """Read the state in the checkpoint `folder`, and check that its `data` is still the same."""
    saved = json.loads((folder / STATE).read_bytes())
    if saved["data"] != data:
        raise JbertError(
            f"the data now gives other tokens or splits than it did for {folder}, because the "
            "analyser, its dictionary or a library has changed; restore that, or choose "
            "another --out"
        )
    for run in saved["runs"]:
        score = run["best"]["score"]
        run["best"] = BestWeights(run["best"]["note"], score and tuple(score))
    runs = [Run(**run) for run in saved["runs"]]
    return State(**saved | {"runs": runs, "progress": Progress(**saved["progress"])})
