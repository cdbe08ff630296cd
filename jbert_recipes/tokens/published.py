"""Loading a checkpoint's tokenizer so that it gives the ids that the model was pretrained on.

transformers 5 builds a tokenizer again from its class's defaults, and for several Japanese
checkpoints the result is wrong. Those are loaded from the checkpoint's own files instead.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, normalizers
from tokenizers.processors import TemplateProcessing

from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.garbage import collecting_rarely
from jbert_recipes.hf_internals import tokenizer_from_sentencepiece
from jbert_recipes.text.normalising import full_width
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer, is_generic
from jbert_recipes.tokens.model_files import loading_arguments, model_file, model_json
from jbert_recipes.tokens.vocabulary import ROLES

# A sentence with rare characters, and with some that normalisers treat differently.
_PROBE = "Ａ社のTokyo 支店は𠮷野家で１２個の髙級ﾊﾟﾝを㍿に売った。"
_SENTENCEPIECE_FILES = {"T5Tokenizer": "spiece.model", "MLukeTokenizer": "sentencepiece.bpe.model"}
_FAIRSEQ = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}


@collecting_rarely()
def from_pretrained(model: str, class_name: str = "AutoTokenizer", **options: Any) -> Any:
    """Load a tokenizer with transformers, and turn any failure into a one-line error.

    Args:
        model: A model folder or a Hub id.
        class_name: The class of transformers that loads it.
        **options: More arguments for that class's `from_pretrained`.
    """
    import transformers

    arguments = loading_arguments(model)
    try:
        return getattr(transformers, class_name).from_pretrained(**arguments, **options)
    except Exception as error:  # damaged files raise whatever their parser does
        raise JbertError(f"cannot load a tokenizer from {model}: {first_line(error)}") from error


def load_published_tokenizer(model: str, config: dict[str, Any]) -> Any:
    """Load a transformers tokenizer that gives the ids that `model` was pretrained on.

    `config` is the model's tokenizer_config.json.
    """
    class_name = str(config.get("tokenizer_class")).removesuffix("Fast")
    if class_name in _SENTENCEPIECE_FILES and (
        path := model_file(model, _SENTENCEPIECE_FILES[class_name])
    ):
        return _from_sentencepiece(model, path, config, is_fairseq=class_name == "MLukeTokenizer")
    tokenizer = from_pretrained(model)
    if not tokenizer.is_fast or is_generic(tokenizer):
        return tokenizer
    # For WordPiece, tokenizer_config.json overrides tokenizer.json, as it did in transformers 4.
    is_wordpiece = isinstance(tokenizer.backend_tokenizer.model, models.WordPiece)
    if is_wordpiece or not (path := model_file(model, "tokenizer.json")):
        return tokenizer
    written = Tokenizer.from_file(str(path))
    written.no_padding()
    if written.encode(_PROBE, add_special_tokens=False).ids == tokenizer.encode(
        _PROBE, add_special_tokens=False
    ):
        return tokenizer
    return _to_hf_tokenizer(
        written, {role: getattr(tokenizer, f"{role}_token") for role in ROLES}, model
    )


def _from_sentencepiece(model: str, path: Path, config: dict[str, Any], is_fairseq: bool) -> Any:
    """Load rinna's RoBERTa or Japanese LUKE, with the ids that the sentencepiece library gives."""
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    try:
        proto = ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise JbertError(f"{path} is not a SentencePiece model") from None
    named = config | (model_json(model, "special_tokens_map.json") or {})
    tokens: Mapping[str, str | None] = {
        role: _content(named.get(f"{role}_token")) for role in ROLES
    }
    added = model_json(model, "added_tokens.json") or {}
    if is_fairseq:  # four special tokens take the place of the first three, and <mask> is last
        tokens, piece = _FAIRSEQ, ModelProto.SentencePiece
        *first, last = (piece(piece=name, type=piece.CONTROL) for name in tokens.values())
        pieces = [*first, *proto.pieces[3:], last]
        proto = ModelProto(
            pieces=pieces, trainer_spec=proto.trainer_spec, normalizer_spec=proto.normalizer_spec
        )
        proto.trainer_spec.unk_id = 3
    backend = tokenizer_from_sentencepiece(proto)
    steps: list[Any] = [normalizers.Lowercase()] if config.get("do_lower_case") else []
    steps.append(backend.normalizer)
    if proto.normalizer_spec.precompiled_charsmap:
        steps.append(normalizers.NFC())  # `tokenizers` leaves the two halves of ｶﾞ apart
    backend.normalizer = normalizers.Sequence(steps)
    controls = [piece.piece for piece in proto.pieces if piece.type == piece.CONTROL]
    backend.add_special_tokens([*controls, *sorted(added, key=added.__getitem__)])
    return _to_hf_tokenizer(backend, tokens, model)


def _content(token: Any) -> str | None:
    return token["content"] if isinstance(token, dict) else token  # type: ignore[no-any-return]


def _to_hf_tokenizer(backend: Tokenizer, tokens: Mapping[str, Any], model: str) -> Any:
    """Wrap `backend` so that it puts `cls` and `sep` around a text, unless it adds two tokens."""
    from transformers import PreTrainedTokenizerFast

    if missing := [role for role in ROLES if backend.token_to_id(tokens[role] or "") is None]:
        raise JbertError(f"{model} is not a BERT-like encoder: it has no {missing[0]} token")
    if backend.num_special_tokens_to_add(False) != 2:
        cls, sep = tokens["cls"], tokens["sep"]
        backend.post_processor = TemplateProcessing(
            [cls, "$A", sep],
            [cls, "$A", sep, "$B", sep],
            [(token, backend.token_to_id(token)) for token in (cls, sep)],
        )
    named = {f"{role}_token": token for role, token in tokens.items()}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **named)


def with_full_width(vocabulary: FastTokenizer) -> FastTokenizer:
    """Return `vocabulary` with a first normalising step that does what `full_width` does."""
    kana = [chr(code) for code in range(ord("｡"), ord("ﾟ") + 1)]
    voiced = [pair for c in kana for mark in "ﾞﾟ" if len(full_width(pair := c + mark)) == 1]
    steps = [
        {"type": "Replace", "pattern": {"String": narrow}, "content": full_width(narrow)}
        for narrow in (*voiced, *kana, *map(chr, range(0x20, 0x7F)))
    ]
    settings = vocabulary.settings()
    steps += filter(None, [settings["normalizer"]])
    settings["normalizer"] = {"type": "Sequence", "normalizers": steps}
    return FastTokenizer.from_json(
        json.dumps(settings), vocabulary.named_tokens, vocabulary.handling
    )
