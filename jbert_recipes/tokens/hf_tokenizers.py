"""Vocabularies that wrap a checkpoint's Hugging Face tokenizer, with its settings."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any, override

from tokenizers import Tokenizer, models

from jbert_recipes.errors import JbertError
from jbert_recipes.hf_internals import tokenizer_arguments
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.normalising import nfkc, source_spans
from jbert_recipes.tokens.saving import SUBWORDS_FILE, custom_code_config, write_config
from jbert_recipes.tokens.vocabulary import (
    ROLES,
    ModelLimits,
    PairLayout,
    SpecialIds,
    Token,
    Vocabulary,
)


def is_generic(hf_tokenizer: Any) -> bool:
    """Return whether `hf_tokenizer` is of the generic class, and not of a model's subclass."""
    from transformers import TokenizersBackend

    return type(hf_tokenizer) is TokenizersBackend


def _pair_layout(hf_tokenizer: Any) -> PairLayout | None:
    one, pair = hf_tokenizer("1")["input_ids"], hf_tokenizer("1", "1", return_token_type_ids=True)
    ids, types, size = pair["input_ids"], pair["token_type_ids"], len(one) - 1
    if ids[:size] != one[:-1] or ids[-size:] != one[1:] or len(types) != len(ids):
        return None
    return PairLayout(tuple(ids[size:-size]), (*types[size:-size], *types[-2:]))


def _special_ids(hf_tokenizer: Any, model: str, has_handling: bool = False) -> SpecialIds:
    ids = {role: getattr(hf_tokenizer, f"{role}_token_id") for role in ROLES}
    # Some tokenizers have a [CLS] and a [SEP], but put other tokens around a text.
    if len(around := hf_tokenizer("")["input_ids"]) == 2:
        ids["cls"], ids["sep"] = around
    if missing := [role for role, token_id in ids.items() if token_id is None]:
        raise JbertError(f"{model} is not a BERT-like encoder: it has no {missing[0]} token")
    added = (
        token_id for token_id, token in hf_tokenizer.added_tokens_decoder.items() if token.special
    )
    # With a handling, the tokenizer that is saved is `JbertTokenizer`, which joins as BERT does.
    pair = PairLayout.of_bert(ids["sep"]) if has_handling else _pair_layout(hf_tokenizer)
    others = tuple({*hf_tokenizer.all_special_ids, *added})
    return SpecialIds(**ids, size=len(hf_tokenizer), others=others, pair=pair)


class FastTokenizer(Vocabulary):
    """Wraps a tokenizer that is backed by the `tokenizers` library.

    Worker processes get it as JSON, so they never import transformers.

    Args:
        hf_tokenizer: The transformers tokenizer.
        model: The model's name, for error messages.
        handling: What splits sentences into words first, or None if nothing does.
    """

    def __init__(self, hf_tokenizer: Any, model: str, handling: Handling | None = None) -> None:
        self.handling, self._hf_tokenizer = handling, hf_tokenizer
        self._json = hf_tokenizer.backend_tokenizer.to_str()
        self.sha256 = hashlib.sha256(self._json.encode()).hexdigest()
        self.special = _special_ids(hf_tokenizer, model, handling is not None)

    @classmethod
    def from_json(
        cls, settings: str, named_tokens: dict[str, str], handling: Handling | None
    ) -> FastTokenizer:
        """Build a vocabulary from the text of a `tokenizer.json`.

        Args:
            settings: That text.
            named_tokens: The special tokens, such as `{"pad_token": "[PAD]"}`.
            handling: What splits sentences into words first, or None if nothing does.
        """
        from transformers import PreTrainedTokenizerFast

        hf_tokenizer = PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_str(settings), **named_tokens
        )
        return cls(hf_tokenizer, "the tokenizer", handling)

    @override
    def with_handling(self, handling: Handling | None) -> Vocabulary:
        return (
            FastTokenizer(self._hf_tokenizer, "", handling) if handling != self.handling else self
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hf_tokenizer": None}

    def get_vocab(self) -> dict[str, int]:
        """Return the id of each token."""
        return dict(self._hf_tokenizer.get_vocab())

    def settings(self) -> dict[str, Any]:
        """Return the parsed `tokenizer.json`, as a new dict that the caller may change."""
        return dict(json.loads(self._json))

    @property
    def named_tokens(self) -> dict[str, str]:
        """The special tokens, by their names in transformers, such as `pad_token`."""
        name = _backend(self._json).id_to_token
        return {f"{role}_token": str(name(getattr(self.special, role))) for role in ROLES}

    @override
    def encode(self, units: list[str]) -> list[list[int]]:
        encodings = _backend(self._json).encode_batch_fast(units, add_special_tokens=False)
        reserved = self.special.all_ids - {self.special.unk}
        return [
            ids if reserved.isdisjoint(ids := row.ids) else [t.id for t in self.locate([unit])[0]]
            for unit, row in zip(units, encodings, strict=True)
        ]

    @override
    def locate(self, units: list[str]) -> list[list[Token]]:
        encodings = _backend(self._json).encode_batch(units, add_special_tokens=False)
        reserved = self.special.all_ids - {self.special.unk}
        return [self._tokens(*pair, reserved) for pair in zip(units, encodings, strict=True)]

    def _tokens(self, unit: str, encoding: Any, reserved: set[int]) -> list[Token]:
        tokens = []
        for token_id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token_id not in reserved:
                tokens.append(Token(token_id, start, end))
                continue
            # SentencePiece matches a literal special token as a piece. Encode it by character.
            for index in range(start, end):
                pieces = _backend(self._json).model.tokenize(unit[index])
                tokens += [Token(piece.id, index, index + 1) for piece in pieces]
        return tokens

    def has_same_scheme(self, other: FastTokenizer) -> bool:
        """Return whether `other` has the same type of model and the same pre-tokenizer."""
        ours, theirs = (
            (s["model"]["type"], s["pre_tokenizer"]) for s in (self.settings(), other.settings())
        )
        return bool(ours == theirs)

    def encode_pieces_of(self, other: FastTokenizer) -> list[list[int]]:
        """Return this tokenizer's ids for each token of `other`, which has the same scheme."""
        ours, theirs = _backend(self._json), _backend(other._json)
        split = []
        for token_id in range(other.special.size):
            piece = theirs.id_to_token(token_id) or ""
            same = ours.token_to_id(piece)
            split.append([t.id for t in ours.model.tokenize(piece)] if same is None else [same])
        return split

    @override
    def word_pieces(self) -> list[str] | None:
        backend = _backend(self._json)
        if not isinstance(backend.model, models.WordPiece):
            return None
        return [backend.id_to_token(n) or f"[missing{n}]" for n in range(self.special.size)]

    @override
    def save(self, folder: Path, limits: ModelLimits) -> None:
        if self.handling is None:
            _save_pretrained(self._hf_tokenizer, folder, limits)
        else:
            config = custom_code_config(folder, self.handling) | self.named_tokens
            write_config(folder, config, limits)
            _backend(self._json).save(str(folder / SUBWORDS_FILE), pretty=False)


@lru_cache(maxsize=8)  # a service may take turns with several models
def _backend(settings: str) -> Tokenizer:
    backend = Tokenizer.from_str(settings)
    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = True
    return backend


class SlowTokenizer(Vocabulary):
    """Wraps a transformers tokenizer that is written in Python, as Tohoku's character models use.

    Args:
        hf_tokenizer: The transformers tokenizer, which takes raw sentences.
        model: The model's name, for error messages.
    """

    handling = None

    def __init__(self, hf_tokenizer: Any, model: str) -> None:
        self._hf_tokenizer = hf_tokenizer
        self.special = _special_ids(hf_tokenizer, model)
        options = {k: v for k, v in tokenizer_arguments(hf_tokenizer).items() if "_file" not in k}
        options.pop("name_or_path", None)
        settings = repr((options, sorted(hf_tokenizer.get_vocab().items())))
        self.sha256 = hashlib.sha256(settings.encode()).hexdigest()

    @override
    def with_handling(self, handling: Handling | None) -> Vocabulary:
        if handling:
            raise JbertError("this model's tokenizer finds words itself; leave text.analyser auto")
        return self

    @override
    def encode(self, units: list[str]) -> list[list[int]]:
        if not units:
            return []
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self._hf_tokenizer(units, **options)["input_ids"])

    @override
    def locate(self, units: list[str]) -> list[list[Token]]:
        return list(map(self._align, units, self.encode(units), strict=True))

    def _align(self, unit: str, ids: list[int]) -> list[Token]:
        """Find each token in the text, one after another, since the tokenizer gives no offsets."""
        text, spans = _fold_case(unit), source_spans(unit, _fold_case)
        tokens, position = [], 0
        for token_id, piece in zip(ids, self._hf_tokenizer.convert_ids_to_tokens(ids), strict=True):
            piece = _fold_case(piece.removeprefix("##").replace("▁", ""))
            found = text.find(piece, position)
            # An unknown piece counts as one character. The search for the next corrects that.
            start, position = (
                (found, found + len(piece)) if found >= 0 else (position, position + 1)
            )
            last = len(spans) - 1
            tokens.append(
                Token(
                    token_id, spans[min(start, last)][0], spans[min(max(position - 1, 0), last)][1]
                )
            )
        return tokens

    @override
    def word_pieces(self) -> list[str] | None:
        if getattr(self._hf_tokenizer, "subword_tokenizer_type", None) != "wordpiece":
            return None
        return list(self._hf_tokenizer.convert_ids_to_tokens(list(range(self.special.size))))

    @override
    def save(self, folder: Path, limits: ModelLimits) -> None:
        _save_pretrained(self._hf_tokenizer, folder, limits)


def _fold_case(text: str) -> str:
    return nfkc(text).casefold()


def _save_pretrained(hf_tokenizer: Any, folder: Path, limits: ModelLimits) -> None:
    # Several classes give no token types unless they are told to.
    tokenizer_arguments(hf_tokenizer)["model_input_names"] = limits.input_names
    hf_tokenizer.model_input_names = limits.input_names
    hf_tokenizer.model_max_length = limits.max_length
    hf_tokenizer.save_pretrained(folder)
