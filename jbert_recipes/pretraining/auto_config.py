"""Settling a recipe's `auto` keys from the size, the budget, the corpus and the hardware."""

import math
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from jbert_recipes.config.pretraining import MAX_LENGTH, SIZES, Phase, PretrainRecipe, Size
from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.architectures import fast_encoder
from jbert_recipes.modeling.dropout import set_dropout
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.modeling.loading import context_length
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.modeling.masked_lm import wrap_masked_lm
from jbert_recipes.modeling.sampled_softmax import SampledSoftmax
from jbert_recipes.pretraining.data.collator import Instances
from jbert_recipes.pretraining.schedule import peak_rate
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.optim.param_groups import make_optimizer

DEFAULT_EPOCHS = 10
# ModernBERT takes 8,192 tokens, but did most of its own pretraining at this length. Longer rows
# cost more for each token, and leave a step with a single document.
_LONGEST_AUTO_LENGTH = 1024
# Past this many passes over the corpus, a model starts to learn it by heart.
_SAFE_PASSES, _SAFE_PASSES_IF_TRAINED = 4, 2
_DROPOUT_PASSES = (12, 60)  # dropout rises by 0.1 past each
# Transferred embeddings have far to go, and the rest of the model a little way with them.
_NEW_ENTRIES_RATE, _LEAST_RATE_IF_MOVED = 2.5e-3, 6e-5
_FEWEST_CANDIDATES = 1024
_MEMORY_PASSES = 20  # weight decay forgets an update over about this many passes


def settle_model(
    recipe: PretrainRecipe, trained: Any, stream: TokenStream, hardware: Hardware
) -> int:
    """Settle the keys that follow from the model, if one is given. Returns its hidden size."""
    if trained is None:
        if recipe.size == "auto":
            recipe.size = _size_for(len(stream.plain_tokens), hardware)
        hidden, longest, recipe.nsp = SIZES[recipe.size][1], MAX_LENGTH, bool(recipe.nsp)
    else:
        hidden, longest = int(trained.config.hidden_size), context_length(trained)
        layers = trained.config.num_hidden_layers
        if recipe.size != "auto" and SIZES[recipe.size] != (layers, hidden):
            raise JbertError(
                f"the starting model has {layers} layers of {hidden}, and cannot become size "
                f"{recipe.size}; leave the size out, or start from a model of that size"
            )
    can_sample = trained is None or fast_encoder(trained) is not None
    for number, phase in enumerate(recipe.phases):
        if isinstance(phase.candidates, int) and not can_sample:
            raise JbertError(
                f"this model cannot sample its outputs; leave out phases.{number}.candidates"
            )
        if phase.length == "auto":
            phase.length = min(longest, _LONGEST_AUTO_LENGTH)
        elif phase.length > longest:
            raise JbertError(f"phases.{number}.length is over the model's limit of {longest}")
    return hidden


def settle(
    recipe: PretrainRecipe,
    stream: TokenStream,
    special: SpecialIds,
    hardware: Hardware,
    hidden: int,
    spare: Callable[[], Any],
    new_entries: bool = False,
) -> float:
    """Replace, in place, every other `auto` of pretraining. Keys that have values keep them.

    `spare` makes a model to time, and `new_entries` is whether a trained model has been moved to
    another vocabulary. Returns the most passes that the run makes over any corpus.
    """
    corpus_tokens = len(stream.plain_tokens)
    instances = [
        Instances.for_training(recipe, phase, stream, special, recipe.seed)
        for phase in recipe.phases
    ]
    # Short documents make short instances, and a batch then needs more of them.
    fills = [each.mean_length() for each in instances]

    # A batch has at least eight times this many tokens. New entries need many steps above all.
    width = 64 if new_entries else 256 if recipe.init else hidden

    def batch_tokens(total: float) -> float:
        return _batch_tokens(total, width, hardware)

    if recipe.is_planned or recipe.steps:
        steps = recipe.steps or sum(int(phase.steps) for phase in recipe.phases)
        tokens = tokens_in(steps, width, hardware)
    elif recipe.minutes:
        budget = 60 * recipe.minutes
        candidates = candidates_for(recipe, recipe.phases[0], special.size, 0, hardware)
        each_step, each_token = hardware.broadcast(
            _time_steps(recipe, spare(), instances[0], fills[0], candidates, hardware)
        )
        tokens = _fixed_point(lambda total: budget / (each_token + each_step / batch_tokens(total)))
    else:
        recipe.epochs = recipe.epochs or DEFAULT_EPOCHS
        tokens = recipe.epochs * corpus_tokens

    for phase in recipe.phases:
        phase.candidates = candidates_for(
            recipe, phase, special.size, batch_tokens(tokens), hardware
        )
    done, ends = 0, np.cumsum([phase.share for phase in recipe.phases])
    total = 0.0
    for phase, fill, end in zip(recipe.phases, fills, ends, strict=True):
        if phase.batch_size == "auto":
            each = max(1, round(batch_tokens(tokens) / fill / hardware.processes))
            phase.batch_size = each * hardware.processes
        if phase.steps == "auto":
            if recipe.steps:
                phase.steps = round(recipe.steps * end) - done
            else:
                phase.steps = max(1, round(tokens * phase.share / (phase.batch_size * fill)))
        done += phase.steps
        total += phase.steps * phase.batch_size * fill

    passes = total / corpus_tokens
    if recipe.weights:
        shares = np.divide(recipe.weights, sum(recipe.weights))
        passes = float((total * shares / stream.corpus_tokens).max())
    _settle_rates(recipe, passes, hidden, done, total / done, new_entries)
    if recipe.optimizer.embedding_factor == "auto":
        factor = _for_steps(_NEW_ENTRIES_RATE, done) / peak_rate(recipe, 0) if new_entries else 1
        recipe.optimizer.embedding_factor = float(max(1, round(factor)))
    return passes


def tokens_in(steps: float, hidden: int, hardware: Hardware) -> float:
    """In so many steps with `auto` batches."""
    return _fixed_point(lambda total: steps * _batch_tokens(total, hidden, hardware))


def candidates_for(
    recipe: PretrainRecipe, phase: Phase, entries: int, batch_tokens: float, hardware: Hardware
) -> int | Literal["all"]:
    """Sampling pays while the output layer is much of a step, and the run is short."""
    if phase.candidates != "auto":
        return phase.candidates
    count = max(_FEWEST_CANDIDATES, 2 ** round(math.log2(max(1, batch_tokens / 2))))
    # Sampling is by frequency, so it needs a model whose guesses start out that way.
    is_counted = not recipe.init and recipe.model.embeddings == "cooccurrence"
    is_much = hardware.device.type == "cpu" and recipe.size != "base" and entries >= 4 * count
    return count if is_counted and is_much and not recipe.is_planned else "all"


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


def _settle_rates(
    recipe: PretrainRecipe, passes: float, hidden: int, steps: int, batch: float, new_entries: bool
) -> None:
    optimizer = recipe.optimizer
    if optimizer.learning_rate == "auto" and not all(p.learning_rate for p in recipe.phases):
        if recipe.init:
            # Noisy steps undo what a trained model knows, so small batches get a low rate.
            peak = min(3e-5 * math.sqrt(batch / 2048), 1e-4)
            peak = max(peak, _LEAST_RATE_IF_MOVED * new_entries) * min(768 / hidden, 4)
        else:
            peak = 1.6e-3 * (256 / hidden) ** (0.75 if optimizer.name == "muon" else 1)
        if optimizer.name == "lamb":  # whose rate is a share of each matrix's own size
            peak = 2e-3
        optimizer.learning_rate = _for_steps(peak, steps)
    if optimizer.weight_decay == "auto":
        decay = passes / _MEMORY_PASSES / (peak_rate(recipe, 0) * steps)
        optimizer.weight_decay = round(min(max(decay, 0.01), 0.5), 3)
    safe = _SAFE_PASSES_IF_TRAINED if recipe.init else _SAFE_PASSES
    if recipe.model.dropout == "auto":
        limits = (safe,) if recipe.init else _DROPOUT_PASSES
        recipe.model.dropout = 0.1 * sum(passes > limit for limit in limits)
    if recipe.keep_best == "auto":
        recipe.keep_best = passes > safe


def _for_steps(rate: float, steps: int) -> float:
    return float(f"{rate * min(1, 1000 / steps) ** 0.25:.2g}")


def _fixed_point(improve: Callable[[float], float]) -> float:
    """The batch follows from the number of tokens, and the number of tokens from the batch."""
    tokens = 1e6
    for _ in range(30):
        tokens = improve(tokens)
    return tokens


def _time_steps(
    recipe: PretrainRecipe,
    hf_model: Any,
    instances: Instances,
    fill: float,
    candidates: int | str,
    hardware: Hardware,
) -> tuple[float, float]:
    """Seconds for each optimiser step and for each token, from a few steps of a spare model."""
    model = wrap_masked_lm(hf_model).to(hardware.device)
    if isinstance(candidates, int):
        frequencies = instances.stream.frequencies(instances.special.size)
        model.candidates = SampledSoftmax(frequencies, candidates, 0, hardware.device)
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
    each_step, each_batch = np.median(times[1:], axis=0)
    return float(each_step), float(each_batch) / (rows * fill * hardware.processes)
