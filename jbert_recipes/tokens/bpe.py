"""Learning a BPE vocabulary that is reproducible, and leaves out names and long numbers."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from jbert_recipes.storage.cache import cached
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.normalising import NORMALISERS
from jbert_recipes.tokens.selection import Selection
from jbert_recipes.tokens.shared_words import count_words, shared_words
from jbert_recipes.tokens.vocab_txt import SPECIAL_TOKENS, WordPieceVocabulary
from jbert_recipes.tokens.wordpiece import LONGEST_WORD

_BASIC_CHARACTERS = [
    *map(chr, [*range(0x21, 0x7F), *range(0x3041, 0x3097), *range(0x30A1, 0x30FD)]),
    *"、。「」『』【】々〜",
]
# The trainer counts words itself, so counts are scaled down to feed it about this many.
_TRAINER_WORDS = 2_000_000


def learn_vocabulary(
    documents: Shards,
    words: Shards,
    selection: Selection,
    handling: Handling,
    size: int,
    min_groups: int,
) -> WordPieceVocabulary:
    """Learn a WordPiece vocabulary with BPE, from the training and validation text.

    Merges are learnt only from `shared_words`, so a name that one patient's notes repeat does not
    become a token.

    Args:
        documents: The corpora's documents.
        words: Their words, from `to_words`.
        selection: The split of each passage.
        handling: The text handling that found the words.
        size: The maximum number of tokens.
        min_groups: How many groups a word must occur in to count for merges.
    """

    def build(folder: Path) -> None:
        counts = count_words(words, selection)
        # A character takes two tokens (one with `##`). At least a fifth is left for merges.
        alphabet = _alphabet(counts, handling, room=(size - len(SPECIAL_TOKENS)) * 2 // 5)
        characters = set(alphabet)
        mergeable = {
            word: counts[word]
            for word in shared_words(documents, words, selection, counts, min_groups)
            if len(word) <= LONGEST_WORD and characters.issuperset(word)
        }
        (folder / "vocab.txt").write_bytes(
            "\n".join(_learn_merges(mergeable, alphabet, size)).encode()
        )

    folder = cached("vocabulary", (words.key, selection.key, size, min_groups), build)
    return WordPieceVocabulary((folder / "vocab.txt").read_bytes().decode().split("\n"), handling)


def _alphabet(counts: dict[str, int], handling: Handling, room: int) -> list[str]:
    characters: Counter[str] = Counter()
    for word, count in counts.items():
        for character in word:
            characters[character] += count
    ranked = sorted(characters, key=lambda character: (-characters[character], character))
    ranked += "".join(map(NORMALISERS[handling.normalise], _BASIC_CHARACTERS)).replace(" ", "")
    # Characters seen once estimate how often new text brings one never seen (Good-Turing).
    if sum(count == 1 for count in characters.values()) > 0.0002 * sum(counts.values()):
        ranked += _jis_kanji()
    return sorted(list(dict.fromkeys(ranked))[:room])


def _jis_kanji() -> Iterator[str]:
    """Yield the 2,965 kanji of JIS X 0208's first level."""
    for row in range(0xB0, 0xD0):
        for cell in range(0xA1, 0xD4 if row == 0xCF else 0xFF):
            yield bytes([row, cell]).decode("euc-jp")


def _learn_merges(counts: dict[str, int], alphabet: list[str], size: int) -> list[str]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # Ties between merges go by id, and the trainer numbers `##` forms in hash order. Naming them
    # all beforehand fixes their ids, and with them the result.
    fixed = [*SPECIAL_TOKENS, *alphabet, *(f"##{character}" for character in alphabet)]
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=fixed, continuing_subword_prefix="##", show_progress=False
    )
    scale = min(1.0, _TRAINER_WORDS / max(1, sum(counts.values())))
    repeated = (f"{word} " * max(1, round(count * scale)) for word, count in counts.items())
    tokenizer.train_from_iterator(repeated, trainer)
    ids = tokenizer.get_vocab()
    return sorted(ids, key=ids.__getitem__)
