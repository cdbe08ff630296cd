"""A stock masked LM's loss and gradients, with the heads computed only where they are scored."""

from abc import ABC, abstractmethod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import BertForMaskedLM, BertForPreTraining

from jbert_recipes.pretraining.output_layer import output_tally
from jbert_recipes.training.encoder import ROW_MULTIPLE, encode
from jbert_recipes.training.objectives import Objective, tally
from jbert_recipes.training.order import IGNORE

OBJECTIVES = MLM, NSP = (Objective("mlm_", "labels"), Objective("nsp_", "next_sentence_label"))


class Lean(nn.Module, ABC):
    """Trains the stock model that it wraps. A call with a batch gives MLM's and NSP's tallies."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock: Any = stock

    @abstractmethod
    def logits(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> Tensor:
        """For single segments: a row for each labelled position, in order."""

    def guess(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> Tensor:
        """The likeliest id wherever there is a label, and -1 elsewhere."""
        likeliest = self.logits(input_ids, attention_mask, labels).argmax(1)
        return torch.full_like(labels, -1).masked_scatter(labels != IGNORE, likeliest)


def lean(stock: Any) -> Lean:
    is_bert = isinstance(stock, BertForPreTraining | BertForMaskedLM)
    return LeanBert(stock) if is_bert else LeanOther(stock)


class LeanBert(Lean):
    """The last layer too runs only at masked positions and [CLS], and no dense layer on padding."""

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        labels: Tensor,
        next_sentence_label: Tensor,
    ) -> Tensor:
        states, hidden, targets = self._encode(input_ids, attention_mask, token_type_ids, labels)
        mlm = output_tally(hidden, self.stock.cls.predictions.decoder, targets)
        if (pooler := self.stock.bert.pooler) is None:
            return torch.stack([mlm, torch.zeros_like(mlm)])
        nsp = self.stock.cls.seq_relationship(pooler(states))
        return torch.stack([mlm, tally(nsp, next_sentence_label)])

    def logits(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> Tensor:
        segments = torch.zeros_like(input_ids)
        _, hidden, targets = self._encode(input_ids, attention_mask, segments, labels)
        logits: Tensor = self.stock.cls.predictions.decoder(hidden[targets != IGNORE])
        return logits

    def _encode(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The last states, and the output layer's inputs with their labels."""
        masked = labels != IGNORE
        most = int(masked.sum(1).max())
        at = masked.byte().argsort(dim=1, descending=True, stable=True)[:, :most]
        # Position 0, [CLS], goes first: the pooler reads it for NSP.
        states = encode(
            self.stock.bert, input_ids, attention_mask, token_type_ids, F.pad(at, (1, 0))
        )
        targets = labels.gather(1, at).flatten()
        scored = targets != IGNORE
        count = scored.sum()
        rows = scored.byte().argsort(descending=True, stable=True)[: count + -count % ROW_MULTIPLE]
        transform = self.stock.cls.predictions.transform
        return states, transform(states[:, 1:].flatten(0, 1).index_select(0, rows)), targets[rows]


class LeanOther(Lean):
    """Any other masked LM. Its own head runs, on the masked positions' states alone."""

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, **_: Any
    ) -> Tensor:
        mlm = tally(self.logits(input_ids, attention_mask, labels), labels[labels != IGNORE])
        return torch.stack([mlm, torch.zeros_like(mlm)])

    def logits(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> Tensor:
        def keep_masked(module: nn.Module, inputs: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[labels != IGNORE][None]

        with self.stock.base_model.register_forward_hook(keep_masked):
            output = self.stock(input_ids=input_ids, attention_mask=attention_mask)
        logits: Tensor = output.logits[0]
        return logits
