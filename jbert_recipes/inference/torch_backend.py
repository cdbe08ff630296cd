"""Loading a task's model in torch, and running it over windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.inputs import HostCopy, to_inputs
from jbert_recipes.modeling.loading import load_config, load_model
from jbert_recipes.modeling.task_heads import TaskNetwork
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tasks.base import Task
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.hardware import Hardware


def load_task_model(task: type[Task], model: str, **config: Any) -> tuple[Any, list[str]]:
    """Load the folder or Hub id `model` with the head of `task`, and these changes to its `config`.

    Returns:
        The transformers model, and the names of the weights that are new.
    """
    auto_class = getattr(transformers, f"AutoModelFor{task.HEAD}")
    return load_model(auto_class, model, load_config(model, **config))


@dataclass(frozen=True)
class TorchBackend:
    """A `RunModel` for a torch network. Windows of similar length share a batch."""

    network: TaskNetwork
    special: SpecialIds
    hardware: Hardware
    not_finite: JbertError  # raised if a logit is NaN or infinite

    @torch.no_grad()
    def __call__(
        self, texts: EncodedTexts, windows: Windows
    ) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        network, hardware, sizes = self.network.eval(), self.hardware, windows.sizes
        order = (-sizes).argsort(kind="stable")
        queued: list[tuple[Ints, HostCopy]] = []
        # One context serves all batches, because it keeps the weights that it has converted.
        with hardware.tuned(), hardware.autocast():
            while len(order):
                count = max(1, hardware.micro_batch_tokens // (sizes[order[0]] + 2))
                chosen, order = order[:count], order[count:]
                inputs = to_inputs(windows.inputs(chosen, texts, self.special), hardware.device)
                queued.append((chosen, HostCopy(network(**inputs).float())))
                # The device keeps one batch to work on, until there are no more.
                while len(queued) > (1 if len(order) else 0):
                    chosen, copy = queued.pop(0)
                    if not np.isfinite(logits := copy.read().numpy()).all():
                        raise self.not_finite
                    yield chosen, logits
