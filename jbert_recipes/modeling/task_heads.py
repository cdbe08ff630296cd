"""The stock task models, computed without padding. Each gives logits, or with labels the tally."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

from jbert_recipes.modeling.architectures import fast_encoder
from jbert_recipes.modeling.inputs import HostCopy, Sizes, to_inputs, true_first
from jbert_recipes.modeling.losses import loss_sums
from jbert_recipes.modeling.unpadded import Rows
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.hardware import Hardware

_LIKE_LENGTH = 0.6
# LUKE's weights for entity inputs, which it is never given here. They are half of the model.
_ENTITY_WEIGHTS = re.compile(r"\.(entity_embeddings|w2e_query|e2w_query|e2e_query)\.")


class Network(nn.Module):
    STOCK: Any

    def __init__(self, hf_model: Any) -> None:
        super().__init__()
        self.hf_model = hf_model
        self._encoder = fast_encoder(hf_model)
        # ModernBERT is pretrained and published without dropout, and keeps its config's rates.
        self.is_unpadded = self._encoder is not None and hf_model.config.model_type != "modernbert"
        for name, weight in hf_model.named_parameters():
            if _ENTITY_WEIGHTS.search(name):
                weight.requires_grad_(False)

    @torch.no_grad()
    def read(
        self, special: SpecialIds, hardware: Hardware, text: EncodedTexts, windows: Windows
    ) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        """A `Reader`, once the first two are given. Windows of like length share a batch."""
        self.eval()
        sizes = windows.sizes
        order = (-sizes).argsort(kind="stable")
        unread: list[tuple[Ints, HostCopy]] = []
        # One context for all, because it keeps the weights that it has converted.
        with hardware.autocast():
            while len(order):
                count = max(1, hardware.micro_batch_tokens // (sizes[order[0]] + 2))
                chosen, order = order[:count], order[count:]
                inputs = to_inputs(windows.inputs(chosen, text, special), hardware.device)
                unread.append((chosen, HostCopy(self(**inputs).float())))
                while len(unread) > bool(len(order)):  # the device keeps one batch to work on
                    chosen, logits = unread.pop(0)
                    yield chosen, logits.read().numpy()

    def _stock_logits(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Other encoders compute their padding, so on a CPU the shorter rows are run apart."""
        if input_ids.device.type != "cpu":
            whole: Tensor = self.hf_model(input_ids=input_ids, attention_mask=attention_mask).logits
            return whole
        lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
        parts, start = [], 0
        while start < len(order):
            width = int(lengths[start])
            rows = order[start : int((lengths >= _LIKE_LENGTH * width).sum())]
            own = self.hf_model(
                input_ids=input_ids[rows, :width], attention_mask=attention_mask[rows, :width]
            ).logits
            parts.append(
                F.pad(own, (0, 0, 0, input_ids.shape[1] - width)) if own.ndim == 3 else own
            )
            start += len(rows)
        return torch.cat(parts)[order.argsort()]


class SequenceClassifier(Network):
    """With labels, the inputs are (example, window, token)."""

    STOCK = AutoModelForSequenceClassification

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes, labels: Tensor | None = None
    ) -> Tensor:
        if labels is None:
            return self._logits(input_ids, attention_mask, sizes)
        used = true_first(attention_mask[:, :, 0].flatten(), sizes.rows)
        windows = Rows(len(labels), input_ids.shape[1], used)
        own = self._logits(windows.pack(input_ids), windows.pack(attention_mask), sizes).float()
        logits = windows.pad(own).masked_fill(attention_mask[:, :, :1] == 0, -torch.inf)
        return loss_sums(logits.logsumexp(1), labels)[None]

    def _logits(self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes) -> Tensor:
        if self._encoder is None:
            return self._stock_logits(input_ids, attention_mask)
        return self._encoder.sequence_logits(input_ids, attention_mask, sizes)


class TokenClassifier(Network):
    STOCK = AutoModelForTokenClassification

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes, labels: Tensor | None = None
    ) -> Tensor:
        if self._encoder is not None:
            states, rows = self._encoder.encode(input_ids, attention_mask, sizes)
            logits = rows.pad(self._encoder.token_head(states))
        else:
            logits = self._stock_logits(input_ids, attention_mask)
        return logits if labels is None else loss_sums(logits.flatten(0, 1), labels.flatten())[None]


NETWORKS: dict[str, type[Network]] = {"classify": SequenceClassifier, "ner": TokenClassifier}
