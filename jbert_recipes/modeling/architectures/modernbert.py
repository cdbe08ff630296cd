"""The fast path of ModernBERT."""

from dataclasses import dataclass
from typing import Any, override

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.dropout import drop
from jbert_recipes.modeling.inputs import Sizes
from jbert_recipes.modeling.unpadded import Attention, Encoder, attend, compute_dtype

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"
# Past this width, a CPU uses the fused attention kernel, which does not store the scores.
_WIDEST_UNFUSED = 512


@dataclass(frozen=True)
class _LayerType:
    """What the global layers share, or the local ones."""

    cos: Tensor  # the rotary embedding of each packed token
    signed_sin: Tensor
    mask: Tensor | None
    block: int = 0  # the number of queries in a block, if attention runs block by block


class ModernBert(Encoder[dict[str, _LayerType]]):
    """Runs ModernBERT without padding."""

    @staticmethod
    @override
    def supports(config: Any) -> bool:
        # Some other kinds of rotary embedding change with the length of the batch.
        return config.sliding_window > 0 and all(
            name in (_GLOBAL, _LOCAL) and config.rope_parameters[name]["rope_type"] == "default"
            for name in config.layer_types
        )

    @override
    def embed(self, input_ids: Tensor, token_type_ids: Tensor, position_ids: Tensor) -> Tensor:
        module = self.base.embeddings
        return drop(module.norm(module.tok_embeddings(input_ids)), module.drop)

    @override
    def positions(self, attention: Attention) -> dict[str, _LayerType]:
        keys, any_weight = attention.keys, self.base.final_norm.weight
        packed = keys.rows.pack(keys.positions.expand(keys.rows.batch, -1))[:, None]
        types = {}
        for name in self.base.rotary_emb.layer_types:
            cos, sin = (
                x.to(compute_dtype(x)) for x in self.base.rotary_emb(any_weight, packed, name)
            )
            half = sin.shape[-1] // 2
            signed_sin = torch.cat([-sin[..., :half], sin[..., half:]], -1)
            reach = self.base.config.sliding_window if name == _LOCAL else keys.rows.width
            types[name] = _LayerType(cos, signed_sin, *_window_mask(attention, reach))
        return types

    @override
    def layer(
        self, number: int, states: Tensor, attention: Attention, positions: dict[str, _LayerType]
    ) -> Tensor:
        layer, config = self.base.layers[number], self.base.config
        module, mlp, shared = layer.attn, layer.mlp, positions[layer.attention_type]
        queries, keys, heads = attention.queries, attention.keys, config.num_attention_heads

        projected = module.Wqkv(layer.attn_norm(states))
        query, key, value = projected.view(len(states), 3, heads, -1).unbind(1)
        query = queries.split_heads(queries.select(_rotate(query, shared)), heads)
        key, value = keys.split_heads(_rotate(key, shared), heads), keys.split_heads(value, heads)
        dropout = module.attention_dropout if module.training else 0.0
        context = queries.merge_heads(_attend_in_window(query, key, value, shared, dropout))
        states = queries.select(states) + module.out_drop(module.Wo(context))

        inputs, gate = mlp.Wi(layer.mlp_norm(states)).chunk(2, -1)
        states = states + mlp.Wo(drop(mlp.act(inputs) * gate, mlp.drop))
        is_last = number == config.num_hidden_layers - 1
        output: Tensor = self.base.final_norm(states) if is_last else states
        return output

    @override
    def masked_lm_head(self, states: Tensor) -> Tensor:
        hidden: Tensor = self.model.head(states)
        return hidden

    @override
    def sequence_logits(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        if self.model.config.classifier_pooling == "cls":
            return self.token_head(self.encode_first(input_ids, attention_mask, sizes)[:, 0])
        states, rows = self.encode(input_ids, attention_mask, sizes)
        mask = attention_mask[:, :, None]
        return self.token_head((rows.pad(states) * mask).sum(1) / mask.sum(1))

    @override
    def token_head(self, states: Tensor) -> Tensor:
        logits: Tensor = self.model.classifier(self.model.drop(self.model.head(states)))
        return logits


def _rotate(heads: Tensor, shared: _LayerType) -> Tensor:
    return torch.addcmul(
        heads * shared.cos, heads.roll(heads.shape[-1] // 2, -1), shared.signed_sin
    )


def _window_mask(attention: Attention, reach: int) -> tuple[Tensor | None, int]:
    """Return the mask that hides keys further away than `reach`, and the size of a block.

    In rows much longer than the window, each block of queries reads only the keys near it, so the
    work grows with the length and not with its square. The size is 0 for no blocks.
    """
    rows, mask = attention.keys.rows, attention.mask
    if rows.width <= reach + 1:
        return mask, 0
    if rows.width < 6 * reach or attention.queries is not attention.keys:
        block, distances = 0, attention.distances()
    else:
        block, device = reach, attention.keys.positions.device
        offsets = torch.arange(-block, 2 * block, device=device)
        distances = offsets[block : 2 * block, None] - offsets
        if mask is None:
            mask = torch.ones(rows.batch, 1, 1, rows.width, dtype=torch.bool, device=device)
        mask = _with_neighbours(_blocks(mask.mT, block), rows.batch).mT
    near = distances.abs() <= reach
    # Padding attends to itself, because attention over no keys is not a number.
    return near if mask is None else (near & mask) | (distances == 0), block


def _attend_in_window(
    query: Tensor, key: Tensor, value: Tensor, shared: _LayerType, dropout: float
) -> Tensor:
    batch, _, width, _ = key.shape
    if not shared.block:
        kernel: Any = attend if width <= _WIDEST_UNFUSED else F.scaled_dot_product_attention
        context: Tensor = kernel(query, key, value, shared.mask, dropout)
        return context
    key, value = (_with_neighbours(_blocks(grid, shared.block), batch) for grid in (key, value))
    context = attend(_blocks(query, shared.block), key, value, shared.mask, dropout)
    return torch.unflatten(context, 0, (batch, -1)).transpose(1, 2).flatten(2, 3)[:, :, :width]


def _blocks(grid: Tensor, size: int) -> Tensor:
    """Cut (batch, head, position, n) into (batch * block, head, size, n), padded with zeros."""
    padded = F.pad(grid, (0, 0, 0, -grid.shape[2] % size))
    return torch.unflatten(padded, 2, (-1, size)).transpose(1, 2).flatten(0, 1)


def _with_neighbours(blocks: Tensor, batch: int) -> Tensor:
    """Join each block with the ones before and after it. Past a row's ends, those are zeros."""
    padded = F.pad(blocks.unflatten(0, (batch, -1)), (0, 0, 0, 0, 0, 0, 1, 1))
    return torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], 3).flatten(0, 1)
