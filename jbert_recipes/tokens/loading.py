"""A model's vocabulary, with the text handling that the model was trained on."""

from pathlib import Path
from typing import Any

from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.garbage import collecting_rarely
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.mecab import DICTIONARY_FILES
from jbert_recipes.tokens import known
from jbert_recipes.tokens.foreign import FastTokenizer, SlowTokenizer
from jbert_recipes.tokens.model_files import check_model, model_file, model_json, stock_arguments
from jbert_recipes.tokens.saving import HANDLING_KEY, SUBWORDS_FILE
from jbert_recipes.tokens.subwords import (
    NAMED_TOKENS,
    SPECIAL_TOKENS,
    STOCK_CONFIG,
    STOCK_DICTIONARIES,
    Subwords,
)
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.tokens.wordpiece import entries_of


def load_vocabulary(model: str) -> Vocabulary:
    """The vocabulary of a model folder or Hub id. No code of the model's is ever run."""
    check_model(model)
    config = model_json(model, "tokenizer_config.json")
    entries = _entries(model)
    if config and HANDLING_KEY in config:
        return _with_recorded_handling(model, config, entries)
    if entries and known.is_kyoto(entries) and "word_tokenizer_type" not in (config or {}):
        return Subwords(entries, known.KYOTO)
    if config is None and Path(model).is_dir():
        raise JbertError(f"{model} has no tokenizer_config.json to say how it segments text")

    config = config or {}
    options: dict[str, Any] = {}
    if known.expects_jumanpp(model):
        stock = _stock_tokenizer(model, fast=True)
        return FastTokenizer(stock, model, Handling("none", "jumanpp", None))
    if "auto_map" in config:
        raise JbertError(f"{model}'s tokenizer is code of its own, which jbert does not run")
    mecab = config.get("mecab_kwargs") or {}
    if "mecab_dic" not in mecab and known.expects_ipadic(model):
        options["mecab_kwargs"] = mecab = mecab | {"mecab_dic": "ipadic"}
    if entries and (handling := _stock_handling(model, config, mecab)):
        return Subwords(entries, handling)
    stock = _stock_tokenizer(model, **options)
    return FastTokenizer(stock, model) if stock.is_fast else SlowTokenizer(stock, model)


def _entries(model: str) -> list[str] | None:
    if (path := model_file(model, "vocab.txt")) is None:
        return None
    try:
        entries = entries_of(path.read_text("utf-8"))
    except UnicodeError:
        raise JbertError(f"{path} is not UTF-8") from None
    return entries if set(SPECIAL_TOKENS) <= set(entries) else None


def _with_recorded_handling(
    model: str, config: dict[str, Any], entries: list[str] | None
) -> Vocabulary:
    path = model_file(model, "vocab.txt" if entries else SUBWORDS_FILE)
    if path is None:
        raise JbertError(f"{model} has neither a whole vocab.txt nor {SUBWORDS_FILE}")
    handling = Handling(**config[HANDLING_KEY])
    if handling.has_files:
        parts = DICTIONARY_FILES if handling.analyser == "mecab" else [""]
        for part in parts:  # which downloads them
            model_file(model, f"{handling.dictionary}/{part}".rstrip("/"))
    handling = handling.within(path.parent)
    if entries:
        return Subwords(entries, handling)
    return FastTokenizer.of(path.read_text("utf-8"), {k: config[k] for k in NAMED_TOKENS}, handling)


def _stock_handling(model: str, config: dict[str, Any], mecab: dict[str, Any]) -> Handling | None:
    """The handling of a `BertJapaneseTokenizer` whose ids the quicker path can give."""
    added = {token["content"] for token in config.get("added_tokens_decoder", {}).values()}
    dictionaries = {theirs: ours for ours, theirs in STOCK_DICTIONARIES.items()}
    dictionary = dictionaries.get(mecab.get("mecab_dic", "unidic_lite"))
    if (
        dictionary
        and set(mecab) <= {"mecab_dic", "normalize_text"}
        and "word_tokenizer_type" in config
        and all(config.get(key) in (value, None) for key, value in STOCK_CONFIG.items())
        and added <= set(SPECIAL_TOKENS)
        and not model_file(model, "added_tokens.json")
    ):
        normalise = "nfkc" if mecab.get("normalize_text", True) else "none"
        return Handling(normalise, "mecab", dictionary)
    return None


@collecting_rarely()
def _stock_tokenizer(model: str, fast: bool = False, **options: Any) -> Any:
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    kind: Any = PreTrainedTokenizerFast if fast else AutoTokenizer
    arguments = stock_arguments(model)
    try:
        return kind.from_pretrained(**arguments, **options)
    except Exception as error:  # damaged files raise whatever their parser does
        raise JbertError(f"cannot load a tokenizer from {model}: {first_line(error)}") from error
