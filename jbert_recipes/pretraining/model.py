"""`BertForPreTraining`'s loss and gradients, with the heads computed only where they are scored."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import BertForPreTraining

from jbert_recipes.training.encoder import ROW_MULTIPLE, compute_dtype, encode
from jbert_recipes.training.objectives import Objective, tally
from jbert_recipes.training.order import IGNORE

OBJECTIVES = (Objective("mlm_", "labels"), Objective("nsp_", "next_sentence_label"))


class LeanBert(nn.Module):
    """Trains the stock model that it wraps, and takes the same batch."""

    def __init__(self, stock: BertForPreTraining) -> None:
        super().__init__()
        self.stock: Any = stock

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        labels: Tensor,
        next_sentence_label: Tensor,
    ) -> Tensor:
        """The tallies of MLM and of NSP."""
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
        head = self.stock.cls.predictions
        hidden = head.transform(states[:, 1:].flatten(0, 1).index_select(0, rows))
        mlm_loss, mlm_right = _OutputLayerLoss.apply(
            hidden.to(compute_dtype(hidden)), head.decoder.weight, head.decoder.bias, targets[rows]
        )

        nsp = self.stock.cls.seq_relationship(self.stock.bert.pooler(states))
        return torch.stack(
            [torch.stack([mlm_loss, mlm_right, count]), tally(nsp, next_sentence_label)]
        )


class _OutputLayerLoss(torch.autograd.Function):
    """The output layer and its summed cross-entropy, in one buffer.

    The logits become the probabilities and then their own gradient, where autograd would hold five
    tensors of that size, most of them in fp32.
    """

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        scored = (targets != IGNORE)[:, None]
        targets = targets.clamp(min=0)[:, None]
        with torch.autocast(hidden.device.type, enabled=False):
            weight = weight.to(hidden.dtype)
            buffer = F.linear(hidden, weight, bias.to(hidden.dtype))
            torch.softmax(buffer, 1, out=buffer)
            chance = buffer.gather(1, targets)
            right = (scored & (chance == buffer.amax(1, keepdim=True))).sum()
            loss = -(chance.float().clamp(min=torch.finfo().tiny).log() * scored).sum()
            buffer[torch.arange(len(buffer), device=buffer.device), targets[:, 0]] -= 1
        ctx.save_for_backward(hidden, weight, buffer, scored)
        ctx.mark_non_differentiable(right)
        return loss, right

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        hidden, weight, error, scored = ctx.saved_tensors
        share = scored * upstream[0]
        # A column of ones makes the bias's gradient part of the weight's product.
        inputs = (F.pad(hidden, (0, ROW_MULTIPLE), value=1.0) * share).to(hidden.dtype)
        both = error.T @ inputs
        width = hidden.shape[1]
        return (error @ weight) * share, both[:, :width].float(), both[:, width].float(), None
