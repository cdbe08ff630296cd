"""Greedy longest match over a `vocab.txt`."""

from functools import lru_cache

from tokenizers import Tokenizer
from tokenizers.models import WordPiece

LONGEST_WORD = 100  # any longer word is [UNK], as in stock BERT


def parse_vocab(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


@lru_cache(maxsize=2)
def wordpiece_tokenizer(text: str) -> Tokenizer:
    ids = {entry: number for number, entry in enumerate(parse_vocab(text))}
    return Tokenizer(WordPiece(ids, unk_token="[UNK]", max_input_chars_per_word=LONGEST_WORD))
