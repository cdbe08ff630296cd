"""A transformers masked LM's loss, with the heads computed only at the scored positions."""

from abc import ABC, abstractmethod
from typing import Any, override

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
TOPIC = Objective("topic_", "topic_label", has_accuracy=False)


class MaskedLM(nn.Module, ABC):
    """Trains the transformers model that it wraps. A call gives MLM's and NSP's loss sums."""

    def __init__(self, hf_model: Any) -> None:
        super().__init__()
        self.hf_model: Any = hf_model
        self.candidates: SampledSoftmax | None = None  # for training on the fast path

    @abstractmethod
    def logits(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes
    ) -> Tensor:
        """Return a row of logits for each labelled position, in order, for single segments.

        Args:
            input_ids: Token ids, as (batch, position).
            attention_mask: 0 at padding.
            labels: `IGNORE` at the positions that are not scored.
            sizes: The batch's counts.
        """

    def predict_ids(self, labels: Tensor, **batch: Any) -> Tensor:
        """Return the `batch`'s likeliest id wherever `labels` has one, and -1 elsewhere."""
        likeliest = self.logits(labels=labels, **batch).argmax(1)
        return torch.full_like(labels, -1).masked_scatter(labels != IGNORE, likeliest)


def wrap_masked_lm(hf_model: Any) -> MaskedLM:
    """Wrap `hf_model` for training and scoring, on the fast path if it has one."""
    return UnpaddedMaskedLM(hf_model) if fast_encoder(hf_model) else GenericMaskedLM(hf_model)


class UnpaddedMaskedLM(MaskedLM):
    """A masked LM on the fast path. Its last layer runs only at masked positions and [CLS]."""

    def __init__(self, hf_model: Any) -> None:
        super().__init__(hf_model)
        encoder = fast_encoder(hf_model)
        assert encoder is not None
        self._encoder = encoder

    @override
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        labels: Tensor,
        next_sentence_label: Tensor,
        sizes: Sizes,
        topic: Tensor | None = None,
        topic_label: Tensor | None = None,
    ) -> Tensor:
        hf_model = self.hf_model
        states, hidden, targets = self._encode(
            input_ids, attention_mask, token_type_ids, labels, sizes
        )
        score = self.candidates.loss_sums if self.candidates and self.training else output_loss_sums
        mlm = score(hidden, self._encoder.output_layer(), targets)
        if (head := getattr(getattr(hf_model, "cls", None), "seq_relationship", None)) is None:
            summary, nsp = states[:, 0], torch.zeros_like(mlm)
        else:
            summary = hf_model.base_model.pooler(states)
            nsp = loss_sums(head(summary), next_sentence_label)
        return torch.stack([mlm, nsp, *_topic_loss_sums(summary, topic, topic_label)])

    @override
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
        """Return the last hidden states, the output layer's inputs, and their labels."""
        masked_positions = true_first(labels != IGNORE, sizes.labels_in_a_row)
        # Position 0, [CLS], goes first: the pooler reads it for NSP.
        packed, packing = self._encoder.encode(
            input_ids, attention_mask, sizes, token_type_ids, F.pad(masked_positions, (1, 0))
        )
        states = packing.pad(packed)
        targets = labels.gather(1, masked_positions).flatten()
        rows = true_first(targets != IGNORE, rounded_up(sizes.labels))
        hidden = states[:, 1:].flatten(0, 1).index_select(0, rows)
        return states, self._encoder.masked_lm_head(hidden), targets[rows]


class GenericMaskedLM(MaskedLM):
    """Any other masked LM. It runs transformers' code, with the head only at masked positions."""

    @override
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        labels: Tensor,
        sizes: Sizes,
        topic: Tensor | None = None,
        topic_label: Tensor | None = None,
        **_: Any,
    ) -> Tensor:
        logits, first = self._run(input_ids, attention_mask, labels, sizes)
        mlm = loss_sums(logits, _at_labels(labels, labels, sizes))
        return torch.stack(
            [mlm, torch.zeros_like(mlm), *_topic_loss_sums(first, topic, topic_label)]
        )

    @override
    def logits(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes
    ) -> Tensor:
        return self._run(input_ids, attention_mask, labels, sizes)[0]

    def _run(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, sizes: Sizes
    ) -> tuple[Tensor, Tensor]:
        """Return the logits at the labels, and the last hidden state of each row's first token."""
        first: list[Tensor] = []

        def keep_masked(module: nn.Module, inputs: Any, output: Any) -> None:
            first.append(output.last_hidden_state[:, 0])
            output.last_hidden_state = _at_labels(output.last_hidden_state, labels, sizes)[None]

        with self.hf_model.base_model.register_forward_hook(keep_masked):
            output = self.hf_model(input_ids=input_ids, attention_mask=attention_mask)
        return output.logits[0], first[0]


def _topic_loss_sums(summary: Tensor, topic: Tensor | None, label: Tensor | None) -> list[Tensor]:
    """Return a row of loss sums for the topic objective, if the batch has topics.

    `summary` is what a classifier reads of each row. Its first numbers are the prediction, so the
    checkpoint needs no further head.
    """
    if topic is None or label is None:
        return []
    is_scored = label != IGNORE
    predicted = summary[:, : topic.shape[1]].float()
    errors = 1 - F.cosine_similarity(predicted, topic)
    return [torch.stack([(errors * is_scored).sum(), errors.new_zeros(()), is_scored.sum()])]


def _at_labels(grid: Tensor, labels: Tensor, sizes: Sizes) -> Tensor:
    return grid.flatten(0, 1).index_select(0, true_first(labels.flatten() != IGNORE, sizes.labels))
