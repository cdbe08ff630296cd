"""The phases of pretraining: one Trainer each, over one model, one optimiser and one schedule."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from transformers import BertForPreTraining

from jbert_recipes.pretraining.instances import Instances
from jbert_recipes.pretraining.model import OBJECTIVES, LeanBert
from jbert_recipes.pretraining.pace import Pacer, share_done
from jbert_recipes.pretraining.recipe import Phase, PretrainRecipe
from jbert_recipes.progress import say
from jbert_recipes.tokens.stream import Streams, TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.best import Best
from jbert_recipes.training.encoder import set_dropout
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.objectives import infer, to_metrics
from jbert_recipes.training.optimizers import make_optimizer
from jbert_recipes.training.trainer import Stage, train, warm_up_and_decay

# Held-out scores use BERT's rate and one fixed draw, whatever a run trained with.
_SCORED_MASK_RATE, _SCORED_SEED = 0.15, 2**32
_VALIDATIONS, _VALIDATION_TOKENS = 20, 24_000


@dataclass
class Outcome:
    seconds: float = 0.0
    tokens: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    phases: list[dict[str, Any]] = field(default_factory=list)
    test: dict[str, float] = field(default_factory=dict)
    kept: dict[str, Any] | None = None  # which weights were kept, if validation chose them


class Pretraining:
    """Trains `stock` in place by a settled recipe."""

    def __init__(
        self,
        stock: BertForPreTraining,
        recipe: PretrainRecipe,
        streams: Streams,
        special: SpecialIds,
        hardware: Hardware,
    ) -> None:
        self._recipe, self._streams = recipe, streams
        self._special, self._hardware = special, hardware
        self._model = LeanBert(stock).to(hardware.device)
        set_dropout(stock, float(recipe.model.dropout), recipe.model.attention_dropout)
        keys = recipe.optimizer
        self._optimizer = make_optimizer(
            stock,
            keys.name,
            float(keys.learning_rate),
            float(keys.weight_decay),
            hardware.dtype,
            keys.embedding_factor,
        )
        self._best = Best() if recipe.keep_best and len(streams.validation.own_tokens) else None
        self._outcome = Outcome()
        self._steps_done = 0

    def run(self, deadline: float | None) -> Outcome:
        """With a `deadline` in seconds, the phases' steps are adjusted to end on it."""
        outcome, recipe = self._outcome, self._recipe
        share_before = 0.0
        for number, phase in enumerate(recipe.phases, 1):
            if phase.steps:
                record: dict[str, Any] = {"length": phase.length}
                if outcome.phases:
                    record["test_at_start"] = self._test(phase.length)
                self._train(number, phase, share_before, deadline)
                outcome.test = self._test(phase.length)
                outcome.phases.append(record | {"steps": phase.steps, "test": outcome.test})
            share_before += phase.share

        if self._best:
            outcome.kept = self._best.note
            if outcome.kept["step"] < self._steps_done:
                say(f"Keeping step {outcome.kept['step']:,}, where validation loss was lowest.")
                self._best.restore(self._model)
                outcome.test = self._test(outcome.phases[-1]["length"])
        return outcome

    def _train(
        self, number: int, phase: Phase, share_before: float, deadline: float | None
    ) -> None:
        recipe, outcome, keys = self._recipe, self._outcome, self._recipe.optimizer
        stream = self._streams.train_less_validation if self._best else self._streams.train
        seed = recipe.seed + number * 2**33
        instances = Instances(
            stream, self._special, phase.length, recipe.mask_rate, seed, recipe.nsp
        )
        pacer = (
            Pacer(phase, deadline * (share_before + phase.share), deadline) if deadline else None
        )
        began = time.perf_counter() - outcome.seconds

        def progress(step: float) -> float:
            return share_before + phase.share * share_done(phase, step)

        validated = math.floor(share_before * _VALIDATIONS)

        def after_step(step: int) -> None:
            nonlocal validated
            if pacer and pacer.is_due(step):
                pacer.check(step, self._hardware.agree(time.perf_counter() - began))
                stage.steps = int(phase.steps)
            due = math.floor(progress(step) * _VALIDATIONS)
            if self._best and (due > validated or step >= stage.steps):
                validated = due
                self._validate(self._best, self._steps_done + step)

        stage = Stage(
            name=f"Phase {number} ({phase.length} tokens)",
            make_batch=instances.batch,
            objectives=OBJECTIVES,
            length=phase.length,
            batch_size=int(phase.batch_size),
            steps=int(phase.steps),
            rate_at=lambda step: warm_up_and_decay(progress(step + 0.5), keys.warmup, keys.decay),
            after_step=after_step,
            share=phase.share,
        )
        curve = train(self._model, self._optimizer, stage, self._hardware, recipe.seed)
        outcome.seconds = time.perf_counter() - began
        outcome.curve += [
            {"phase": number, **point, "step": self._steps_done + point["step"]} for point in curve
        ]
        outcome.tokens += stage.tokens
        self._steps_done += stage.steps

    def _validate(self, best: Best, step: int) -> None:
        # Always at the final length, so that every score is of the same instances. A small
        # validation split is passed over several times, with other masks.
        length = self._recipe.phases[-1].length
        scores = self._score(self._streams.validation, length, _VALIDATION_TOKENS, passes=4)
        best.offer(self._model, (-scores["mlm_loss"],), {"step": step, "validation": scores})

    def _test(self, length: int) -> dict[str, float]:
        return self._score(self._streams.test, length, self._recipe.test_tokens)

    def _score(
        self, stream: TokenStream, length: int, tokens: int, passes: int = 1
    ) -> dict[str, float]:
        instances = Instances(
            stream, self._special, length, _SCORED_MASK_RATE, _SCORED_SEED, self._recipe.nsp
        )
        positions = np.arange(min(passes * instances.per_pass, math.ceil(tokens / length)))
        tallies = infer(self._model, instances.batch, positions, length, self._hardware)
        return to_metrics(torch.stack(tallies).sum(0), OBJECTIVES)
