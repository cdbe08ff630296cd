"""The fast path of DeBERTa V2 and V3, which share the model type `deberta-v2`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, override

import torch
import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.hf_internals import activation, deberta_buckets
from jbert_recipes.modeling.architectures.bert import finish_layer, project
from jbert_recipes.modeling.dropout import drop, dropout_probability
from jbert_recipes.modeling.inputs import Sizes
from jbert_recipes.modeling.unpadded import (
    Attention,
    Encoder,
    OutputLayer,
    as_bias,
    attend,
    compute_dtype,
    rounded_up,
)

_WIDE = 192  # from this width, a CPU is quicker with one row at a time


@dataclass(frozen=True)
class _Relative:
    embeddings: Tensor  # only those of the distances that fit in the batch's width
    index: Tensor  # the embedding of each pair, as (batch or 1, 1, query, key)


class Deberta(Encoder[_Relative]):
    """Runs DeBERTa V2 or V3 without padding."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        # transformers works the buckets out at every call, with copies that wait for a GPU.
        encoder, longest = self.base.encoder, model.config.max_position_embeddings
        buckets = deberta_buckets(torch.arange(-longest, longest), encoder)
        if encoder.conv is not None:  # looked up now, because an import cannot be compiled
            self._activation = activation(encoder.conv.conv_act)
        self._buckets: list[int] = buckets[longest:].tolist()  # of the distances from 0 up
        encoder.register_buffer("distance_buckets", buckets.to(model.device), persistent=False)

    @staticmethod
    @override
    def supports(config: Any) -> bool:
        return bool(config.relative_attention) and {"c2p", "p2c"} <= set(config.pos_att_type or ())

    @override
    def embed(self, input_ids: Tensor, token_type_ids: Tensor, position_ids: Tensor) -> Tensor:
        embedded: Tensor = self.base.embeddings(input_ids, token_type_ids, position_ids)
        return embedded

    @override
    def positions(self, attention: Attention) -> _Relative:
        encoder = self.base.encoder
        table = encoder.get_rel_embedding()
        middle = len(table) // 2
        reach = min(middle, rounded_up(2 * self._buckets[attention.keys.rows.width - 1] + 1) // 2)
        buckets = encoder.distance_buckets[attention.distances() + len(self._buckets)]
        index = (buckets + reach).clamp(0, 2 * reach - 1)
        return _Relative(table[middle - reach : middle + reach], index)

    @override
    def layer(
        self, number: int, states: Tensor, attention: Attention, positions: _Relative
    ) -> Tensor:
        layer = self.base.encoder.layer[number]
        module, residual = layer.attention.self, attention.queries.select(states)
        linears = (module.query_proj, module.key_proj, module.value_proj)
        query, key, value = project(
            linears, module.num_attention_heads, residual, states, attention
        )
        scale = (3 * query.shape[-1]) ** -0.5  # a score is the sum of three products
        tables = _position_tables(module, positions.embeddings, scale)
        attend_to = partial(_attend, tables, scale, dropout_probability(module.dropout))
        is_wide = query.is_cpu and key.shape[2] >= _WIDE and not torch.compiler.is_compiling()
        if is_wide and attention.mask is not None:
            context = _row_by_row(attend_to, query, key, value, positions.index, attention)
        else:
            context = attend_to(query, key, value, positions.index, attention.mask)
        output = finish_layer(layer, attention.queries.merge_heads(context), residual)
        if number == 0 and self.base.encoder.conv is not None:
            return self._add_convolution(states, output, attention)
        return output

    @override
    def masked_lm_head(self, states: Tensor) -> Tensor:
        is_legacy, model = self.model.legacy, self.model
        head = model.cls.predictions.transform if is_legacy else model.lm_predictions.lm_head
        hidden: Tensor = head.LayerNorm(head.transform_act_fn(head.dense(states)))
        return hidden

    @override
    def output_layer(self) -> OutputLayer:
        if self.model.legacy:
            return super().output_layer()
        # With this head, `get_output_embeddings` returns the dense layer instead.
        words = self.model.get_input_embeddings()
        return OutputLayer(words.weight, self.model.lm_predictions.lm_head.bias)

    @override
    def sequence_logits(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        pooled = self.model.pooler(
            self.encode_first(input_ids, attention_mask, sizes, token_type_ids)
        )
        return self.token_head(pooled)

    def _add_convolution(self, embedded: Tensor, output: Tensor, attention: Attention) -> Tensor:
        """Add a convolution over the embeddings to the first layer's output."""
        block, rows = self.base.encoder.conv, attention.keys.rows
        grid = rows.pad(embedded).mT
        if attention.mask is not None:  # the packed tokens include a few of the padding
            grid = grid * attention.mask[:, 0]
        convolved = attention.queries.select(rows.pack(block.conv(grid).mT))
        result: Tensor = block.LayerNorm(output + self._activation(drop(convolved, block.dropout)))
        return result


def _position_tables(module: Any, embeddings: Tensor, scale: float) -> list[Tensor]:
    """Return the distances' keys and queries, each as (head, head size, distance)."""
    embeddings = drop(embeddings, module.pos_dropout)
    embeddings = embeddings.to(compute_dtype(embeddings))
    if module.share_att_key:
        linears = (module.key_proj, module.query_proj)
    else:
        linears = (module.pos_key_proj, module.pos_query_proj)
    shape = (len(embeddings), module.num_attention_heads, -1)
    return [(linear(embeddings) * scale).view(shape).permute(1, 2, 0) for linear in linears]


def _attend(
    tables: list[Tensor],
    scale: float,
    dropout: float,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    index: Tensor,
    mask: Tensor | None,
) -> Tensor:
    """Attend with the content-to-position and the position-to-content scores added."""

    def scores(content: Tensor, table: Tensor, index: Tensor) -> Tensor:
        batch, heads, count, _ = content.shape
        # With the heads first, the whole batch shares one table, which is then not copied.
        all_scores: Tensor = content.transpose(0, 1).flatten(1, 2) @ table
        chosen = index.transpose(0, 1).expand(heads, batch, -1, -1)
        return all_scores.view(heads, batch, count, -1).gather(3, chosen).transpose(0, 1)

    bias = scores(query, tables[0], index) + scores(key, tables[1], index.mT).mT
    if mask is not None:
        bias += as_bias(mask, bias.dtype)
    return attend(query, key, value, bias, dropout, scale)


def _row_by_row(
    attend_to: Callable[..., Tensor],
    query: Tensor,
    key: Tensor,
    value: Tensor,
    index: Tensor,
    attention: Attention,
) -> Tensor:
    """Attend within each row at its real length, so that attention computes no padding either."""
    assert attention.mask is not None
    lengths, width, contexts = attention.mask.flatten(1).sum(1).tolist(), query.shape[2], []
    rows = (tensor.split(1) for tensor in (query, key, value, index.expand(len(query), -1, -1, -1)))
    for length, queries, keys, values, pairs in zip(lengths, *rows, strict=True):
        count = length if attention.queries.selection is None else width
        queries, pairs = queries[:, :, :count], pairs[:, :, :count, :length]
        context = attend_to(queries, keys[:, :, :length], values[:, :, :length], pairs, None)
        contexts.append(F.pad(context, (0, 0, 0, width - count)))
    return torch.cat(contexts)
