"""Starting or resuming a pretraining run, once its data is ready."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import BertForPreTraining

from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.pretraining.auto_config import settle, settle_model
from jbert_recipes.pretraining.checkpointing import State, read_state
from jbert_recipes.pretraining.data.prepare import PretrainingData
from jbert_recipes.pretraining.init.from_pretrained import freeze_unused, load_masked_lm
from jbert_recipes.pretraining.init.from_scratch import bert_config, initial_model
from jbert_recipes.pretraining.init.vocabulary_transfer import transfer
from jbert_recipes.pretraining.phases import Pretraining
from jbert_recipes.progress import say
from jbert_recipes.runs.output_dir import OutputDir
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.hardware import Hardware, start_hardware
from jbert_recipes.training.options import TrainerOptions


@dataclass(frozen=True)
class Start:
    """A trained model to start from."""

    model: str
    vocabulary: Vocabulary


@dataclass(frozen=True)
class PretrainingResult:
    hf_model: Any
    recipe: PretrainRecipe  # as it was settled
    metrics: dict[str, Any]
    curve: list[dict[str, float]]


def run_pretraining(
    recipe: PretrainRecipe,
    data: PretrainingData,
    start: Start | None,
    folder: OutputDir,
    callbacks: Sequence[Any] = (),
) -> PretrainingResult:
    options = TrainerOptions(recipe, folder.logs, callbacks)
    hardware = start_hardware(recipe)
    if len(set(hardware.gather(data.streams.sha256))) > 1:
        raise JbertError(
            "the machines made different tokens; give them the same corpus and install"
        )
    checkpoint = hardware.broadcast(folder.checkpoints.latest() if hardware.rank == 0 else None)
    if checkpoint:
        recipe, state = read_state(checkpoint, recipe, data.streams.sha256)
        hf_model = _resumed_model(checkpoint, recipe, data)
        say(f"Resuming from step {state.steps:,}.")
    else:
        budget = 60 * recipe.minutes if recipe.minutes and not recipe.is_planned else None
        hf_model, state = (
            _new_model(recipe, data, start, hardware),
            State(data.streams.sha256, budget),
        )
    if hardware.rank == 0:  # a killed run may have got further than its last checkpoint
        folder.snapshots.remove_after(state.steps)
    if start:
        freeze_unused(hf_model, data.vocabulary.special)

    training = Pretraining(hf_model, recipe, state, data, hardware, folder, options)
    if checkpoint:
        training.resume(checkpoint)
    metrics = training.run()
    metrics["training"] = {
        "seconds": round(state.seconds, 1),
        "steps": state.steps,
        "tokens": sum(done.tokens for done in state.done),
        "architecture": hf_model.config.model_type,
        "parameters": hf_model.num_parameters(),
        **hardware.describe(),
    }
    numbers = [number for number, phase in enumerate(recipe.phases, 1) if phase.steps]
    curve = [
        {"phase": number, **point}
        for number, done in zip(numbers, state.done, strict=True)
        for point in done.curve
    ]
    return PretrainingResult(hf_model, recipe, metrics, curve)


def _new_model(
    recipe: PretrainRecipe, data: PretrainingData, start: Start | None, hardware: Hardware
) -> Any:
    """The model to train, with the recipe settled for it."""
    streams, special = data.streams, data.vocabulary.special
    hf_model, moved = None, bool(start and start.vocabulary.sha256 != data.vocabulary.sha256)
    if start:
        torch.manual_seed(recipe.seed)  # for an NSP head that the recipe insists on
        hf_model, recipe.nsp = load_masked_lm(
            start.model, start.vocabulary.special, recipe.nsp, to_train=True
        )
        if moved:
            frequencies = streams.train.frequencies(special.size)
            hf_model = transfer(hf_model, start.vocabulary, data.vocabulary, frequencies)
    hidden = settle_model(recipe, hf_model, streams.train, hardware)

    def spare() -> Any:
        return copy.deepcopy(hf_model) or BertForPreTraining(bert_config(recipe.size, special))

    passes = settle(recipe, streams.train, special, hardware, hidden, spare, moved)
    say(
        f"{hf_model.config.model_type if hf_model else f'BERT-{recipe.size}'} "
        f"in {recipe.precision} on {hardware.describe()['device']}: "
        f"{' + '.join(f'{phase.steps:,}' for phase in recipe.phases)} steps"
        f"{'' if recipe.nsp else ' of MLM alone'}, about {passes:,.2f} passes over the corpus."
    )
    seen = streams.train_less_validation if recipe.keep_best else streams.train
    return hf_model or initial_model(recipe, special, seen)


def _resumed_model(checkpoint: Path, recipe: PretrainRecipe, data: PretrainingData) -> Any:
    hf_model, _ = load_masked_lm(str(checkpoint), data.vocabulary.special, recipe.nsp)
    if not recipe.init and recipe.model.attention == "neighbour":
        hf_model.bert.embeddings.position_embeddings.weight.requires_grad_(False)
    return hf_model
