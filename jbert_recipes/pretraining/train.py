"""Starting or resuming a pretraining run, once its data is ready."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from jbert_recipes.config.pretraining import PretrainRecipe, ResolvedPretrainRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.pretraining.auto_config import resolve_recipe
from jbert_recipes.pretraining.checkpointing import PretrainingState, read_checkpoint
from jbert_recipes.pretraining.data.prepare import PretrainingData
from jbert_recipes.pretraining.init.from_pretrained import freeze_unused, load_masked_lm
from jbert_recipes.pretraining.init.from_scratch import initial_model
from jbert_recipes.pretraining.init.vocabulary_transfer import transfer
from jbert_recipes.pretraining.phases import Pretraining
from jbert_recipes.progress import say
from jbert_recipes.runs.output_dir import OutputDir
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.hardware import Hardware, start_hardware
from jbert_recipes.training.options import TrainerOptions


@dataclass(frozen=True)
class StartingModel:
    """A trained model to start from: its path or Hub id, and its vocabulary."""

    model: str
    vocabulary: Vocabulary


@dataclass(frozen=True)
class PretrainingResult:
    """A trained model, with what its folder records about the run."""

    hf_model: Any
    recipe: ResolvedPretrainRecipe  # with the steps that were taken
    metrics: dict[str, Any]
    curve: list[dict[str, float]]  # the training losses, at intervals


def run_pretraining(
    recipe: PretrainRecipe,
    data: PretrainingData,
    start: StartingModel | None,
    folder: OutputDir,
    callbacks: Sequence[Any] = (),
) -> PretrainingResult:
    """Train a model from the start, or from the run's latest checkpoint, and score it.

    Args:
        recipe: The recipe as it was read. A run that resumes keeps the choices that it made then.
        data: The tokenized corpora.
        start: The model to pretrain further, or None to train from scratch.
        folder: The run's folder, where its checkpoints, snapshots and logs go.
        callbacks: `TrainerCallback`s for each phase's Trainer.
    """
    options = TrainerOptions(recipe, folder.logs, callbacks)
    hardware = start_hardware(recipe)
    with hardware.for_training():
        if len(set(hardware.gather(data.streams.sha256))) > 1:
            raise JbertError(
                "the machines made different tokens; give them the same corpus and install"
            )
        checkpoint = hardware.broadcast(folder.checkpoints.latest() if hardware.rank == 0 else None)
        if checkpoint:
            asked = recipe.replace(precision=hardware.precision)
            resolved, state = read_checkpoint(checkpoint, asked, data.streams.sha256)
            hf_model = _resumed_model(checkpoint, resolved, data)
            say(f"Resuming from step {state.steps:,}.")
        else:
            budget = 60 * recipe.minutes if recipe.minutes and not recipe.is_planned else None
            state = PretrainingState(data.streams.sha256, budget)
            hf_model, resolved = _new_model(recipe, data, start, hardware)
        if hardware.rank == 0:  # a killed run may have got further than its last checkpoint
            folder.snapshots.remove_after(state.steps)
        if start:
            freeze_unused(hf_model, data.vocabulary.special)

        training = Pretraining(hf_model, resolved, state, data, hardware, folder, options)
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
    curve = [
        {"phase": number + 1, **point}
        for number, done in zip(training.phases_with_steps, state.done, strict=True)
        for point in done.curve
    ]
    return PretrainingResult(hf_model, training.recipe, metrics, curve)


def _new_model(
    recipe: PretrainRecipe, data: PretrainingData, start: StartingModel | None, hardware: Hardware
) -> tuple[Any, ResolvedPretrainRecipe]:
    """Return the model to train, and the recipe as it is resolved for that model."""
    streams, special = data.streams, data.vocabulary.special
    hf_model, has_new_tokens = None, False
    if start:
        torch.manual_seed(recipe.seed)  # for a new NSP head, if the recipe asks for NSP
        hf_model, nsp = load_masked_lm(
            start.model, start.vocabulary.special, recipe.nsp, to_train=True
        )
        recipe = recipe.replace(nsp=nsp)
        if has_new_tokens := start.vocabulary.sha256 != data.vocabulary.sha256:
            frequencies = streams.train.frequencies(special.size)
            hf_model = transfer(hf_model, start.vocabulary, data.vocabulary, frequencies)
    resolved, epochs = resolve_recipe(
        recipe, hf_model, streams.train, special, hardware, has_new_tokens
    )
    say(
        f"{hf_model.config.model_type if hf_model else f'BERT-{resolved.size}'} "
        f"in {resolved.precision} on {hardware.describe()['device']}: "
        f"{' + '.join(f'{phase.steps:,}' for phase in resolved.phases)} steps"
        f"{'' if resolved.nsp else ' of MLM alone'}, about {epochs:,.2f} epochs."
    )
    if hf_model is None:
        stream = streams.train_without_validation if resolved.keep_best else streams.train
        hf_model = initial_model(resolved, special, stream)
    return hf_model, resolved


def _resumed_model(checkpoint: Path, recipe: ResolvedPretrainRecipe, data: PretrainingData) -> Any:
    hf_model, _ = load_masked_lm(str(checkpoint), data.vocabulary.special, recipe.nsp)
    if not recipe.init and recipe.model.attention == "neighbour":
        hf_model.bert.embeddings.position_embeddings.weight.requires_grad_(False)
    return hf_model
