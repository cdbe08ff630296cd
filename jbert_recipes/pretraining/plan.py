"""Settling a recipe's `auto` keys from the size, the budget, the corpus and the hardware."""

import math
import time
from collections.abc import Callable

import numpy as np
from transformers import BertForPreTraining

from jbert_recipes.pretraining.initial import bert_config
from jbert_recipes.pretraining.instances import Instances
from jbert_recipes.pretraining.model import LeanBert
from jbert_recipes.pretraining.recipe import SIZES, PretrainRecipe, Size
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.encoder import set_dropout
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.objectives import LOSS, to_tensors
from jbert_recipes.training.optimizers import make_optimizer

DEFAULT_EPOCHS = 10
# Past this many passes over the corpus, a model starts to learn it by heart.
_SAFE_PASSES = 4
_DROPOUT_PASSES = (12, 60)  # dropout rises by 0.1 past each
_MEMORY_PASSES = 20  # weight decay forgets an update over about this many passes


def settle(
    recipe: PretrainRecipe, stream: TokenStream, special: SpecialIds, hardware: Hardware
) -> float:
    """Replace, in place, every `auto` of pretraining. Keys that have values keep them.

    Returns the number of passes over the corpus that the settled recipe comes to.
    """
    corpus_tokens = len(stream.own_tokens)
    if recipe.size == "auto":
        recipe.size = _size_for(corpus_tokens, hardware)
    hidden = SIZES[recipe.size][1]
    instances = [
        Instances(stream, special, phase.length, recipe.mask_rate, recipe.seed, recipe.nsp)
        for phase in recipe.phases
    ]
    # Short documents make short instances, and a batch then needs more of them.
    fills = [
        float(each.batch(np.arange(256))["attention_mask"].sum(1).mean()) for each in instances
    ]

    def batch_tokens(total: float) -> float:
        return _batch_tokens(total, hidden, hardware)

    if recipe.is_planned or recipe.steps:
        steps = recipe.steps or sum(int(phase.steps) for phase in recipe.phases)
        tokens = _fixed_point(lambda total: steps * batch_tokens(total))
    elif recipe.minutes:
        budget = 60 * recipe.minutes
        each_step, each_token = hardware.agree(
            _time_steps(recipe, instances[0], fills[0], hardware)
        )
        tokens = _fixed_point(lambda total: budget / (each_token + each_step / batch_tokens(total)))
    else:
        recipe.epochs = recipe.epochs or DEFAULT_EPOCHS
        tokens = recipe.epochs * corpus_tokens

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
    _settle_rates(recipe, passes, hidden, done)
    return passes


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


def _settle_rates(recipe: PretrainRecipe, passes: float, hidden: int, steps: int) -> None:
    optimizer = recipe.optimizer
    if optimizer.learning_rate == "auto":
        peak = 1.6e-3 * (256 / hidden) ** (0.75 if optimizer.name == "muon" else 1)
        optimizer.learning_rate = float(f"{peak * min(1, 1000 / steps) ** 0.25:.2g}")
    if optimizer.weight_decay == "auto":
        decay = passes / _MEMORY_PASSES / (optimizer.learning_rate * steps)
        optimizer.weight_decay = round(min(max(decay, 0.01), 0.5), 3)
    if recipe.model.dropout == "auto":
        recipe.model.dropout = 0.1 * sum(passes > limit for limit in _DROPOUT_PASSES)
    if recipe.keep_best == "auto":
        recipe.keep_best = passes > _SAFE_PASSES


def _fixed_point(improve: Callable[[float], float]) -> float:
    """The batch follows from the number of tokens, and the number of tokens from the batch."""
    tokens = 1e6
    for _ in range(30):
        tokens = improve(tokens)
    return tokens


def _time_steps(
    recipe: PretrainRecipe, instances: Instances, fill: float, hardware: Hardware
) -> tuple[float, float]:
    """Seconds for each optimiser step and for each token, from a few steps of a spare model."""
    stock = BertForPreTraining(bert_config(recipe.size, instances.special))
    model = LeanBert(stock).to(hardware.device)
    set_dropout(model, 0.0, recipe.model.attention_dropout)
    optimizer = make_optimizer(stock, recipe.optimizer.name, 1e-4, 0.0, hardware.dtype)
    rows = max(1, hardware.micro_batch_tokens // 2 // instances.length)

    def clock() -> float:
        hardware.synchronise()
        return time.perf_counter()

    times: list[tuple[float, float]] = []
    while len(times) < 3 or (len(times) < 8 and np.sum(times) < 2):
        start = clock()
        batch = instances.batch(len(times) * rows + np.arange(rows))
        with hardware.autocast():
            tallies = model(**to_tensors(batch, hardware.device))
        tallies[:, LOSS].sum().backward()
        middle = clock()
        optimizer.step()
        optimizer.zero_grad()
        times.append((clock() - middle, middle - start))
    each_step, each_batch = np.median(times[1:], axis=0)
    return float(each_step), float(each_batch) / (rows * fill * hardware.processes)
