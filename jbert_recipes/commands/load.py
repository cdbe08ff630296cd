"""A fine-tuned model for use in a program or a notebook."""

import os
from typing import TYPE_CHECKING

from jbert_recipes.commands.arguments import (
    Model,
    Precision,
)
from jbert_recipes.commands.declaring import command
from jbert_recipes.commands.masking_arguments import Mask, Patterns, Recall, Validation

if TYPE_CHECKING:
    from jbert_recipes.inference.predictor import Predictor

type LoadedModel = Predictor


@command
def load(
    model: Model,
    *,
    mask: Mask = False,
    patterns: Patterns = (),
    recall: Recall | None = None,
    validation: Validation | None = None,
    precision: Precision = "auto",
) -> LoadedModel:
    """Load a fine-tuned or exported model for prediction.

    Returns:
        A `Predictor`. Call it with a text, a list of texts or a `Path`, to get what
        `jbert predict` gives. Threads may share it, and it can be pickled.
    """
    from jbert_recipes.inference.masking import MaskOptions

    return MaskOptions(mask, patterns, recall, validation).load(os.fspath(model), precision)
