"""transformers' task models, computed without padding."""

import re
from typing import Any, override

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from jbert_recipes.modeling.architectures import fast_encoder
from jbert_recipes.modeling.inputs import Sizes, true_first
from jbert_recipes.modeling.loading import limits_of
from jbert_recipes.modeling.losses import loss_sums
from jbert_recipes.modeling.unpadded import PackedRows

_SIMILAR_LENGTH = 0.6
# LUKE's weights for entity inputs, which it is never given here. They are half of the model.
_ENTITY_WEIGHTS = re.compile(r"\.(entity_embeddings|w2e_query|e2w_query|e2e_query)\.")


class TaskNetwork(nn.Module):
    """Wraps a transformers model. A call gives logits, or with `labels` the loss sums."""

    label_smoothing = 0.0  # set from `trainer.label_smoothing_factor`

    def __init__(self, hf_model: Any) -> None:
        super().__init__()
        self.hf_model = hf_model
        self._encoder = fast_encoder(hf_model)
        # ModernBERT is pretrained and published without dropout, and keeps its config's values.
        self.takes_dropout = (
            self._encoder is not None and hf_model.config.model_type != "modernbert"
        )
        for name, weight in hf_model.named_parameters():
            if _ENTITY_WEIGHTS.search(name):
                weight.requires_grad_(False)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the summed cross-entropy of `logits` for `labels`, as `loss_sums` does."""
        return loss_sums(logits, labels, self.label_smoothing)

    def _padded_logits(self, input_ids: Tensor, attention_mask: Tensor, **others: Tensor) -> Tensor:
        """Run the model itself. It computes its padding, so on a CPU shorter rows are run apart."""
        model = self.hf_model
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask, **others}
        if input_ids.device.type != "cpu":
            whole: Tensor = model(**inputs).logits
            return whole
        lengths, order = attention_mask.sum(1).sort(descending=True, stable=True)
        parts, start = [], 0
        while start < len(order):
            width = int(lengths[start])
            rows = order[start : int((lengths >= _SIMILAR_LENGTH * width).sum())]
            logits = model(**{name: grid[rows, :width] for name, grid in inputs.items()}).logits
            if logits.ndim == 3:
                logits = F.pad(logits, (0, 0, 0, input_ids.shape[1] - width))
            parts.append(logits)
            start += len(rows)
        return torch.cat(parts)[order.argsort()]


class SequenceClassifier(TaskNetwork):
    """Gives logits for each window. With labels, inputs have the shape (example, window, token)."""

    @override
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        labels: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if token_type_ids is not None and limits_of(self.hf_model).segment_ids:
            inputs["token_type_ids"] = token_type_ids
        if labels is None:
            return self._logits(inputs, sizes)
        used = true_first(attention_mask[:, :, 0].flatten(), sizes.rows)
        windows = PackedRows(len(labels), input_ids.shape[1], used)
        packed = self._logits({name: windows.pack(grid) for name, grid in inputs.items()}, sizes)
        logits = windows.pad(packed.float()).masked_fill(attention_mask[:, :, :1] == 0, -torch.inf)
        return self.loss(logits.logsumexp(1), labels)[None]

    def _logits(self, inputs: dict[str, Tensor], sizes: Sizes) -> Tensor:
        if self._encoder is None:
            return self._padded_logits(**inputs)
        return self._encoder.sequence_logits(sizes=sizes, **inputs)


class MultiLabelClassifier(SequenceClassifier):
    """Its `labels` are 1 or 0 for each class, and its loss is the binary cross-entropy."""

    @override
    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        # Each label is a choice between two classes, of which "no" has the logit 0.
        return super().loss(F.pad(logits.reshape(-1, 1), (1, 0)), labels.flatten().long())


class TokenClassifier(TaskNetwork):
    """Gives logits for each token."""

    @override
    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes, labels: Tensor | None = None
    ) -> Tensor:
        if self._encoder is not None:
            states, rows = self._encoder.encode(input_ids, attention_mask, sizes)
            logits = rows.pad(self._encoder.token_head(states))
        else:
            logits = self._padded_logits(input_ids, attention_mask)
        return logits if labels is None else self.loss(logits.flatten(0, 1), labels.flatten())[None]
