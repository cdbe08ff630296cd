"""Position embeddings that were trained with another numbering than transformers uses."""

from typing import Any

import torch.nn.functional as F


def renumber_positions(model: Any) -> None:
    """Convert a RoBERTa `model` whose position ids began at 0, such as rinna's, in place.

    transformers starts the ids after the padding id, so the embeddings move up by as many rows.
    The model, and whatever is saved from it, is then right without `position_ids`. Its config
    records the move, so that it happens only once.
    """
    if getattr(model.config, "positions_renumbered", False):
        return
    table, shift = model.base_model.embeddings.position_embeddings, model.config.pad_token_id + 1
    table.weight.data = F.pad(table.weight.data[:-shift], (0, 0, shift, 0))
    model.config.positions_renumbered = True
