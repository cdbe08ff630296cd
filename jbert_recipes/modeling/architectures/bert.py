"""The fast path of BERT, RoBERTa and LUKE. Given no entities, LUKE is a RoBERTa."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.dropout import drop, rate_of
from jbert_recipes.modeling.inputs import Sizes
from jbert_recipes.modeling.loading import first_position
from jbert_recipes.modeling.unpadded import Attention, Encoder, attend, compute_dtype


class Bert(Encoder[None]):
    @staticmethod
    def supports(config: Any) -> bool:
        return not getattr(config, "is_decoder", False)

    def embed(self, input_ids: Tensor, token_type_ids: Tensor, position_ids: Tensor) -> Tensor:
        embedded: Tensor = self.base.embeddings(
            input_ids=input_ids,
            token_type_ids=token_type_ids,
            position_ids=position_ids + first_position(self.base),
        )
        return embedded

    def positions(self, attention: Attention) -> None:
        """The embeddings already hold the positions."""

    def layer(self, number: int, states: Tensor, attention: Attention, positions: None) -> Tensor:
        layer = self.base.encoder.layer[number]
        module, residual = layer.attention.self, attention.queries.select(states)
        linears = (module.query, module.key, module.value)
        heads = project(linears, module.num_attention_heads, residual, states, attention)
        context = attend(*heads, attention.mask, rate_of(module.dropout))
        return finish_layer(layer, attention.queries.merge_heads(context), residual)

    def masked_lm_head(self, states: Tensor) -> Tensor:
        if (head := getattr(self.model, "lm_head", None)) is None:
            hidden: Tensor = self.model.cls.predictions.transform(states)
        else:
            hidden = head.layer_norm(F.gelu(head.dense(states)))
        return hidden

    def sequence_logits(self, input_ids: Tensor, attention_mask: Tensor, sizes: Sizes) -> Tensor:
        states = self.encode_first(input_ids, attention_mask, sizes)
        if self.base.pooler is not None:  # RoBERTa's pooler is a part of its classifier
            states = self.model.dropout(self.base.pooler(states))
        logits: Tensor = self.model.classifier(states)
        return logits


def project(
    linears: tuple[Any, Any, Any], heads: int, queries: Tensor, states: Tensor, attention: Attention
) -> tuple[Tensor, Tensor, Tensor]:
    """Apply the query, key and value layers to packed states, and split the results into heads."""
    query, key, value = linears
    # Autocast would otherwise convert the same states once for each projection.
    low = states.to(compute_dtype(states))
    return (
        attention.queries.split_heads(query(low if queries is states else queries), heads),
        attention.keys.split_heads(key(low), heads),
        attention.keys.split_heads(value(low), heads),
    )


def finish_layer(layer: Any, context: Tensor, residual: Tensor) -> Tensor:
    """Run what follows attention in a layer of BERT or DeBERTa."""
    attended = _add_and_normalise(layer.attention.output, context, residual)
    return _add_and_normalise(layer.output, layer.intermediate(attended), attended)


def _add_and_normalise(block: Any, inputs: Tensor, residual: Tensor) -> Tensor:
    output: Tensor = block.LayerNorm(drop(block.dense(inputs), block.dropout) + residual)
    return output
