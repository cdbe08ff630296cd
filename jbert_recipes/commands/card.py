"""`jbert card`."""

import os
from pathlib import Path

from jbert_recipes.config.loading import card_config
from jbert_recipes.corpus.dataset_folder import read_header
from jbert_recipes.errors import JbertError
from jbert_recipes.publishing.cards import write_model_card
from jbert_recipes.runs.model_folder import StoredModel
from jbert_recipes.tokens.loading import load_vocabulary


def card(
    folder: str | os.PathLike[str], *, language: str | None = None, license: str | None = None
) -> Path:
    """Write a model folder's card again, keeping what you wrote in it, and return its path."""
    keys, folder = card_config(language, license), Path(folder)
    if not folder.is_dir():
        raise JbertError(f"no such model folder: {folder}")
    if read_header(folder):
        raise JbertError(
            "a dataset's card is written by `jbert dataset`, which takes these options"
        )
    StoredModel.open(folder)
    write_model_card(folder, keys, load_vocabulary(str(folder)).handling)
    return folder / "README.md"
