"""The fast path: a transformers encoder, computed only where its output is needed.

Dense layers skip padding, and the last layer runs only at the positions that are scored. The
weights stay in transformers' modules, so nothing is converted. This file has what all
architectures share, and `architectures/` has their layers and heads.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from jbert_recipes.modeling.dropout import drop_with_probability
from jbert_recipes.modeling.inputs import Sizes, true_first

# Matrix kernels are compiled and cached by shape, so row counts keep to multiples of this.
ROW_MULTIPLE = 32


@dataclass(frozen=True)
class PackedRows:
    """Where packed token states, a flat list, sit in the padded grid that attention needs."""

    batch: int
    width: int
    slots: Tensor | None  # each packed token's index in the flat grid; None if all are in use

    @classmethod
    def covering(cls, used: Tensor, count: int) -> PackedRows:
        """Pack the `used` slots, at most `count`, and enough others to round that up."""
        count = rounded_up(count)
        slots = true_first(used.flatten(), count) if count < used.numel() else None
        return cls(used.shape[0], used.shape[1], slots)

    def pack(self, grid: Tensor) -> Tensor:
        """Turn a (batch, position, ...) `grid` into packed (token, ...) rows."""
        flat = grid.flatten(0, 1)
        return flat if self.slots is None else flat.index_select(0, self.slots)

    def pad(self, rows: Tensor) -> Tensor:
        """Turn packed `rows` back into a grid, with zeros in the unused slots."""
        if self.slots is not None:
            grid = rows.new_zeros(self.batch * self.width, *rows.shape[1:])
            rows = grid.index_copy_(0, self.slots, rows)
        return rows.view(self.batch, self.width, *rows.shape[1:])


@dataclass(frozen=True)
class Tokens:
    """The tokens of a batch that a layer reads or computes: all of them, or a selection."""

    rows: PackedRows
    positions: Tensor  # in their sequences, as (batch, rows.width), or (1, rows.width) for all
    selection: Tensor | None = None  # their indices among all of the packed tokens

    def select(self, states: Tensor) -> Tensor:
        """Take these tokens from the packed `states` of all tokens."""
        return states if self.selection is None else states.index_select(0, self.selection)

    def split_heads(self, packed: Tensor, heads: int) -> Tensor:
        """Split `packed` (token, hidden) into padded (batch, `heads`, position, head size)."""
        return self.rows.pad(packed.view(len(packed), heads, -1)).transpose(1, 2)

    def merge_heads(self, grid: Tensor) -> Tensor:
        """Undo `split_heads` on a `grid`."""
        return self.rows.pack(grid.transpose(1, 2).flatten(2))


@dataclass(frozen=True)
class Attention:
    """Which tokens attend to which. Layers that have the same queries share one."""

    queries: Tokens
    keys: Tokens
    mask: Tensor | None  # (batch, 1, 1, key), False at padding; None if there is no padding

    def distances(self) -> Tensor:
        """Return each query's position minus each key's, as (batch or 1, 1, query, key)."""
        return self.queries.positions[:, None, :, None] - self.keys.positions[:, None, None, :]


@dataclass(frozen=True)
class OutputLayer:
    """A masked LM's last linear layer, which not every architecture keeps in one module."""

    weight: Tensor
    bias: Tensor

    def __call__(self, hidden: Tensor) -> Tensor:
        return F.linear(hidden, self.weight, self.bias)


class Encoder[Positions](ABC):
    """Runs a transformers model without its padding. There is a subclass for each architecture.

    `Positions` is whatever the architecture works out once from positions, for all its layers.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.base = model, model.base_model

    @staticmethod
    @abstractmethod
    def supports(config: Any) -> bool:
        """Return whether this class gives transformers' results for a model with this `config`."""

    def encode(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        token_type_ids: Tensor | None = None,
        at: Tensor | None = None,
    ) -> tuple[Tensor, PackedRows]:
        """Return the packed last hidden states, and the packing that pads them again.

        Args:
            input_ids: Token ids, as (batch, position).
            attention_mask: 0 at padding.
            sizes: The batch's counts.
            token_type_ids: Each token's segment. By default all are 0.
            at: The only positions whose states are wanted, as (batch, count). By default all are.
        """
        mask = attention_mask.bool()
        rows = PackedRows.covering(mask, sizes.tokens)
        tokens = Tokens(rows, torch.arange(rows.width, device=mask.device)[None])
        attention = Attention(tokens, tokens, mask[:, None, None, :] if sizes.padded else None)
        segments = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        inputs = (input_ids, segments, tokens.positions.expand_as(input_ids))
        states = self.embed(*(rows.pack(grid)[None] for grid in inputs))[0]
        positions, last = self.positions(attention), self.base.config.num_hidden_layers - 1
        layer: Any = self.layer
        if self.model.training and getattr(self.model, "recomputes_layers", False):
            layer = partial(checkpoint, self.layer, use_reentrant=False)
        for number in range(last):
            states = layer(number, states, attention, positions)
        if at is not None:
            selection = rows.pad(torch.arange(len(states), device=at.device)).gather(1, at)
            queries = Tokens(PackedRows(at.shape[0], at.shape[1], None), at, selection.flatten())
            attention = Attention(queries, tokens, attention.mask)
            positions = self.positions(attention)
        return layer(last, states, attention, positions), attention.queries.rows

    def encode_first(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """Return the last hidden state of each row's first token, as (batch, 1, hidden).

        Args:
            input_ids: Token ids, as (batch, position).
            attention_mask: 0 at padding.
            sizes: The batch's counts.
            token_type_ids: Each token's segment. By default all are 0.
        """
        first = torch.zeros_like(input_ids[:, :1])
        states, rows = self.encode(input_ids, attention_mask, sizes, token_type_ids, first)
        return rows.pad(states)

    @abstractmethod
    def embed(self, input_ids: Tensor, token_type_ids: Tensor, position_ids: Tensor) -> Tensor:
        """Embed the packed tokens, which come as one sequence.

        Args:
            input_ids: Their ids, as (1, token).
            token_type_ids: Their segments.
            position_ids: Their positions in their rows, from 0.
        """

    @abstractmethod
    def positions(self, attention: Attention) -> Positions:
        """Work out what the layers need to know about the positions in this `attention`."""

    @abstractmethod
    def layer(
        self, number: int, states: Tensor, attention: Attention, positions: Positions
    ) -> Tensor:
        """Run one layer, and return its packed output for the queries.

        Args:
            number: The layer's index.
            states: The packed states of all tokens.
            attention: Which tokens attend to which.
            positions: What the method `positions` returned for that.
        """

    @abstractmethod
    def masked_lm_head(self, states: Tensor) -> Tensor:
        """Apply a masked LM's head to last hidden `states`, up to its output layer."""

    def output_layer(self) -> OutputLayer:
        """Return a masked LM's output layer."""
        linear = self.model.get_output_embeddings()
        weight, bias = linear.weight, linear.bias
        return OutputLayer(weight, weight.new_zeros(len(weight)) if bias is None else bias)

    @abstractmethod
    def sequence_logits(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """Return a sequence classifier's logits.

        Args:
            input_ids: Token ids, as (batch, position).
            attention_mask: 0 at padding.
            sizes: The batch's counts.
            token_type_ids: Each token's segment. By default all are 0.
        """

    def token_head(self, states: Tensor) -> Tensor:
        """Return a token classifier's logits for these last hidden `states`."""
        logits: Tensor = self.model.classifier(self.model.dropout(states))
        return logits


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: float,
    scale: float | None = None,
) -> Tensor:
    """Compute what `scaled_dot_product_attention` does, in the quickest way for the device.

    Args:
        query: As (batch, head, query, head size).
        key: As (batch, head, key, head size).
        value: Shaped like the keys.
        mask: False where a query may not attend, or a number to add to each score.
        dropout: The probability of dropping an attention weight.
        scale: Multiplies the scores. By default it is 1 / sqrt(head size).
    """
    if query.device.type != "cpu" or not query.requires_grad:
        return F.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scale)
    # On a CPU the fused kernel's backward pass is slower than plain matrix products.
    scores = (query * (scale or query.shape[-1] ** -0.5)) @ key.mT
    if mask is not None:
        scores += as_bias(mask, scores.dtype) if mask.dtype == torch.bool else mask
    return drop_with_probability(scores.softmax(-1), dropout) @ value


def as_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn a boolean attention `mask` into one of this `dtype` that is added to the scores."""
    return torch.where(mask, 0.0, -torch.inf).to(dtype)


def rounded_up(count: int) -> int:
    """Round `count` up to a multiple of `ROW_MULTIPLE`."""
    return count + -count % ROW_MULTIPLE


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """Return the type in which this `tensor` is multiplied, by autocast if that is on."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype
