"""MLM and NSP scores on held-out text."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from jbert_recipes.config.pretraining import MAX_LENGTH
from jbert_recipes.modeling.inputs import BatchMaker, to_inputs
from jbert_recipes.modeling.losses import to_metrics
from jbert_recipes.modeling.masked_lm import OBJECTIVES
from jbert_recipes.pretraining.data.collator import Instances
from jbert_recipes.progress import bar
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.auto_batch_size import within_gpu_memory
from jbert_recipes.training.hardware import Hardware

# Scores use BERT's mask rate, single subwords and one fixed seed, whatever a run trained with.
_MASK_RATE, _SEED = 0.15, 2**32
_MICRO_BATCHES_PER_ROUND = 4


@dataclass
class Scorer:
    """Scores a model on fixed instances, so that scores compare between steps and between runs.

    Attributes:
        model: A model from `wrap_masked_lm`.
        special: The vocabulary's size and special tokens.
        hardware: Where the model runs. Its processes share the work.
        negatives: The recipe key `negatives`, or None for no NSP.
        layout: The recipe key `instances`.
        between_rounds: Called after every few micro-batches. It may raise, to stop the scoring.
    """

    model: nn.Module
    special: SpecialIds
    hardware: Hardware
    negatives: str | None
    layout: str = "windows"
    between_rounds: Callable[[], None] = lambda: None

    def score(
        self, stream: TokenStream, length: int, tokens: int, epochs: int = 1
    ) -> dict[str, float]:
        """Return the losses and accuracies on a sample of some text.

        Args:
            stream: The text's tokens.
            length: The most tokens in an instance.
            tokens: About how many tokens to score, if there are so many.
            epochs: How many times a short text may be scored, with different masks each time.
        """
        hardware = self.hardware
        instances = Instances(
            stream, self.special, length, _MASK_RATE, _SEED, self.negatives, self.layout
        )
        # Few documents fill a context of thousands.
        per_instance = max(min(length, MAX_LENGTH), instances.mean_length())
        count = min(epochs * instances.per_epoch, math.ceil(tokens / per_instance))
        rows = max(1, hardware.micro_batch_tokens // instances.longest)
        size = rows * hardware.processes * _MICRO_BATCHES_PER_ROUND
        total = torch.zeros(len(OBJECTIVES), 3, dtype=torch.float64, device=hardware.device)
        with (
            within_gpu_memory(hardware),
            bar("Scoring", count, "instance", leave=False) as progress,
        ):
            for start in range(0, count, size):
                self.between_rounds()
                positions = np.arange(start, min(start + size, count))
                part = positions[hardware.rank :: hardware.processes]
                for sums in _infer(self.model, instances.batch, part, instances.longest, hardware):
                    total += sums
                progress.update(len(positions))
        total = hardware.all_reduce(total)
        if not total.isfinite().all():
            raise hardware.not_finite("the held-out loss is")
        return to_metrics(total, OBJECTIVES)


@torch.no_grad()
def _infer(
    model: nn.Module, make_batch: BatchMaker, positions: Ints, length: int, hardware: Hardware
) -> list[Tensor]:
    """Return the model's output for each micro-batch of the instances at these positions."""
    model.eval()
    size = max(1, hardware.micro_batch_tokens // length)
    with hardware.autocast():
        return [
            model(**to_inputs(make_batch(positions[start : start + size]), hardware.device))
            for start in range(0, len(positions), size)
        ]
