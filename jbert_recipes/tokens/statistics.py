"""Counts of a tokenized corpus, and the check that the vocabulary can read it at all."""

from typing import Any

import pyarrow.compute as pc

from jbert_recipes.errors import JbertError
from jbert_recipes.storage.arrays import unnest
from jbert_recipes.storage.shards import Shards


def flag_long_sentences(lengths: Any) -> dict[str, Any]:
    """Which sentences overflow each of BERT's two lengths."""
    return {f"sentences_over_{limit}_tokens": lengths > limit for limit in (128, 512)}


def count_tokens(ids: Shards, unknown_id: int) -> dict[str, int]:
    counts = dict.fromkeys(("documents", "sentences", "tokens", "unknown"), 0)
    for table in ids:
        sentences, _ = unnest(table["input_ids"])
        tokens, _ = unnest(sentences)
        counts["documents"] += len(table)
        counts["sentences"] += len(sentences)
        counts["tokens"] += len(tokens)
        counts["unknown"] += pc.sum(pc.equal(tokens, unknown_id), min_count=0).as_py()
    return counts


def check_unknown_rate(ids: Shards, unknown_id: int, limit: float, whose: str = "") -> float:
    """The share of tokens that are [UNK]. Over `limit`, training would only waste time."""
    counts = count_tokens(ids, unknown_id)
    rate = counts["unknown"] / max(1, counts["tokens"])
    if rate > limit:
        raise JbertError(
            f"{rate:.1%} of the tokens{whose} are [UNK]: the text is garbled or in another "
            "language, or the vocabulary is too small or expects other text handling "
            "(--set max_unknown_rate=1 trains anyway)"
        )
    return rate
