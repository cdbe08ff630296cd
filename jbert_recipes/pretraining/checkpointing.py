"""How far a pretraining run has got, and its checkpoints' content."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
import yaml

from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.loading import save_model
from jbert_recipes.progress import say
from jbert_recipes.runs.output_dir import CONDUCT_KEYS, write_json
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.best import BestWeights
from jbert_recipes.training.plan import Progress

# Raised when a release reads unchanged files differently, or learns another vocabulary from them.
DATA_RULES = 2


@dataclass
class State:
    data: str  # the hash of the ids, which must be the same when the run is resumed
    budget: float | None  # in seconds, if the clock adjusts the steps
    seconds: float = 0.0
    validations: int = 0
    phases: list[dict[str, Any]] = field(default_factory=list)  # their records, once begun
    done: list[Progress] = field(default_factory=list)
    snapshots: list[dict[str, float]] = field(default_factory=list)  # each one's step and seconds
    data_rules: int = DATA_RULES  # those under which the run began

    @property
    def steps(self) -> int:
        return sum(done.steps for done in self.done)


def write_checkpoint(
    folder: Path,
    hf_model: Any,
    vocabulary: Vocabulary,
    recipe: PretrainRecipe,
    state: State,
    optimizer: torch.optim.Optimizer,
    best: BestWeights | None,
) -> None:
    """A checkpoint is a model that stock classes load, and what it takes to carry on from it."""
    save_model(folder, hf_model, vocabulary)
    (folder / "recipe.yaml").write_text(recipe.to_yaml(), "utf-8")
    write_json(folder / "state.json", asdict(state))
    tensors = {"optimizer": optimizer.state_dict(), "best": best and vars(best)}
    torch.save(tensors, folder / "training.pt")


def read_state(folder: Path, asked: PretrainRecipe, data: str) -> tuple[PretrainRecipe, State]:
    """The run's recipe as it was settled, carried out as is now asked, and its state."""
    state = load_state(folder)
    if state.data != data:
        if state.data_rules == DATA_RULES:
            raise JbertError(
                f"the corpus now gives other tokens than it did for {folder}, because the "
                "analyser, its dictionary or a library has changed; restore that, or choose "
                "another --out"
            )
        say(
            "This release gets slightly other text from the same files than the one that began "
            "the run, so the result will not be bit-exact, and the held-out documents may differ."
        )
    recipe = PretrainRecipe.model_validate(yaml.safe_load((folder / "recipe.yaml").read_bytes()))
    conduct = {key: getattr(asked, key) for key in (*CONDUCT_KEYS, "precision")}
    return recipe.model_copy(update=conduct), state


def load_state(folder: Path) -> State:
    """The state that a checkpoint holds."""
    saved = {"data_rules": 1} | json.loads((folder / "state.json").read_bytes())
    return State(**saved | {"done": [Progress(**done) for done in saved["done"]]})


def read_training(folder: Path, optimizer: torch.optim.Optimizer) -> BestWeights | None:
    """Load the optimiser's state, and return the best weights so far."""
    tensors = torch.load(folder / "training.pt", "cpu", weights_only=True)
    optimizer.load_state_dict(tensors["optimizer"])
    return BestWeights(**tensors["best"]) if tensors["best"] else None
