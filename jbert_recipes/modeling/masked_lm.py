"""A stock masked LM's loss and gradients, with the heads computed only where they are scored."""

from abc import ABC, abstractmethod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from jbert_recipes.modeling.architectures import fast_encoder
from jbert_recipes.modeling.fused_cross_entropy import output_loss_sums
from jbert_recipes.modeling.inputs import Sizes, true_first
from jbert_recipes.modeling.losses import Objective, loss_sums
from jbert_recipes.modeling.sampled_softmax import SampledSoftmax
from jbert_recipes.modeling.unpadded import rounded_up
from jbert_recipes.storage.arrays import IGNORE

OBJECTIVES = MLM, NSP = (Objective("mlm_", "labels"), Objective("nsp_", "next_sentence_label"))


class MaskedLM(nn.Module, ABC):
    """Trains the stock model that it wraps. A call with a batch gives MLM's and NSP's tallies."""

    def __init__(self, hf_model: Any) -> None:
        super().__init__()
        self.hf_model: Any = hf_model
        self.candidates: SampledSoftmax | None = None  # for training on the fast path

    @abstractmethod
    def logits(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes
    ) -> Tensor:
        """For single segments: a row for each labelled position, in order."""

    def guess(self, labels: Tensor, **batch: Any) -> Tensor:
        """The likeliest id wherever there is a label, and -1 elsewhere."""
        likeliest = self.logits(labels=labels, **batch).argmax(1)
        return torch.full_like(labels, -1).masked_scatter(labels != IGNORE, likeliest)


def wrap_masked_lm(hf_model: Any) -> MaskedLM:
    return UnpaddedMaskedLM(hf_model) if fast_encoder(hf_model) else GenericMaskedLM(hf_model)


class UnpaddedMaskedLM(MaskedLM):
    """A model that has a fast path. The last layer too runs only at masked positions and [CLS]."""

    def __init__(self, hf_model: Any) -> None:
        super().__init__(hf_model)
        encoder = fast_encoder(hf_model)
        assert encoder is not None
        self._encoder = encoder

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        labels: Tensor,
        next_sentence_label: Tensor,
        sizes: Sizes,
    ) -> Tensor:
        hf_model = self.hf_model
        states, hidden, targets = self._encode(
            input_ids, attention_mask, token_type_ids, labels, sizes
        )
        score = self.candidates.loss_sums if self.candidates and self.training else output_loss_sums
        mlm = score(hidden, self._encoder.output_layer(), targets)
        if (head := getattr(getattr(hf_model, "cls", None), "seq_relationship", None)) is None:
            return torch.stack([mlm, torch.zeros_like(mlm)])
        nsp = head(hf_model.base_model.pooler(states))
        return torch.stack([mlm, loss_sums(nsp, next_sentence_label)])

    def logits(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes
    ) -> Tensor:
        segments = torch.zeros_like(input_ids)
        _, hidden, _ = self._encode(input_ids, attention_mask, segments, labels, sizes)
        return self._encoder.output_layer()(hidden[: sizes.labels])

    def _encode(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        labels: Tensor,
        sizes: Sizes,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The last states, and the output layer's inputs with their labels."""
        at = true_first(labels != IGNORE, sizes.labels_in_a_row)
        # Position 0, [CLS], goes first: the pooler reads it for NSP.
        packed, layout = self._encoder.encode(
            input_ids, attention_mask, sizes, token_type_ids, F.pad(at, (1, 0))
        )
        states = layout.pad(packed)
        targets = labels.gather(1, at).flatten()
        rows = true_first(targets != IGNORE, rounded_up(sizes.labels))
        hidden = states[:, 1:].flatten(0, 1).index_select(0, rows)
        return states, self._encoder.masked_lm_head(hidden), targets[rows]


class GenericMaskedLM(MaskedLM):
    """Any other masked LM. Its own head runs, on the masked positions' states alone."""

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes, **_: Any
    ) -> Tensor:
        logits = self.logits(input_ids, attention_mask, labels, sizes)
        mlm = loss_sums(logits, _at_labels(labels, labels, sizes))
        return torch.stack([mlm, torch.zeros_like(mlm)])

    def logits(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes
    ) -> Tensor:
        def keep_masked(module: nn.Module, inputs: Any, output: Any) -> None:
            output.last_hidden_state = _at_labels(output.last_hidden_state, labels, sizes)[None]

        with self.hf_model.base_model.register_forward_hook(keep_masked):
            output = self.hf_model(input_ids=input_ids, attention_mask=attention_mask)
        logits: Tensor = output.logits[0]
        return logits


def _at_labels(grid: Tensor, labels: Tensor, sizes: Sizes) -> Tensor:
    return grid.flatten(0, 1).index_select(0, true_first(labels.flatten() != IGNORE, sizes.labels))
