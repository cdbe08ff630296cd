"""The statistics that `jbert audit` reports, counted one shard at a time."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.storage.arrays import starts_of, unnest
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.garbled import is_garbled
from jbert_recipes.text.jumanpp import MAX_BYTES
from jbert_recipes.text.sentences import SentenceRules, split_sentences
from jbert_recipes.text.unwrap import is_wrapped
from jbert_recipes.tokens.selection import Selection
from jbert_recipes.tokens.statistics import flag_long_sentences
from jbert_recipes.tokens.vocabulary import Vocabulary


def inspect_documents(documents: Shards, rules: SentenceRules, workers: int | None) -> Shards:
    """Count each document's characters, lines and overlong sentences, and flag bad text.

    Args:
        documents: The documents to inspect.
        rules: How they are split into sentences.
        workers: The number of processes, or None for one per core.

    Returns:
        Shards with a row for each document, and an integer column for each count.
    """
    return documents.map("inspecting", rules, partial(_inspect, rules), workers)


def sum_column(inspected: Shards, name: str) -> int:
    """Return the sum of the column `name` in the `inspected` shards."""
    return sum(pc.sum(table[name], min_count=0).as_py() for table in inspected)


def _inspect(rules: SentenceRules, documents: pa.Table) -> pa.Table:
    def too_long(pieces: Iterable[str]) -> list[str]:
        return [piece for piece in pieces if len(piece.encode()) > MAX_BYTES]

    texts = documents["text"].to_pylist()
    long = [too_long(split_sentences(t, rules)) if len(t) > MAX_BYTES // 4 else [] for t in texts]
    counts = {
        "characters": map(len, texts),
        "lines": (sum(not line.isspace() for line in t.splitlines(True)) for t in texts),
        "sentences_over_4096_bytes": map(len, long),
        "cut_anywhere": (sum(bool(too_long(re.split("[、，]", s))) for s in row) for row in long),
        "wrapped": (int(is_wrapped(text.splitlines())) for text in texts),
        "garbled": (int(is_garbled(text)) for text in texts),
    }
    return pa.table({name: pa.array(column, pa.int64()) for name, column in counts.items()})


def count_sentences_and_words(words: Shards) -> dict[str, int]:
    """Return the numbers of sentences and words in `words`, the shards from `to_words`."""
    counts = {"sentences": 0, "words": 0}
    for table in words:
        sentences, _ = unnest(table["words"])
        counts["sentences"] += len(sentences)
        counts["words"] += len(sentences.flatten())
    return counts


def count_by_split(
    ids: Shards, unknown_id: int, selections: dict[str, tuple[Selection, Any]]
) -> dict[str, Any]:
    """Count documents, sentences, tokens and unknown tokens, as in JLBERT's Tables 5 to 7.

    Args:
        ids: The token ids, from `to_ids`.
        unknown_id: The id of `[UNK]`.
        selections: For each column of the result, a selection and the splits of it to count.
    """
    totals: dict[str, Counter[str]] = {name: Counter() for name in selections}
    first_sentence = 0
    for table in ids:
        sentences, _ = unnest(table["input_ids"])
        tokens, starts = unnest(sentences)
        lengths = np.diff(starts)
        unknown = np.diff(starts_of(tokens.to_numpy() == unknown_id)[starts])
        per_sentence = {"sentences": np.ones_like(lengths), "tokens": lengths, "unknown": unknown}
        per_sentence |= flag_long_sentences(lengths)
        for name, (selection, splits) in selections.items():
            passages = selection.passages_of(first_sentence, len(sentences))
            counted = np.isin(selection.splits[passages], splits)
            totals[name].update(
                {key: int(values[counted].sum()) for key, values in per_sentence.items()}
            )
        first_sentence += len(sentences)

    def column(name: str) -> dict[str, Any]:
        (selection, splits), sums = selections[name], totals[name]
        return {
            "documents": len(np.unique(selection.documents[np.isin(selection.splits, splits)])),
            **sums,
            "tokens_per_sentence": sums["tokens"] / max(1, sums["sentences"]),
            "unknown_rate": sums["unknown"] / max(1, sums["tokens"]),
        }

    return {name: column(name) for name in selections}


TRAINING, TEST = [Split.TRAIN, Split.VALIDATION], [Split.TEST]


def count_unknown_words(words: Shards, vocabulary: Vocabulary, workers: int | None) -> Counter[str]:
    """Count the strings that become `[UNK]`, each cut to 40 characters.

    Args:
        words: The corpus's words, from `to_words`.
        vocabulary: The vocabulary to encode them with.
        workers: The number of processes, or None for one per core.
    """
    found: Counter[str] = Counter()
    for table in words.map(
        "unknown", vocabulary.sha256, partial(_count_unknown, vocabulary), workers
    ):
        found.update(dict(zip(*table.to_pydict().values(), strict=True)))
    return found


def _count_unknown(vocabulary: Vocabulary, table: pa.Table) -> pa.Table:
    words, _ = unnest(unnest(table["words"])[0])
    units, unknown = words.dictionary.to_pylist(), vocabulary.special.unk
    counts = np.bincount(words.indices.to_numpy(), minlength=len(units)).tolist()
    found: Counter[str] = Counter()
    for unit, ids, count in zip(units, vocabulary.encode(units), counts, strict=True):
        for token in vocabulary.locate([unit])[0] if unknown in ids else ():
            if token.id == unknown:
                found[unit[token.start : token.end][:40]] += count
    return pa.table(
        [pa.array(found, pa.string()), pa.array(found.values(), pa.int64())], ["word", "count"]
    )
