"""`jbert audit`."""

import io
import os
from contextlib import redirect_stderr, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from jbert_recipes.corpus.documents import Columns, ReadOptions
from jbert_recipes.corpus.reading import read_documents, skipped
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens import corpus_statistics
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.selection import Thinning, select, select_all
from jbert_recipes.tokens.tokenize import to_ids, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary

_UNKNOWN_WORDS, _NAMED_DOCUMENTS = 20, 1000


def audit(
    corpus: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    text_column: Columns = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Counts over every document of `corpus`, and what is wrong with it.

    With a `model`, also its tokens and unknown words, overall and in pretraining's default splits.
    """
    source = find_source(corpus)
    vocabulary = None if model is None else load_vocabulary(os.fspath(model))
    options = ReadOptions.of(text_column, None, group_column, skip_bad, encoding)
    documents = read_documents(source, options, workers)
    handling = (vocabulary and vocabulary.handling) or Handling()
    words = to_words(documents, SentenceRules(), handling, workers)
    raw = corpus_statistics.inspect_documents(documents, SentenceRules(), workers)
    alike = near_duplicate_sets(documents, workers)
    total = partial(corpus_statistics.total, raw)

    has_text = np.diff(select_all(words).starts) > 0
    texts = words.columns("text_key")["text_key"].to_numpy()[has_text]
    distinct = np.unique(texts, return_index=True)[1]
    figures: dict[str, Any] = {
        "documents": len(has_text),
        **corpus_statistics.count_shard_words(words),
        **{name: total(name) for name in ("characters", "lines", "sentences_over_4096_bytes")},
        "blank": int((~has_text).sum()),
        "duplicates": len(texts) - len(distinct),
        "near_duplicates": len(distinct) - len(np.unique(alike[has_text][distinct])),
        **{name: total(name) for name in ("wrapped", "garbled")},
    }
    if vocabulary:
        figures |= _tokens(documents, vocabulary, alike, workers)
    for name in ("wrapped", "garbled"):
        origins = [
            origin
            for own, flags in zip(documents, raw, strict=True)
            for origin in own["origin"].filter(pc.greater(flags[name], 0)).to_pylist()
        ]
        figures[f"{name}_documents"] = origins[:_NAMED_DOCUMENTS]
    return figures | {"skipped": skipped(source, documents)}


def _tokens(
    documents: Shards, vocabulary: Vocabulary, alike: Ints, workers: int | None
) -> dict[str, Any]:
    words = to_words(documents, SentenceRules(), vocabulary.handling, workers)
    selections = {"all": (select_all(words), corpus_statistics.TEST)}
    # A corpus may be too small to split, and notices about splitting are for a real run.
    with suppress(JbertError), redirect_stderr(io.StringIO()):
        whole = select(words, 0.1, 0, alike)
        selections |= {
            "train": (whole, corpus_statistics.TRAINING),
            "test": (whole, corpus_statistics.TEST),
        }
        for percent in (50, 25):
            part = select(words, 0.1, 0, alike, Thinning(fraction=percent / 100))
            selections[f"train-{percent}%"] = (part, corpus_statistics.TRAINING)
    splits = corpus_statistics.count_by_split(
        to_ids(words, vocabulary, workers), vocabulary.special.unk, selections
    )
    unknown = corpus_statistics.unknown_words(words, vocabulary, workers)
    return {
        **splits["all"],
        "unknown_words": dict(unknown.most_common(_UNKNOWN_WORDS)),
        "splits": splits,
    }
