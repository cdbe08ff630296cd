"""Roughly how long a study's work will take, from a moment's timing of one layer here."""

import math
import time
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from jbert_recipes.config.base import Recipe
from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.config.pretraining import HEAD_SIZE
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.studies.arms import Pretrained, Shape
from jbert_recipes.studies.labelled import StudyTask

if TYPE_CHECKING:
    from jbert_recipes.training.hardware import Hardware

_TOKENS_PER_CHARACTER = 0.62
_READING = 1e6  # characters a second, from raw text to a vocabulary and initial weights
_EACH_RUN, _EACH_STEP = 2.0, 0.012  # seconds
_LEAN = 0.65  # of a stock layer's time, since ours skip padding and most of the last layer
_SCORING = 0.35  # of the time to train on as many tokens


class Estimator:
    """torch is imported only once there is work to estimate."""

    @cached_property
    def _hardware(self) -> Hardware:
        from jbert_recipes.training.hardware import start_hardware

        return start_hardware(Recipe())

    def pretraining(self, arm: Pretrained) -> float:
        from jbert_recipes.pretraining.auto_config import candidates_for, tokens_in

        keys, shape = arm.keys, arm.shape
        characters = sum(corpus.characters for corpus in arm.corpora)
        corpus = characters * _TOKENS_PER_CHARACTER
        sampled = candidates_for(keys, keys.phases[0], shape.entries, 0, self._hardware)
        entries = shape.entries if sampled == "all" else sampled
        each = self._each_token(shape, keys.mask_rate * entries / shape.entries)
        scorings = sum(2 + phase.tests_along for phase in keys.phases)
        scored = scorings * min(keys.test_tokens, corpus * keys.split.test)
        scored += keys.score_train * min(keys.test_tokens, corpus)
        around = characters / _READING + self.scoring(shape, scored)
        if keys.minutes and not keys.is_planned:
            return around + 60 * keys.minutes
        if keys.epochs and not keys.is_planned:
            return around + keys.epochs * corpus * keys.fraction * each
        steps = [p.steps if p.steps != "auto" else p.share * (keys.steps or 0) for p in keys.phases]
        usual = tokens_in(sum(steps), shape.hidden, self._hardware) / sum(steps)
        for phase, own in zip(keys.phases, steps, strict=True):
            length = 512 if phase.length == "auto" else phase.length
            batch = usual if phase.batch_size == "auto" else phase.batch_size * length
            around += own * (_EACH_STEP + batch * each)
        return around

    def fine_tuning(
        self, shape: Shape, task: StudyTask, keys: FineTuningRecipe, rates: int
    ) -> float:
        tokens = (
            pc.utf8_length(task.dataset.documents["text"]).to_numpy() * _TOKENS_PER_CHARACTER + 2
        )
        if keys.windows == "first":
            tokens = np.minimum(tokens, keys.length)
        tokens = np.where(tokens > keys.length, tokens / (1 - keys.overlap), tokens)
        train, validation, test = (
            tokens[task.dataset.folds[0] == split] for split in list(Split)[:3]
        )
        examples = task.kind.count_examples(keys, train)
        epochs = task.kind.epochs_for(keys, examples)
        each = self._each_token(shape)
        # The optimiser's step costs about what as many tokens as the hidden size do.
        steps = math.ceil(examples / keys.batch_size) * (_EACH_STEP + shape.hidden * each)
        epoch = steps + each * (train.sum() + _SCORING * validation.sum())
        fold = rates * epochs * epoch + each * _SCORING * test.sum()
        return float(_EACH_RUN + len(task.dataset.folds) * fold)

    def scoring(self, shape: Shape, tokens: float) -> float:
        return _EACH_RUN + tokens * _SCORING * self._each_token(shape, 0.15)

    def _each_token(self, shape: Shape, mask_rate: float = 0) -> float:
        """Seconds of training. The output layer is counted in layers of as many weights."""
        output = mask_rate * shape.entries / (12 * shape.hidden)
        return (shape.layers + output) * _layer_seconds(shape.hidden, self._hardware)


@cache
def _layer_seconds(hidden: int, hardware: Hardware) -> float:
    import torch

    heads = max(1, hidden // HEAD_SIZE)
    width = heads * HEAD_SIZE
    states = torch.ones(hardware.micro_batch_tokens // 512 + 1, 128, width, device=hardware.device)
    times = []
    with hardware.for_training():
        layer = torch.nn.TransformerEncoderLayer(
            width, heads, 4 * width, 0, "gelu", batch_first=True
        ).to(hardware.device)
        for _ in range(4):
            start = time.perf_counter()
            with hardware.autocast():
                layer(states.requires_grad_()).sum().backward()
            hardware.synchronise()
            times.append(time.perf_counter() - start)
    return _LEAN * min(times) / (len(states) * 128)
