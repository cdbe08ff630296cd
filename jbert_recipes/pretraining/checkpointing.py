"""How far a pretraining run has got, and what its checkpoints hold."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
import yaml

from jbert_recipes.config.loading import validate
from jbert_recipes.config.pretraining import PretrainRecipe, ResolvedPretrainRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.loading import save_model
from jbert_recipes.progress import warn
from jbert_recipes.runs.output_dir import EXECUTION_KEYS, write_json
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.best import BestWeights
from jbert_recipes.training.plan import Progress

# Raised when a release reads unchanged files differently, or learns another vocabulary from them.
DATA_RULES = 2


@dataclass
class PretrainingState:
    """All that a run has done so far. A checkpoint stores it as state.json.

    Attributes:
        data: The hash of the token ids, which must be the same when the run is resumed.
        budget: The run's time in seconds, if the clock adjusts its steps.
        seconds: The time that it has trained for.
        validations: How many of the evenly spaced validations it has passed.
        phases: For each phase that has begun, its record in metrics.json.
        done: For each phase that has begun, its progress.
        snapshots: The step and the seconds at which each snapshot was saved.
        data_rules: The value of `DATA_RULES` when the run began.
    """

    data: str
    budget: float | None
    seconds: float = 0.0
    validations: int = 0
    phases: list[dict[str, Any]] = field(default_factory=list)
    done: list[Progress] = field(default_factory=list)
    snapshots: list[dict[str, float]] = field(default_factory=list)
    data_rules: int = DATA_RULES

    @property
    def steps(self) -> int:
        """The steps taken, over all phases."""
        return sum(done.steps for done in self.done)


def write_checkpoint(
    folder: Path,
    hf_model: Any,
    vocabulary: Vocabulary,
    recipe: ResolvedPretrainRecipe,
    state: PretrainingState,
    optimizer: torch.optim.Optimizer,
    best: BestWeights | None,
) -> None:
    """Write a model that plain transformers loads, with all that is needed to resume from it.

    Args:
        folder: The checkpoint's folder.
        hf_model: The model as it is now.
        vocabulary: Its vocabulary.
        recipe: The run's recipe, with any changes that the clock has made to its steps.
        state: What the run has done so far.
        optimizer: The optimiser, whose state is saved.
        best: The weights with the lowest validation loss, if the run keeps them.
    """
    save_model(folder, hf_model, vocabulary)
    (folder / "recipe.yaml").write_text(recipe.to_yaml(), "utf-8")
    write_json(folder / "state.json", asdict(state))
    tensors = {"optimizer": optimizer.state_dict(), "best": vars(best) if best else None}
    torch.save(tensors, folder / "training.pt")


def read_checkpoint(
    folder: Path, asked: PretrainRecipe, ids_hash: str
) -> tuple[ResolvedPretrainRecipe, PretrainingState]:
    """Return the recipe and the state with which a run resumes.

    Args:
        folder: The checkpoint's folder.
        asked: The recipe of the command that resumes the run. It gives the keys that may change on
            the way, such as the precision. The rest stay as the run resolved them.
        ids_hash: The hash of the token ids that the corpus gives now.
    """
    state = load_state(folder)
    if state.data != ids_hash:
        if state.data_rules == DATA_RULES:
            raise JbertError(
                f"the corpus now gives other tokens than it did for {folder}, because the "
                "analyser, its dictionary or a library has changed; restore that, or choose "
                "another --out"
            )
        warn(
            "This release gets slightly other text from the same files than the one that began "
            "the run, so the result will not be bit-exact, and the held-out documents may differ."
        )
    path = folder / "recipe.yaml"
    values = yaml.safe_load(path.read_bytes())
    values |= asked.model_dump(include={*EXECUTION_KEYS, "precision", "trainer"})
    return validate(ResolvedPretrainRecipe, values, f"{path}: "), state


def load_state(folder: Path) -> PretrainingState:
    """Return the state that the checkpoint in `folder` holds."""
    saved = {"data_rules": 1} | json.loads((folder / "state.json").read_bytes())
    return PretrainingState(**saved | {"done": [Progress(**done) for done in saved["done"]]})


def restore_optimizer(folder: Path, optimizer: torch.optim.Optimizer) -> BestWeights | None:
    """Load `optimizer`'s state from the checkpoint in `folder`, and return its best weights."""
    tensors = torch.load(folder / "training.pt", "cpu", weights_only=True)
    optimizer.load_state_dict(tensors["optimizer"])
    return BestWeights(**tensors["best"]) if tensors["best"] else None
