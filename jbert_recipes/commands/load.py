"""A fine-tuned model for use in a program or a notebook."""

import os
from typing import TYPE_CHECKING

from jbert_recipes.logs import quiet_transformers
from jbert_recipes.tokens.model_files import check_model

if TYPE_CHECKING:
    from jbert_recipes.inference.predictor import Predictor


def load(model: str | os.PathLike[str], *, precision: str = "auto") -> Predictor:
    """A function from a text, a list of texts or a `Path` to what `jbert predict` gives for it."""
    check_model(model := os.fspath(model))
    with quiet_transformers():
        from jbert_recipes.inference.predictor import Predictor

        return Predictor(model, precision)
