"""WordPiece tokenization (greedy longest match) over a `vocab.txt`."""

from functools import lru_cache

from tokenizers import Tokenizer
from tokenizers.models import WordPiece

LONGEST_WORD = 100  # any longer word is [UNK], as in the original BERT


def parse_vocab(text: str) -> list[str]:
    """Return the tokens in the `text` of a vocab.txt, in order of id."""
    return text.removesuffix("\n").split("\n")


@lru_cache(maxsize=8)  # a service may take turns with several models
def wordpiece_tokenizer(text: str) -> Tokenizer:
    """Return a WordPiece tokenizer for the `text` of a vocab.txt."""
    ids = {token: token_id for token_id, token in enumerate(parse_vocab(text))}
    return Tokenizer(WordPiece(ids, unk_token="[UNK]", max_input_chars_per_word=LONGEST_WORD))
