"""Initial weights under which attention starts out looking at the neighbouring tokens.

A random BERT spends over a thousand steps near the unigram loss, until its attention learns this.
These are ordinary weights, so the model remains a plain transformers BERT.
"""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import BertModel

from jbert_recipes.config.pretraining import HEAD_SIZE

RESERVED = 32  # hidden dimensions that start with the position in them, and nothing else
_FASTEST, _SLOWEST = 2.0, 0.02  # radians for each position
_POSITION_SCALE = 2.0  # of a position's dimensions against a word's
_OFFSETS = (-1, 1, -2, 2)


@torch.no_grad()
def attend_to_neighbours(bert: BertModel) -> None:
    """Set `bert`'s position embeddings, which are then frozen, and its queries and keys."""
    hidden, embeddings = bert.config.hidden_size, bert.embeddings
    frequencies = torch.logspace(math.log10(_FASTEST), math.log10(_SLOWEST), RESERVED // 2)
    table = embeddings.position_embeddings.weight
    angles = torch.arange(len(table))[:, None] * frequencies
    words = embeddings.word_embeddings.weight
    amplitude = _POSITION_SCALE * math.sqrt(2) * words[:, RESERVED:].std()
    table.zero_()
    table[:, :RESERVED] = amplitude * torch.cat([angles.cos(), angles.sin()], 1)
    # Training would move only the first 128 rows, and leave the rest behind for phase 2.
    table.requires_grad_(False)
    words[:, :RESERVED] = 0
    embeddings.token_type_embeddings.weight[:, :RESERVED] = 0

    # With this gain, the logit is the sum of cos(frequency * distance from the head's offset).
    pair_after_norm = (
        2 * _POSITION_SCALE**2 * hidden / (hidden + RESERVED * (_POSITION_SCALE**2 - 1))
    )
    gain = math.sqrt(math.sqrt(HEAD_SIZE) / pair_after_norm)
    layer: Any
    for layer in bert.encoder.layer:
        attention = layer.attention.self
        # Half of the last layer's heads start out looking everywhere, so that [CLS] can sum up.
        heads = attention.num_attention_heads // (2 if layer is bert.encoder.layer[-1] else 1)
        for head in range(heads):
            rows = slice(head * HEAD_SIZE, head * HEAD_SIZE + RESERVED)
            offset = _OFFSETS[head % len(_OFFSETS)]
            for weight, turn in ((attention.query.weight, offset), (attention.key.weight, 0)):
                weight[rows] = 0
                weight[rows, :RESERVED] = gain * _rotation(frequencies * turn)
        layer.attention.output.dense.weight[:RESERVED] = 0
        layer.output.dense.weight[:RESERVED] = 0


def _rotation(angles: Tensor) -> Tensor:
    cos, sin = angles.cos().diag(), angles.sin().diag()
    return torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
