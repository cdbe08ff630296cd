"""A vocabulary with its text handling, whether learnt here or taken from a model."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers.models import WordPiece

from jbert_recipes.errors import JbertError

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_ROLES = ("pad", "unk", "cls", "sep", "mask")

# The default text handling, in the terms of stock `BertJapaneseTokenizer`.
_HANDLING = {
    "tokenizer_class": "BertJapaneseTokenizer",
    "do_lower_case": False,
    "do_word_tokenize": True,
    "do_subword_tokenize": True,
    "word_tokenizer_type": "mecab",
    "subword_tokenizer_type": "wordpiece",
    "mecab_kwargs": {"mecab_dic": "unidic_lite"},
    **{f"{role}_token": token for role, token in zip(_ROLES, SPECIAL_TOKENS, strict=True)},
}


@dataclass(frozen=True)
class SpecialIds:
    pad: int
    unk: int
    cls: int
    sep: int
    mask: int
    size: int

    @cached_property
    def ordinary(self) -> NDArray[np.int64]:
        """Every other id."""
        return np.setdiff1d(
            np.arange(self.size), [self.pad, self.unk, self.cls, self.sep, self.mask]
        )


class Vocabulary(ABC):
    """Turns units of text into ids. A unit is a MeCab word if `takes_words`, or else a sentence."""

    takes_words: bool
    special: SpecialIds
    sha256: str

    @abstractmethod
    def encode(self, units: list[str]) -> list[list[int]]:
        """Ids without special tokens. A literal `[MASK]` is ordinary text."""

    @abstractmethod
    def save(self, folder: Path, max_length: int) -> None:
        """Write the files from which stock `AutoTokenizer` gives the same ids."""


class Subwords(Vocabulary):
    """The default text handling: NFKC, MeCab with unidic-lite, and greedy longest match."""

    takes_words = True

    def __init__(self, entries: list[str]) -> None:
        self._text = "".join(f"{entry}\n" for entry in entries)
        self.sha256 = hashlib.sha256(self._text.encode()).hexdigest()
        pad, unk, cls, sep, mask = map(entries.index, SPECIAL_TOKENS)
        self.special = SpecialIds(pad, unk, cls, sep, mask, len(entries))

    def encode(self, units: list[str]) -> list[list[int]]:
        tokenize = _word_piece(self._text).tokenize
        return [[token.id for token in tokenize(word)] for word in units]

    def save(self, folder: Path, max_length: int) -> None:
        config = _HANDLING | {
            "model_max_length": max_length,
            # Without this the stock class gives sentence pairs no segment ids.
            "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
        }
        (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")
        (folder / "vocab.txt").write_bytes(self._text.encode())


@lru_cache(maxsize=1)
def _word_piece(text: str) -> Any:
    ids = {entry: number for number, entry in enumerate(_entries(text))}
    return WordPiece(ids, unk_token="[UNK]", max_input_chars_per_word=100)


def _entries(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


class ForeignTokenizer(Vocabulary):
    """A model's own tokenizer, with its own settings."""

    takes_words = False

    def __init__(self, model: str) -> None:
        self._model = str(Path(model).absolute()) if Path(model).is_dir() else model
        tokenizer = _load_stock_tokenizer(model)
        ids = [getattr(tokenizer, f"{role}_token_id") for role in _ROLES]
        if None in ids:
            role = _ROLES[ids.index(None)]
            raise JbertError(f"{model} is not a BERT-like encoder: it has no {role} token")
        pad, unk, cls, sep, mask = ids
        self.special = SpecialIds(pad, unk, cls, sep, mask, len(tokenizer))
        if tokenizer.is_fast:
            settings = tokenizer.backend_tokenizer.to_str()
        else:
            options = {k: v for k, v in tokenizer.init_kwargs.items() if "_file" not in k}
            options.pop("name_or_path", None)
            settings = repr((options, sorted(tokenizer.get_vocab().items())))
        self.sha256 = hashlib.sha256(settings.encode()).hexdigest()

    def encode(self, units: list[str]) -> list[list[int]]:
        if not units:
            return []
        encoded = _stock_tokenizer(self._model, self.sha256)(
            units, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return list(encoded["input_ids"])

    def save(self, folder: Path, max_length: int) -> None:
        _load_stock_tokenizer(self._model, model_max_length=max_length).save_pretrained(folder)


def _load_stock_tokenizer(model: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(model, trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise JbertError(f"cannot load a tokenizer from {model}: {reason}") from error


@lru_cache(maxsize=1)
def _stock_tokenizer(model: str, sha256: str) -> Any:
    """Loaded once in each worker, and again if the folder has changed."""
    return _load_stock_tokenizer(model)


def load_vocabulary(model: str) -> Vocabulary:
    """The vocabulary of a model folder or Hub id."""
    folder = Path(model)
    if not folder.is_dir():
        # A Hub id is `name` or `owner/name`; `runs/typo` is only told from one by its parent.
        if (
            folder.is_absolute()
            or folder.exists()
            or (len(folder.parts) > 1 and folder.parent.exists())
        ):
            raise JbertError(f"no such model folder: {model}")
        if len(folder.parts) != 2 or model.startswith("."):
            raise JbertError(f"no such model folder: {model} (a Hub id has the form owner/name)")
        return ForeignTokenizer(model)

    config_path = folder / "tokenizer_config.json"
    if not config_path.exists():
        raise JbertError(f"{model} has no tokenizer_config.json to say how it segments text")
    try:
        config = json.loads(config_path.read_text("utf-8"))
    except ValueError as error:
        raise JbertError(f"{config_path} is not JSON: {error}") from None
    added = {token["content"] for token in config.get("added_tokens_decoder", {}).values()}
    is_default = (
        all(key in config for key in ("tokenizer_class", "word_tokenizer_type"))
        and all(config.get(key) in (value, None) for key, value in _HANDLING.items())
        and added <= set(SPECIAL_TOKENS)
        and "auto_map" not in config
        and not (folder / "added_tokens.json").exists()
    )
    if is_default:
        entries = _entries((folder / "vocab.txt").read_text("utf-8"))
        if set(SPECIAL_TOKENS) <= set(entries):
            return Subwords(entries)
    return ForeignTokenizer(model)
