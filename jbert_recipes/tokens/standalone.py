"""Saving and loading an exported model's tokenizer so that transformers is not needed.

A `WordPieceVocabulary` never needs it. A `FastTokenizer` needs it only to find its special tokens,
so an exported folder records those.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jbert_recipes.errors import JbertError
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.vocabulary import ModelLimits, SpecialIds, Vocabulary

SPECIAL_IDS_KEY = "jbert_special_ids"


def save_standalone(vocabulary: Vocabulary, folder: Path, limits: ModelLimits) -> None:
    """Save `vocabulary` in `folder`, for a model with these `limits`, with its special ids."""
    vocabulary.save(folder, limits)
    if isinstance(vocabulary, FastTokenizer):
        path = folder / "tokenizer_config.json"
        special = TypeAdapter(SpecialIds).dump_python(vocabulary.special, mode="json")
        config = json.loads(path.read_bytes()) | {SPECIAL_IDS_KEY: special}
        path.write_text(json.dumps(config, indent=2) + "\n")


class StandaloneTokenizer(FastTokenizer):
    """A `FastTokenizer` that only encodes, like one that a worker process has been given.

    Args:
        path: Its tokenizer.json.
        config: Its tokenizer_config.json, from `save_standalone`.
        handling: What splits sentences into words first, or None if nothing does.
    """

    def __init__(self, path: Path, config: dict[str, Any], handling: Handling | None) -> None:
        self.handling, self._hf_tokenizer = handling, None
        self.sha256 = hashlib.sha256(settings := path.read_bytes()).hexdigest()
        try:
            self.special = TypeAdapter(SpecialIds).validate_python(config[SPECIAL_IDS_KEY])
        except ValidationError:
            raise JbertError(f"tokenizer_config.json in {path.parent} is damaged") from None
        try:
            self._json = settings.decode()
            self.encode([])
        except Exception:  # tokenizers has no class for its errors
            raise JbertError(f"{path} is damaged") from None
