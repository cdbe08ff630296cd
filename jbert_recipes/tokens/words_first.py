"""Giving a WordPiece model, such as the multilingual BERT, MeCab's words instead of raw text.

The model then sees where words begin, and no token crosses the edge of a word. The result is saved
as a `BertJapaneseTokenizer`, which plain transformers loads without custom code.
"""

from copy import copy
from typing import override

from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.vocab_txt import NAMED_TOKENS, WordPieceVocabulary
from jbert_recipes.tokens.vocabulary import Vocabulary

_CONTINUES = "##"


def is_cased_wordpiece(vocabulary: Vocabulary) -> bool:
    """Return whether `vocabulary` is a plain, cased BERT tokenizer that reads raw text."""
    if not isinstance(vocabulary, FastTokenizer) or vocabulary.handling:
        return False
    settings = vocabulary.settings()
    normaliser, model = settings["normalizer"] or {}, settings["model"]
    return (
        (model["type"], model.get("continuing_subword_prefix")) == ("WordPiece", _CONTINUES)
        and settings["pre_tokenizer"] == {"type": "BertPreTokenizer"}
        and normaliser.get("type") == "BertNormalizer"
        and not (normaliser["lowercase"] or normaliser["strip_accents"])
        and vocabulary.named_tokens == NAMED_TOKENS
        and {token["content"] for token in settings["added_tokens"]} <= {*NAMED_TOKENS.values()}
    )


class WordsFirst(WordPieceVocabulary):
    """The tokens of a `vocabulary` for which `is_cased_wordpiece` holds, over MeCab's words."""

    def __init__(self, vocabulary: FastTokenizer) -> None:
        super().__init__(vocabulary.word_pieces() or [])
        self._splits_kanji = vocabulary.settings()["normalizer"]["handle_chinese_chars"]

    @override
    def with_handling(self, handling: Handling | None) -> WordsFirst:
        changed = copy(self)
        changed.handling = handling or Handling()
        return changed

    @override
    def untrained_tokens(self) -> dict[int, int]:
        """BERT's tokenizer makes each kanji and each punctuation mark a word.

        So pretraining never used tokens such as `##京`, which stands for `京`.
        """
        normaliser = BertNormalizer(handle_chinese_chars=self._splits_kanji, lowercase=False)
        split = BertPreTokenizer().pre_tokenize_str
        ids = {token: token_id for token_id, token in enumerate(self.word_pieces())}
        return {
            ids[_CONTINUES + token]: token_id
            for token, token_id in ids.items()
            if len(token) == 1
            and _CONTINUES + token in ids
            and len(split(normaliser.normalize_str(f"a{token}"))) > 1
        }
