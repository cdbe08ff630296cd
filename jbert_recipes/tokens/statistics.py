"""Counting a tokenized corpus, and checking that the vocabulary covers it."""

from typing import Any

import pyarrow.compute as pc

from jbert_recipes.errors import JbertError
from jbert_recipes.storage.arrays import unnest
from jbert_recipes.storage.shards import Shards


def flag_long_sentences(lengths: Any) -> dict[str, Any]:
    """Return which of these sentence `lengths` are over 128 tokens, and which are over 512."""
    return {f"sentences_over_{limit}_tokens": lengths > limit for limit in (128, 512)}


def count_tokens(ids: Shards, unknown_id: int) -> dict[str, int]:
    """Count the documents, sentences and tokens in `ids`, and the tokens that are `unknown_id`."""
    counts = dict.fromkeys(("documents", "sentences", "tokens", "unknown"), 0)
    for table in ids:
        sentences, _ = unnest(table["input_ids"])
        tokens, _ = unnest(sentences)
        counts["documents"] += len(table)
        counts["sentences"] += len(sentences)
        counts["tokens"] += len(tokens)
        counts["unknown"] += pc.sum(pc.equal(tokens, unknown_id), min_count=0).as_py()
    return counts


def check_unknown_rate(ids: Shards, unknown_id: int, limit: float, of_corpus: str = "") -> float:
    """Return the fraction of tokens that are `[UNK]`, or raise an error if it is too high.

    Args:
        ids: The token ids, from `to_ids`.
        unknown_id: The id of `[UNK]`.
        limit: The highest fraction that is accepted.
        of_corpus: What follows "the tokens" in the error, such as " of corpus 2".
    """
    counts = count_tokens(ids, unknown_id)
    unknown_rate = counts["unknown"] / max(1, counts["tokens"])
    if unknown_rate > limit:
        raise JbertError(
            f"{unknown_rate:.1%} of the tokens{of_corpus} are [UNK]: the text is garbled or in "
            "another language, or the vocabulary is too small or expects other text handling "
            "(--set max_unknown_rate=1 trains anyway)"
        )
    return unknown_rate
