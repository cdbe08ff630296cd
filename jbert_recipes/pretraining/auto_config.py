"""Resolving a recipe's `auto` keys from the model, the budget, the corpus and the hardware."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from transformers import BertForPreTraining

from jbert_recipes.config.loading import validate
from jbert_recipes.config.pretraining import (
    MAX_LENGTH,
    SIZES,
    Phase,
    PretrainRecipe,
    ResolvedPhase,
    ResolvedPretrainRecipe,
    Size,
)
from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.architectures import fast_encoder
from jbert_recipes.modeling.dropout import set_dropout
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.modeling.loading import context_length
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.modeling.masked_lm import wrap_masked_lm
from jbert_recipes.modeling.sampled_softmax import SampledSoftmax
from jbert_recipes.pretraining.data.collator import Instances
from jbert_recipes.pretraining.data.topics import count_sections
from jbert_recipes.pretraining.init.from_scratch import bert_config
from jbert_recipes.pretraining.schedule import peak_learning_rate
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.optim.param_groups import make_optimizer

_DEFAULT_EPOCHS = 10
# ModernBERT takes 8,192 tokens, but did most of its own pretraining at this length. Longer rows
# cost more for each token, and leave a step with a single document.
_LONGEST_AUTO_LENGTH = 1024
# After this many epochs, a model starts to memorise the corpus.
_SAFE_EPOCHS, _SAFE_EPOCHS_IF_TRAINED = 4, 2
_DROPOUT_EPOCHS = (12, 60)  # dropout is 0.1 higher for each of these that the run exceeds
# After a vocabulary transfer, the embeddings must change much, and the other weights a little.
_NEW_TOKENS_LEARNING_RATE, _LEAST_LEARNING_RATE_IF_TRANSFERRED = 2.5e-3, 6e-5
_FEWEST_CANDIDATES = 1024
_TOPIC_WEIGHT, _FEWEST_SECTIONS = 4.0, 1000
_MEMORY_EPOCHS = 20  # weight decay makes an update fade over about this many epochs


def resolve_recipe(
    recipe: PretrainRecipe,
    trained_model: Any,
    stream: TokenStream,
    special: SpecialIds,
    hardware: Hardware,
    has_new_tokens: bool = False,
) -> tuple[ResolvedPretrainRecipe, float]:
    """Choose a value for each `auto` key. Keys that have values keep them.

    Args:
        recipe: The recipe as it was read. If there is a `trained_model`, its `nsp` is resolved.
        trained_model: The model that the run starts from, or None to train from scratch.
        stream: The training tokens.
        special: The vocabulary's size and special tokens.
        hardware: What the run trains on. A budget in minutes times a few steps there.
        has_new_tokens: Whether `trained_model` has been transferred to another vocabulary.

    Returns:
        The resolved recipe, and the most epochs that the run takes over any one corpus.
    """
    corpus_tokens = len(stream.token_ids)
    if trained_model is None:
        size = _size_for(corpus_tokens, hardware) if recipe.size == "auto" else recipe.size
        recipe, hidden = recipe.replace(size=size, nsp=bool(recipe.nsp)), SIZES[size][1]
    else:
        _check_fits_model(recipe, trained_model)
        hidden = int(trained_model.config.hidden_size)
    lengths = resolve_lengths(recipe, trained_model)
    instances = [
        Instances.for_training(recipe, length, phase.max_masks, stream, special, recipe.seed)
        for phase, length in zip(recipe.phases, lengths, strict=True)
    ]
    # A batch has at least 8 times this many tokens. New tokens need many steps above all.
    width = 64 if has_new_tokens else 256 if recipe.init else hidden

    if recipe.is_planned or recipe.steps:
        steps = recipe.steps or sum(phase.steps for phase in recipe.phases if phase.steps != "auto")
        tokens = tokens_in(steps, width, hardware)
    elif recipe.minutes:
        seconds = 60 * recipe.minutes
        per_step, per_token = hardware.broadcast(
            _time_steps(recipe, trained_model, instances[0], hardware)
        )
        tokens = _fixed_point(
            lambda total: seconds / (per_token + per_step / _batch_tokens(total, width, hardware))
        )
    else:
        tokens = (epochs := recipe.epochs or _DEFAULT_EPOCHS) * corpus_tokens
        recipe = recipe.replace(epochs=float(epochs))

    phases, tokens = _resolve_phases(recipe, instances, tokens, width, hardware)
    epochs = tokens / corpus_tokens
    if recipe.weights:
        fractions = np.divide(recipe.weights, sum(recipe.weights))
        epochs = float((tokens * fractions / stream.corpus_tokens).max())
    steps = sum(phase.steps for phase in phases)
    # `fast` leaves a model far from converged, so it goes on learning much as it did then.
    is_ours = not trained_model or getattr(trained_model.config, "pretrained_with", "") == "muon"
    recipe = _resolve_learning_rates(recipe, hidden, steps, tokens / steps, has_new_tokens, is_ours)
    recipe = _resolve_regularisation(recipe, epochs, steps)
    if recipe.topic_weight == "auto":
        recipe = recipe.replace(topic_weight=topic_weight_for(recipe, stream) if is_ours else 0.0)
    recipe = recipe.replace(phases=phases, precision=hardware.precision)
    return validate(ResolvedPretrainRecipe, recipe.model_dump()), epochs


def resolve_lengths(recipe: PretrainRecipe, trained_model: Any) -> list[int]:
    """Return the length of each phase of `recipe`, within the limit of `trained_model`, if any."""
    limit = MAX_LENGTH if trained_model is None else context_length(trained_model)
    lengths = []
    for number, phase in enumerate(recipe.phases):
        lengths.append(min(limit, _LONGEST_AUTO_LENGTH) if phase.length == "auto" else phase.length)
        if lengths[-1] > limit:
            raise JbertError(f"phases.{number}.length is over the model's limit of {limit}")
    return lengths


def tokens_in(steps: float, hidden: int, hardware: Hardware) -> float:
    """Return the tokens that a run trains on, if its batch size is `auto`.

    Args:
        steps: The run's optimiser steps.
        hidden: The model's hidden size.
        hardware: What the run trains on.
    """
    return _fixed_point(lambda total: steps * _batch_tokens(total, hidden, hardware))


def candidates_for(
    recipe: PretrainRecipe, phase: Phase, vocab_size: int, batch_tokens: float, hardware: Hardware
) -> int | Literal["all"]:
    """Return how many tokens the softmax scores in a step, or `all`.

    Sampling saves time while the output layer is a large part of a step, and the run is short.

    Args:
        recipe: The run's recipe.
        phase: One of its phases. A value of `candidates` that it gives is returned as it is.
        vocab_size: The tokens in the vocabulary.
        batch_tokens: The tokens in a batch.
        hardware: What the run trains on.
    """
    if phase.candidates != "auto":
        return phase.candidates
    count = max(_FEWEST_CANDIDATES, 2 ** round(math.log2(max(1, batch_tokens / 2))))
    # Tokens are sampled by frequency, which needs a model that starts out predicting by frequency.
    can_sample = not recipe.init and recipe.model.embeddings == "cooccurrence"
    saves_time = hardware.device.type == "cpu" and recipe.size != "base" and vocab_size >= 4 * count
    return count if can_sample and saves_time and not recipe.is_planned else "all"


def topic_weight_for(recipe: PretrainRecipe, stream: TokenStream) -> float:
    """Return the weight of the topic objective, for a `recipe` that trains on this `stream`.

    It is 0 in the papers' recipes and `plain`, and in a recorded recipe that lacks the key.
    """
    is_fast = recipe.instances == "windows" and recipe.model.embeddings == "cooccurrence"
    has_topics = count_sections(stream).sum() >= _FEWEST_SECTIONS
    return _TOPIC_WEIGHT if is_fast and has_topics and not recipe.is_planned else 0.0


def _check_fits_model(recipe: PretrainRecipe, trained_model: Any) -> None:
    layers, hidden = trained_model.config.num_hidden_layers, trained_model.config.hidden_size
    if recipe.size != "auto" and SIZES[recipe.size] != (layers, hidden):
        raise JbertError(
            f"the starting model has {layers} layers of {hidden}, and cannot become size "
            f"{recipe.size}; leave the size out, or start from a model of that size"
        )
    for number, phase in enumerate(recipe.phases):
        if isinstance(phase.candidates, int) and fast_encoder(trained_model) is None:
            raise JbertError(
                f"this model cannot sample its outputs; leave out phases.{number}.candidates"
            )


def _size_for(corpus_tokens: int, hardware: Hardware) -> Size:
    if corpus_tokens < 500_000:
        return "tiny"
    if hardware.device.type == "cpu" or corpus_tokens < 5_000_000:
        return "mini"
    return "small" if corpus_tokens < 100_000_000 else "base"


def _batch_tokens(total: float, hidden: int, hardware: Hardware) -> float:
    """Longer runs gain from larger batches, and Muon's cost for a step grows with the width."""
    wanted = 2048 * math.sqrt(total / 2e6)
    least = 8192 if hardware.device.type == "cuda" else 8 * hidden
    return min(max(wanted, least), 2**19)


def _resolve_phases(
    recipe: PretrainRecipe,
    instances: list[Instances],
    tokens: float,
    width: int,
    hardware: Hardware,
) -> tuple[list[ResolvedPhase], float]:
    """Divide about `tokens` tokens among the phases. Return them, and the tokens that they take."""
    batch_tokens, vocab_size = _batch_tokens(tokens, width, hardware), instances[0].special.size
    ends = np.cumsum([phase.share for phase in recipe.phases])
    phases: list[ResolvedPhase] = []
    total = 0.0
    for phase, phase_instances, end in zip(recipe.phases, instances, ends, strict=True):
        # Short documents make short instances, and a batch then needs more of them.
        mean_length = phase_instances.mean_length()
        batch_size, steps = phase.batch_size, phase.steps
        if batch_size == "auto":
            per_process = max(1, round(batch_tokens / mean_length / hardware.processes))
            batch_size = per_process * hardware.processes
        if steps == "auto":
            if recipe.steps:
                steps = round(recipe.steps * end) - sum(earlier.steps for earlier in phases)
            else:
                steps = max(1, round(tokens * phase.share / (batch_size * mean_length)))
        total += steps * batch_size * mean_length
        candidates = candidates_for(recipe, phase, vocab_size, batch_tokens, hardware)
        phase = phase.replace(
            length=phase_instances.length, batch_size=batch_size, steps=steps, candidates=candidates
        )
        phases.append(validate(ResolvedPhase, phase.model_dump()))
    return phases, total


def _resolve_learning_rates(
    recipe: PretrainRecipe,
    hidden: int,
    steps: int,
    batch_tokens: float,
    has_new_tokens: bool,
    is_ours: bool,
) -> PretrainRecipe:
    optimizer = recipe.optimizer
    if optimizer.learning_rate == "auto" and not all(p.learning_rate for p in recipe.phases):
        if optimizer.name == "lamb":  # whose learning rate is a fraction of each matrix's norm
            peak = 2e-3
        elif recipe.init and is_ours:
            peak = 9e-4 * (256 / hidden) ** 0.75
        elif recipe.init:
            # Noisy steps undo what a trained model knows, so small batches get a low learning rate.
            peak = min(3e-5 * math.sqrt(batch_tokens / 2048), 1e-4)
            if has_new_tokens:
                peak = max(peak, _LEAST_LEARNING_RATE_IF_TRANSFERRED)
            peak *= min(768 / hidden, 4)
        else:
            peak = 1.6e-3 * (256 / hidden) ** (0.75 if optimizer.name == "muon" else 1)
        optimizer = optimizer.replace(learning_rate=_scale_for_steps(peak, steps))
        recipe = recipe.replace(optimizer=optimizer)
    if optimizer.embedding_factor == "auto":
        wanted = _scale_for_steps(_NEW_TOKENS_LEARNING_RATE, steps)
        factor = max(1, round(wanted / peak_learning_rate(recipe, 0))) if has_new_tokens else 1
        recipe = recipe.replace(optimizer=optimizer.replace(embedding_factor=float(factor)))
    return recipe


def _resolve_regularisation(recipe: PretrainRecipe, epochs: float, steps: int) -> PretrainRecipe:
    """Resolve the keys that keep a model from memorising the corpus."""
    optimizer, model = recipe.optimizer, recipe.model
    if optimizer.weight_decay == "auto":
        decay = epochs / _MEMORY_EPOCHS / (peak_learning_rate(recipe, 0) * steps)
        optimizer = optimizer.replace(weight_decay=round(min(max(decay, 0.01), 0.5), 3))
    safe_epochs = _SAFE_EPOCHS_IF_TRAINED if recipe.init else _SAFE_EPOCHS
    if model.dropout == "auto":
        limits = (safe_epochs,) if recipe.init else _DROPOUT_EPOCHS
        model = model.replace(dropout=0.1 * sum(epochs > limit for limit in limits))
    keep_best = epochs > safe_epochs if recipe.keep_best == "auto" else recipe.keep_best
    return recipe.replace(optimizer=optimizer, model=model, keep_best=keep_best)


def _scale_for_steps(learning_rate: float, steps: int) -> float:
    """Lower a learning rate for a run of over 1,000 steps, and round it to two digits."""
    return float(f"{learning_rate * min(1, 1000 / steps) ** 0.25:.2g}")


def _fixed_point(improve: Callable[[float], float]) -> float:
    """The batch follows from the number of tokens, and the number of tokens from the batch."""
    tokens = 1e6
    for _ in range(30):
        tokens = improve(tokens)
    return tokens


def _time_steps(
    recipe: PretrainRecipe, trained_model: Any, instances: Instances, hardware: Hardware
) -> tuple[float, float]:
    """Return the seconds for an optimiser step and for a token, timed on a spare model."""
    special = instances.special
    if trained_model is None:
        hf_model = BertForPreTraining(bert_config(recipe.size, special))
    else:
        hf_model = copy.deepcopy(trained_model)
    model = wrap_masked_lm(hf_model).to(hardware.device)
    if (count := candidates_for(recipe, recipe.phases[0], special.size, 0, hardware)) != "all":
        frequencies = instances.stream.frequencies(special.size)
        model.candidates = SampledSoftmax(frequencies, count, 0, hardware.device)
    set_dropout(model, 0.0, recipe.model.attention_dropout)
    optimizer = make_optimizer(hf_model, recipe.optimizer.name, 1e-4, 0.0, hardware.dtype)
    rows = max(1, hardware.micro_batch_tokens // 2 // instances.longest)

    def clock() -> float:
        hardware.synchronise()
        return time.perf_counter()

    times: list[tuple[float, float]] = []
    while len(times) < 3 or (len(times) < 8 and np.sum(times) < 2):
        start = clock()
        batch = instances.batch(len(times) * rows + np.arange(rows))
        with hardware.autocast():
            sums = model(**to_inputs(batch, hardware.device))
        sums[:, LOSS].sum().backward()
        middle = clock()
        optimizer.step()
        optimizer.zero_grad()
        times.append((clock() - middle, middle - start))
    per_step, per_batch = np.median(times[1:], axis=0)
    return float(per_step), float(per_batch) / (rows * instances.mean_length() * hardware.processes)
