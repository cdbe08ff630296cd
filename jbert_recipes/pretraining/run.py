"""Starting or resuming a pretraining run, once its data is ready."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import BertForPreTraining

from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.pretraining.auto_config import settle, settle_model
from jbert_recipes.pretraining.checkpointing import State, read_state
from jbert_recipes.pretraining.data.prepare import Data
from jbert_recipes.pretraining.init.from_pretrained import freeze_unused, load_masked_lm
from jbert_recipes.pretraining.init.from_scratch import bert_config, initial_model
from jbert_recipes.pretraining.init.vocabulary_transfer import transfer
from jbert_recipes.pretraining.phases import Pretraining
from jbert_recipes.progress import say
from jbert_recipes.runs.output_dir import RunFolder
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.hardware import Hardware, start_hardware
from jbert_recipes.training.reporting import Reporting


@dataclass(frozen=True)
class Start:
    """A trained model to start from."""

    model: str
    vocabulary: Vocabulary


@dataclass(frozen=True)
class Outcome:
    stock: Any
    recipe: PretrainRecipe  # as it was settled
    metrics: dict[str, Any]
    curve: list[dict[str, float]]


def run_pretraining(
    recipe: PretrainRecipe, data: Data, start: Start | None, folder: RunFolder
) -> Outcome:
    reporting = Reporting(recipe.report_to, folder.logs)
    hardware = start_hardware(recipe)
    if len(set(hardware.gather(data.streams.sha256))) > 1:
        raise JbertError(
            "the machines made different tokens; give them the same corpus and install"
        )
    checkpoint = hardware.agree(folder.checkpoints.latest() if hardware.rank == 0 else None)
    if checkpoint:
        recipe, state = read_state(checkpoint, recipe, data.streams.sha256)
        stock = _resumed_model(checkpoint, recipe, data)
        say(f"Resuming from step {state.steps:,}.")
    else:
        budget = 60 * recipe.minutes if recipe.minutes and not recipe.is_planned else None
        stock, state = _new_model(recipe, data, start, hardware), State(data.streams.sha256, budget)
    if hardware.rank == 0:  # a killed run may have got further than its last checkpoint
        folder.snapshots.remove_after(state.steps)
    if start:
        freeze_unused(stock, data.vocabulary.special)

    training = Pretraining(stock, recipe, state, data, hardware, folder, reporting)
    if checkpoint:
        training.resume(checkpoint)
    metrics = training.run()
    metrics["training"] = {
        "seconds": round(state.seconds, 1),
        "steps": state.steps,
        "tokens": sum(done.tokens for done in state.done),
        "architecture": stock.config.model_type,
        "parameters": stock.num_parameters(),
        **hardware.describe(),
    }
    numbers = [number for number, phase in enumerate(recipe.phases, 1) if phase.steps]
    curve = [
        {"phase": number, **point}
        for number, done in zip(numbers, state.done, strict=True)
        for point in done.curve
    ]
    return Outcome(stock, recipe, metrics, curve)


def _new_model(recipe: PretrainRecipe, data: Data, start: Start | None, hardware: Hardware) -> Any:
    """The model to train, with the recipe settled for it."""
    streams, special = data.streams, data.vocabulary.special
    stock, moved = None, bool(start and start.vocabulary.sha256 != data.vocabulary.sha256)
    if start:
        torch.manual_seed(recipe.seed)  # for an NSP head that the recipe insists on
        stock, recipe.nsp = load_masked_lm(
            start.model, start.vocabulary.special, recipe.nsp, to_train=True
        )
        if moved:
            frequencies = streams.train.frequencies(special.size)
            stock = transfer(stock, start.vocabulary, data.vocabulary, frequencies)
    hidden = settle_model(recipe, stock, streams.train, hardware)

    def spare() -> Any:
        return copy.deepcopy(stock) or BertForPreTraining(bert_config(recipe.size, special))

    passes = settle(recipe, streams.train, special, hardware, hidden, spare, moved)
    say(
        f"{stock.config.model_type if stock else f'BERT-{recipe.size}'} in {recipe.precision} on "
        f"{hardware.describe()['device']}: "
        f"{' + '.join(f'{phase.steps:,}' for phase in recipe.phases)} steps"
        f"{'' if recipe.nsp else ' of MLM alone'}, about {passes:,.2f} passes over the corpus."
    )
    seen = streams.train_less_validation if recipe.keep_best else streams.train
    return stock or initial_model(recipe, special, seen)


def _resumed_model(checkpoint: Path, recipe: PretrainRecipe, data: Data) -> Any:
    stock, _ = load_masked_lm(str(checkpoint), data.vocabulary.special, recipe.nsp)
    if not recipe.init and recipe.model.attention == "neighbour":
        stock.bert.embeddings.position_embeddings.weight.requires_grad_(False)
    return stock
