"""A WordPiece `vocab.txt` over an analyser's words, as most Japanese BERTs have."""

import hashlib
from itertools import accumulate, pairwise
from pathlib import Path
from typing import override

from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.saving import custom_code_config, write_config
from jbert_recipes.tokens.vocabulary import (
    ROLES,
    ModelLimits,
    PairLayout,
    SpecialIds,
    Token,
    Vocabulary,
)
from jbert_recipes.tokens.wordpiece import parse_vocab, wordpiece_tokenizer

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
NAMED_TOKENS = {f"{role}_token": token for role, token in zip(ROLES, SPECIAL_TOKENS, strict=True)}

# The config with which transformers' `BertJapaneseTokenizer` runs MeCab and then WordPiece.
BERT_JAPANESE_CONFIG = {
    "tokenizer_class": "BertJapaneseTokenizer",
    "do_lower_case": False,
    "do_word_tokenize": True,
    "do_subword_tokenize": True,
    "word_tokenizer_type": "mecab",
    "subword_tokenizer_type": "wordpiece",
    **NAMED_TOKENS,
}
BERT_JAPANESE_DICTIONARIES = {"unidic-lite": "unidic_lite", "ipadic": "ipadic", "unidic": "unidic"}


class WordPieceVocabulary(Vocabulary):
    """Splits an analyser's words into subwords by greedy longest match.

    Args:
        tokens: The tokens in order of id, including `SPECIAL_TOKENS`.
        handling: What finds the words. The default is MeCab with unidic-lite on NFKC text.
    """

    handling: Handling

    def __init__(self, tokens: list[str], handling: Handling | None = None) -> None:
        self.handling = handling or Handling()
        self._text = "".join(f"{token}\n" for token in tokens)
        self.sha256 = hashlib.sha256(self._text.encode()).hexdigest()
        pad, unk, cls, sep, mask = map(tokens.index, SPECIAL_TOKENS)
        self.special = SpecialIds(
            pad, unk, cls, sep, mask, len(tokens), (), PairLayout.of_bert(sep)
        )

    @override
    def encode(self, units: list[str]) -> list[list[int]]:
        tokenize = wordpiece_tokenizer(self._text).model.tokenize
        # Text that is already segmented can have `[MASK]` as one word.
        return [
            [token.id for token in tokenize(word)]
            if word not in SPECIAL_TOKENS
            else [token.id for part in ("[", word[1:-1], "]") for token in tokenize(part)]
            for word in units
        ]

    @override
    def locate(self, units: list[str]) -> list[list[Token]]:
        token_of = wordpiece_tokenizer(self._text).id_to_token
        located = []
        for word, ids in zip(units, self.encode(units), strict=True):
            sizes = [
                1 if n == self.special.unk else len(str(token_of(n)).removeprefix("##"))
                for n in ids[:-1]
            ]
            ends = [*accumulate(sizes, initial=0), len(word)][: len(ids) + 1]
            located.append([Token(n, *span) for n, span in zip(ids, pairwise(ends), strict=True)])
        return located

    @override
    def word_pieces(self) -> list[str]:
        return parse_vocab(self._text)

    @override
    def with_handling(self, handling: Handling | None) -> WordPieceVocabulary:
        return WordPieceVocabulary(self.word_pieces(), handling)

    @override
    def save(self, folder: Path, limits: ModelLimits) -> None:
        handling = self.handling
        is_built_in = (
            handling.dictionary in BERT_JAPANESE_DICTIONARIES and handling.normalise != "full_width"
        )
        if handling.user_dictionary or not (is_built_in and limits.respects_tokenizer_class):
            config = custom_code_config(folder, handling) | NAMED_TOKENS
        else:
            mecab: dict[str, object] = {
                "mecab_dic": BERT_JAPANESE_DICTIONARIES[str(handling.dictionary)]
            }
            if handling.normalise == "none":
                mecab["normalize_text"] = False
            config = {**BERT_JAPANESE_CONFIG, "mecab_kwargs": mecab}
        write_config(folder, config, limits)
        (folder / "vocab.txt").write_bytes(self._text.encode())
