"""Counts a corpus and finds what is wrong with it, for `jbert audit`."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents, skipped_input
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.inputs import CorpusInput
from jbert_recipes.progress import muted
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens import corpus_statistics
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.selection import DocumentFilters, select_all_as_test, select_splits
from jbert_recipes.tokens.tokenize import to_ids, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary

_MOST_UNKNOWN_WORDS, _MOST_NAMED_DOCUMENTS = 20, 1000


def audit_corpus(
    corpus: CorpusInput, model: str | None, options: ReadOptions, workers: int | None
) -> dict[str, Any]:
    """Return counts over every document, and the names of the documents that have problems.

    Args:
        corpus: What to count.
        model: A model whose tokens and unknown words are counted too.
        options: How to read the corpus.
        workers: How many processes read and tokenize it.
    """
    source = find_source(corpus)
    vocabulary = None if model is None else load_vocabulary(model)
    documents = read_documents(source, options, workers)
    handling = (vocabulary and vocabulary.handling) or Handling()
    words = to_words(documents, SentenceRules(), handling, workers)
    inspected = corpus_statistics.inspect_documents(documents, SentenceRules(), workers)
    duplicate_sets = near_duplicate_sets(documents, workers)
    total = partial(corpus_statistics.sum_column, inspected)

    has_text = np.diff(select_all_as_test(words).starts) > 0
    texts = words.columns("text_key")["text_key"].to_numpy()[has_text]
    distinct = np.unique(texts, return_index=True)[1]
    figures: dict[str, Any] = {
        "documents": len(has_text),
        **corpus_statistics.count_sentences_and_words(words),
        **{name: total(name) for name in ("characters", "lines", "sentences_over_4096_bytes")},
        "blank": int((~has_text).sum()),
        "duplicates": len(texts) - len(distinct),
        "near_duplicates": len(distinct) - len(np.unique(duplicate_sets[has_text][distinct])),
        **{name: total(name) for name in ("wrapped", "garbled")},
    }
    if vocabulary:
        figures |= _token_figures(documents, vocabulary, duplicate_sets, workers)
    for name in ("wrapped", "garbled"):
        origins = [
            origin
            for table, flags in zip(documents, inspected, strict=True)
            for origin in table["origin"].filter(pc.greater(flags[name], 0)).to_pylist()
        ]
        figures[f"{name}_documents"] = origins[:_MOST_NAMED_DOCUMENTS]
    return figures | {"skipped": skipped_input(source, documents)}


def _token_figures(
    documents: Shards, vocabulary: Vocabulary, duplicate_sets: Ints, workers: int | None
) -> dict[str, Any]:
    words = to_words(documents, SentenceRules(), vocabulary.handling, workers)
    selections = {"all": (select_all_as_test(words), corpus_statistics.TEST)}
    # A corpus may be too small to split, and notices about splitting are for a real run.
    with suppress(JbertError), muted():
        whole = select_splits(words, 0.1, 0, duplicate_sets)
        selections |= {
            "train": (whole, corpus_statistics.TRAINING),
            "test": (whole, corpus_statistics.TEST),
        }
        for percent in (50, 25):
            part = select_splits(
                words, 0.1, 0, duplicate_sets, DocumentFilters(fraction=percent / 100)
            )
            selections[f"train-{percent}%"] = (part, corpus_statistics.TRAINING)
    splits = corpus_statistics.count_by_split(
        to_ids(words, vocabulary, workers), vocabulary.special.unk, selections
    )
    unknown = corpus_statistics.count_unknown_words(words, vocabulary, workers)
    return {
        **splits["all"],
        "unknown_words": dict(unknown.most_common(_MOST_UNKNOWN_WORDS)),
        "splits": splits,
    }
