"""The stock task models, computed without padding. Each gives logits, or with labels the tally."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

from jbert_recipes.tasks.encoded import Encoded, Windows
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.batches import Arriving, Sizes, to_inputs, true_first
from jbert_recipes.training.encoder import LEAN_TYPES, Rows, encode, encode_all
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.objectives import tally
from jbert_recipes.training.order import Ints

_LIKE_LENGTH = 0.6


class Network(nn.Module):
    STOCK: Any

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock
        self.is_lean = stock.config.model_type in LEAN_TYPES

    @torch.no_grad()
    def read(
        self, special: SpecialIds, hardware: Hardware, text: Encoded, windows: Windows
    ) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        """A `Reader`, once the first two are given. Windows of like length share a batch."""
        self.eval()
        sizes = windows.sizes
        order = (-sizes).argsort(kind="stable")
        unread: list[tuple[Ints, Arriving]] = []
        # One context for all, because it keeps the weights that it has converted.
        with hardware.autocast():
            while len(order):
                count = max(1, hardware.micro_batch_tokens // (sizes[order[0]] + 2))
                chosen, order = order[:count], order[count:]
                inputs = to_inputs(windows.inputs(chosen, text, special), hardware.device)
                unread.append((chosen, Arriving(self(**inputs).float())))
                while len(unread) > bool(len(order)):  # the device keeps one batch to work on
                    chosen, logits = unread.pop(0)
                    yield chosen, logits.read().numpy()

    def _stock_logits(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Other encoders compute their padding, so on a CPU the shorter rows are run apart."""
        if input_ids.device.type != "cpu":
            whole: Tensor = self.stock(input_ids=input_ids, attention_mask=attention_mask).logits
            return whole
        lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
        parts, start = [], 0
        while start < len(order):
            width = int(lengths[start])
            rows = order[start : int((lengths >= _LIKE_LENGTH * width).sum())]
            own = self.stock(
                input_ids=input_ids[rows, :width], attention_mask=attention_mask[rows, :width]
            ).logits
            parts.append(
                F.pad(own, (0, 0, 0, input_ids.shape[1] - width)) if own.ndim == 3 else own
            )
            start += len(rows)
        return torch.cat(parts)[order.argsort()]


class Classifier(Network):
    """With labels, the inputs are (example, window, token). The last layer runs at [CLS] alone."""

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
        return tally(logits.logsumexp(1), labels)[None]

    def _logits(self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes) -> Tensor:
        if not self.is_lean:
            return self._stock_logits(input_ids, attention_mask)
        stock, zeros = self.stock, torch.zeros_like(input_ids)
        states = encode(stock.base_model, input_ids, attention_mask, zeros, zeros[:, :1], sizes)
        if stock.config.model_type == "bert":  # RoBERTa's head holds its pooler
            states = stock.dropout(stock.bert.pooler(states))
        logits: Tensor = stock.classifier(states)
        return logits


class Tagger(Network):
    STOCK = AutoModelForTokenClassification

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes, labels: Tensor | None = None
    ) -> Tensor:
        if self.is_lean:
            states, rows = encode_all(self.stock.base_model, input_ids, attention_mask, sizes)
            logits = rows.pad(self.stock.classifier(self.stock.dropout(states)))
        else:
            logits = self._stock_logits(input_ids, attention_mask)
        return logits if labels is None else tally(logits.flatten(0, 1), labels.flatten())[None]


NETWORKS: dict[str, type[Network]] = {"classify": Classifier, "ner": Tagger}
