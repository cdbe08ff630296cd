"""Loading a model's vocabulary, with the text handling that the model was trained on."""

import re
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import Any

from jbert_recipes.errors import JbertError, require
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.mecab import DICTIONARY_FILES
from jbert_recipes.tokens import checkpoint_quirks
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer, SlowTokenizer
from jbert_recipes.tokens.model_files import check_model, model_file, model_json
from jbert_recipes.tokens.published import (
    from_pretrained,
    load_published_tokenizer,
    with_full_width,
)
from jbert_recipes.tokens.saving import HANDLING_KEY, SUBWORDS_FILE
from jbert_recipes.tokens.standalone import SPECIAL_IDS_KEY, StandaloneTokenizer
from jbert_recipes.tokens.vocab_txt import (
    BERT_JAPANESE_CONFIG,
    BERT_JAPANESE_DICTIONARIES,
    NAMED_TOKENS,
    SPECIAL_TOKENS,
    WordPieceVocabulary,
)
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.tokens.wordpiece import parse_vocab

TEXT_KEYS = ("analyser", "dictionary", "user_dictionary")

_JUMANPP = Handling("none", "jumanpp", None)
_MECAB_PATH = re.compile(
    r"""(?:^|\s)(-[udr]|--(?:userdic|dicdir|rcfile))[\s=]*("[^"]*"|'[^']*'|\S+)"""
)


def load_vocabulary(model: str, overridden: Collection[str] = ()) -> Vocabulary:
    """Load the vocabulary of a model, without running any code that comes with the model.

    If its files do not show how to split text into words, the error names the key to set.

    Args:
        model: A model folder or a Hub id.
        overridden: Which of `TEXT_KEYS` the user has set. The caller must apply their values.
    """
    check_model(model)
    config = model_json(model, "tokenizer_config.json")
    tokens = _read_vocab_txt(model)
    if config and HANDLING_KEY in config:
        return _load_with_recorded_handling(model, config, tokens)
    if config and SPECIAL_IDS_KEY in config and (path := model_file(model, "tokenizer.json")):
        return StandaloneTokenizer(path, config, None)
    if (
        tokens
        and checkpoint_quirks.is_kyoto(tokens)
        and "word_tokenizer_type" not in (config or {})
    ):
        return WordPieceVocabulary(tokens, checkpoint_quirks.KYOTO)
    if config is None and Path(model).is_dir():
        raise JbertError(f"{model} has no tokenizer_config.json to say how it segments text")

    config = config or {}
    if checkpoint_quirks.asks_for_jumanpp(model):
        return FastTokenizer(from_pretrained(model, "PreTrainedTokenizerFast"), model, _JUMANPP)
    if "auto_map" in config:
        return _load_without_remote_code(model)
    if "word_tokenizer_type" in config:
        return _load_bert_japanese(model, config, tokens, overridden)
    is_ours = checkpoint_quirks.was_saved_by_jbert(model)
    tokenizer = from_pretrained(model) if is_ours else load_published_tokenizer(model, config)
    if not tokenizer.is_fast:
        return SlowTokenizer(tokenizer, model)
    vocabulary = FastTokenizer(tokenizer, model)
    return vocabulary if is_ours else _with_pretraining_steps(model, vocabulary, overridden)


def _load_without_remote_code(model: str) -> Vocabulary:
    """Load Kyoto's `with-auto-jumanpp` models, whose code only runs Juman++, and refuse others."""
    if model_file(model, "tokenizer.json"):
        tokenizer = from_pretrained(model, "PreTrainedTokenizerFast")
        if checkpoint_quirks.has_jumanpp_words(tokenizer.get_vocab()):
            return FastTokenizer(tokenizer, model, _JUMANPP)
    raise JbertError(f"{model}'s tokenizer needs custom code, which jbert does not run")


def _with_pretraining_steps(
    model: str, vocabulary: FastTokenizer, overridden: Collection[str]
) -> Vocabulary:
    """Add the steps that, as the pieces show, came before the tokenizer in pretraining."""
    pieces = vocabulary.get_vocab()
    if checkpoint_quirks.was_full_width(pieces):
        vocabulary = with_full_width(vocabulary)
    if not checkpoint_quirks.was_segmented(pieces):
        return vocabulary
    if checkpoint_quirks.has_jumanpp_words(pieces):
        return vocabulary.with_handling(_JUMANPP)
    if "analyser" not in overridden:
        raise JbertError(
            f"{model} was pretrained on text split into words, and its files do not say by which "
            "analyser; see its card, and --set text.analyser=mecab, jumanpp, kytea or spaces"
        )
    return vocabulary


def _load_bert_japanese(
    model: str, config: dict[str, Any], tokens: list[str] | None, overridden: Collection[str]
) -> Vocabulary:
    """Load a `BertJapaneseTokenizer`. For MeCab with WordPiece, faster code gives the same ids."""
    analyser, mecab = config["word_tokenizer_type"], config.get("mecab_kwargs") or {}
    is_ours, options = checkpoint_quirks.was_saved_by_jbert(model), {}
    if analyser == "mecab" and "mecab_dic" not in mecab and not is_ours:
        mecab = mecab | {"mecab_dic": checkpoint_quirks.default_dictionary(config, tokens or ())}
        if mecab["mecab_dic"] == "ipadic":
            require("ipadic", "ipadic")
            options["mecab_kwargs"] = mecab
    paths = {
        flag.lstrip("-")[0]: path.strip("\"'")
        for flag, path in _MECAB_PATH.findall(mecab.get("mecab_option") or "")
    }
    sudachi = config.get("sudachi_kwargs") or {}
    has_paths = paths or sudachi.get("sudachi_config_path") or sudachi.get("sudachi_resource_dir")
    if tokens and _is_plain_wordpiece(model, config):
        if analyser == "mecab" and (paths or not mecab.get("mecab_option")):
            is_wide = not is_ours and checkpoint_quirks.was_full_width(tokens)
            return WordPieceVocabulary(
                tokens, _mecab_handling(model, mecab, paths, is_wide, overridden)
            )
        if has_paths and "analyser" in overridden:
            return WordPieceVocabulary(tokens)
    if has_paths and not is_ours:
        raise JbertError(
            f"{model}'s tokenizer_config.json names {analyser} files by their paths, which a saved "
            "model cannot keep; remove the paths, or for Sudachi split the text into words "
            "yourself and --set text.analyser=spaces"
        )
    if analyser == "sudachi":
        package = f"sudachidict_{sudachi.get('sudachi_dict_type', 'core')}"
        for module in ("sudachipy", package):
            require(module, f"sudachipy {package}")
    # By name, since `AutoTokenizer` picks another class for some model types.
    return SlowTokenizer(from_pretrained(model, "BertJapaneseTokenizer", **options), model)


def _is_plain_wordpiece(model: str, config: dict[str, Any]) -> bool:
    """Return whether the analyser's words go straight to WordPiece, with BERT's special tokens."""
    added = {token["content"] for token in config.get("added_tokens_decoder", {}).values()}
    usual = {
        key: value for key, value in BERT_JAPANESE_CONFIG.items() if key != "word_tokenizer_type"
    }
    return (
        all(config.get(key) in (value, None) for key, value in usual.items())
        and added <= set(SPECIAL_TOKENS)
        and not model_file(model, "added_tokens.json")
    )


def _mecab_handling(
    model: str,
    mecab: dict[str, Any],
    paths: dict[str, str],
    is_wide: bool,
    overridden: Collection[str],
) -> Handling:
    """Return the handling for these `mecab_kwargs`. `paths` has MeCab's options `d` and `u`."""
    names = {theirs: ours for ours, theirs in BERT_JAPANESE_DICTIONARIES.items()}
    dictionary = paths.get("d") or names.get(mecab.get("mecab_dic", "unidic_lite"))
    is_missing = not dictionary or ("d" in paths and not Path(dictionary).is_dir())
    if is_missing and not {"analyser", "dictionary"} & set(overridden):
        raise JbertError(
            f"{model} needs a MeCab dictionary that is not here ({dictionary or 'it names none'}); "
            "--set text.dictionary=FOLDER"
        )
    user = None
    if "u" in paths:
        name = PureWindowsPath(paths["u"]).name  # this splits at both kinds of slash
        user = model_file(model, name) or (path if (path := Path(paths["u"])).is_file() else None)
        if user is None and "user_dictionary" not in overridden:
            raise JbertError(
                f"{model} needs the MeCab user dictionary {name}; put it in the model's folder, "
                "or --set text.user_dictionary=FILE (or =none, to go without it)"
            )
    normalise = "full_width" if is_wide else "nfkc" if mecab.get("normalize_text", True) else "none"
    return Handling(normalise, "mecab", dictionary, str(user.absolute()) if user else None)


def _read_vocab_txt(model: str) -> list[str] | None:
    if (path := model_file(model, "vocab.txt")) is None:
        return None
    try:
        tokens = parse_vocab(path.read_text("utf-8"))
    except UnicodeError:
        raise JbertError(f"{path} is not UTF-8") from None
    return tokens if set(SPECIAL_TOKENS) <= set(tokens) else None


def _load_with_recorded_handling(
    model: str, config: dict[str, Any], tokens: list[str] | None
) -> Vocabulary:
    path = model_file(model, "vocab.txt" if tokens else SUBWORDS_FILE)
    if path is None:
        raise JbertError(f"{model} has neither a whole vocab.txt nor {SUBWORDS_FILE}")
    handling = Handling(**config[HANDLING_KEY])
    if handling.has_files:
        parts = DICTIONARY_FILES if handling.analyser == "mecab" else [""]
        for part in parts:  # download each file
            model_file(model, f"{handling.dictionary}/{part}".rstrip("/"))
    if handling.user_dictionary:
        model_file(model, handling.user_dictionary)
    handling = handling.in_folder(path.parent)
    if tokens:
        return WordPieceVocabulary(tokens, handling)
    if SPECIAL_IDS_KEY in config:
        return StandaloneTokenizer(path, config, handling)
    return FastTokenizer.from_json(
        path.read_text("utf-8"), {k: config[k] for k in NAMED_TOKENS}, handling
    )
