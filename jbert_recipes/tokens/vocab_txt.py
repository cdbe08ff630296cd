"""A `vocab.txt` over an analyser's words, as learnt vocabularies and most Japanese BERTs have."""

import hashlib
from itertools import accumulate, pairwise
from pathlib import Path

from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.saving import custom_code_config, write_config
from jbert_recipes.tokens.vocabulary import ROLES, ModelLimits, SpecialIds, Token, Vocabulary
from jbert_recipes.tokens.wordpiece import parse_vocab, wordpiece_tokenizer

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
NAMED_TOKENS = {f"{role}_token": token for role, token in zip(ROLES, SPECIAL_TOKENS, strict=True)}

# MeCab and then longest match, in the terms of stock `BertJapaneseTokenizer`.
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
    handling: Handling

    def __init__(self, entries: list[str], handling: Handling | None = None) -> None:
        self.handling = handling or Handling()
        self._text = "".join(f"{entry}\n" for entry in entries)
        self.sha256 = hashlib.sha256(self._text.encode()).hexdigest()
        pad, unk, cls, sep, mask = map(entries.index, SPECIAL_TOKENS)
        self.special = SpecialIds(pad, unk, cls, sep, mask, len(entries))

    def encode(self, units: list[str]) -> list[list[int]]:
        tokenize = wordpiece_tokenizer(self._text).model.tokenize
        # Text that is already segmented can have `[MASK]` as one word.
        return [
            [token.id for token in tokenize(word)]
            if word not in SPECIAL_TOKENS
            else [token.id for part in ("[", word[1:-1], "]") for token in tokenize(part)]
            for word in units
        ]

    def locate(self, units: list[str]) -> list[list[Token]]:
        entry = wordpiece_tokenizer(self._text).id_to_token
        located = []
        for word, ids in zip(units, self.encode(units), strict=True):
            sizes = [
                1 if n == self.special.unk else len(str(entry(n)).removeprefix("##"))
                for n in ids[:-1]
            ]
            ends = [*accumulate(sizes, initial=0), len(word)][: len(ids) + 1]
            located.append([Token(n, *span) for n, span in zip(ids, pairwise(ends), strict=True)])
        return located

    def word_pieces(self) -> list[str]:
        return parse_vocab(self._text)

    def with_handling(self, handling: Handling | None) -> WordPieceVocabulary:
        return WordPieceVocabulary(self.word_pieces(), handling)

    def save(self, folder: Path, host: ModelLimits) -> None:
        handling = self.handling
        is_stock = (
            handling.dictionary in BERT_JAPANESE_DICTIONARIES and handling.normalise != "full_width"
        )
        if handling.user_dictionary or not (is_stock and host.respects_tokenizer_class):
            config = custom_code_config(folder, self.handling) | NAMED_TOKENS
        else:
            mecab: dict[str, object] = {
                "mecab_dic": BERT_JAPANESE_DICTIONARIES[str(self.handling.dictionary)]
            }
            if self.handling.normalise == "none":
                mecab["normalize_text"] = False
            config = {**BERT_JAPANESE_CONFIG, "mecab_kwargs": mecab}
        write_config(folder, config, host)
        (folder / "vocab.txt").write_bytes(self._text.encode())
