"""The fast path of BERT, RoBERTa and LUKE. Given no entities, LUKE is a RoBERTa."""

from typing import Any, override

import torch.nn.functional as F
from torch import Tensor

from jbert_recipes.modeling.dropout import drop, dropout_probability
from jbert_recipes.modeling.inputs import Sizes
from jbert_recipes.modeling.loading import first_position
from jbert_recipes.modeling.unpadded import Attention, Encoder, attend, compute_dtype


class Bert(Encoder[None]):
    """Runs BERT, RoBERTa or LUKE without padding."""

    @staticmethod
    @override
    def supports(config: Any) -> bool:
        return not getattr(config, "is_decoder", False)

    @override
    def embed(self, input_ids: Tensor, token_type_ids: Tensor, position_ids: Tensor) -> Tensor:
        embedded: Tensor = self.base.embeddings(
            input_ids=input_ids,
            token_type_ids=token_type_ids,
            position_ids=position_ids + first_position(self.base),
        )
        return embedded

    @override
    def positions(self, attention: Attention) -> None:
        """The embeddings already hold the positions."""

    @override
    def layer(self, number: int, states: Tensor, attention: Attention, positions: None) -> Tensor:
        layer = self.base.encoder.layer[number]
        module, residual = layer.attention.self, attention.queries.select(states)
        linears = (module.query, module.key, module.value)
        heads = project(linears, module.num_attention_heads, residual, states, attention)
        context = attend(*heads, attention.mask, dropout_probability(module.dropout))
        return finish_layer(layer, attention.queries.merge_heads(context), residual)

    @override
    def masked_lm_head(self, states: Tensor) -> Tensor:
        if (head := getattr(self.model, "lm_head", None)) is None:
            hidden: Tensor = self.model.cls.predictions.transform(states)
        else:
            hidden = head.layer_norm(F.gelu(head.dense(states)))
        return hidden

    @override
    def sequence_logits(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        sizes: Sizes,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        states = self.encode_first(input_ids, attention_mask, sizes, token_type_ids)
        if self.base.pooler is not None:  # RoBERTa's pooler is a part of its classifier
            states = self.model.dropout(self.base.pooler(states))
        logits: Tensor = self.model.classifier(states)
        return logits


def project(
    linears: tuple[Any, Any, Any], heads: int, queries: Tensor, states: Tensor, attention: Attention
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the queries, keys and values of a layer, split into heads.

    Args:
        linears: The query, key and value layers.
        heads: How many heads there are.
        queries: The packed states of the tokens that attend.
        states: The packed states of all tokens.
        attention: Which tokens attend to which.
    """
    query, key, value = linears
    # Autocast would otherwise convert the same states once for each projection.
    converted = states.to(compute_dtype(states))
    return (
        attention.queries.split_heads(query(converted if queries is states else queries), heads),
        attention.keys.split_heads(key(converted), heads),
        attention.keys.split_heads(value(converted), heads),
    )


def finish_layer(layer: Any, context: Tensor, residual: Tensor) -> Tensor:
    """Run what follows attention in a layer of BERT or DeBERTa.

    Args:
        layer: transformers' module.
        context: The packed output of attention.
        residual: The layer's input for the same tokens.
    """
    attended = _add_and_normalise(layer.attention.output, context, residual)
    return _add_and_normalise(layer.output, layer.intermediate(attended), attended)


def _add_and_normalise(block: Any, inputs: Tensor, residual: Tensor) -> Tensor:
    output: Tensor = block.LayerNorm(drop(block.dense(inputs), block.dropout) + residual)
    return output
