"""From a run's corpora to its vocabulary and its streams of ids.

This runs before the processes of a distributed run connect to each other, because a large corpus
would take longer than their timeout.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.config.base import Text
from jbert_recipes.config.pretraining import PretrainRecipe, VocabularyConfig
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_beside, read_documents
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.splits.contamination import overlapping
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say, warn
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.bpe import learn_vocabulary
from jbert_recipes.tokens.extending import (
    extend_unigram_or_bpe,
    extend_wordpiece,
    is_bert_wordpiece,
)
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.selection import DocumentFilters, Selection, select_splits
from jbert_recipes.tokens.shared_words import count_words, shared_words
from jbert_recipes.tokens.statistics import check_unknown_rate
from jbert_recipes.tokens.stream import Streams, to_streams
from jbert_recipes.tokens.tokenize import to_ids, to_word_starts, to_words
from jbert_recipes.tokens.vocabulary import SpecialIds, Vocabulary


@dataclass(frozen=True)
class PretrainingData:
    """A run's corpora, split and tokenized.

    Attributes:
        documents: The corpora as they were read.
        vocabulary: The vocabulary, as it was given or learnt.
        text_config: The recipe's `text` keys, as the model folder records them.
        streams: The token ids of each split.
        figures: Counts of tokens and documents, for metrics.json.
        splits: The ids of each split's documents.
        trained: For each document, whether any of it is in the training or validation split.
        cuts_documents: Whether passages are held out, and not whole documents.
    """

    documents: Shards
    vocabulary: Vocabulary
    text_config: Text
    streams: Streams
    figures: dict[str, Any]
    splits: dict[str, list[str]]
    trained: NDArray[np.bool_]
    cuts_documents: bool


def prepare_corpus(
    recipe: PretrainRecipe,
    sources: list[Source],
    excluded: list[Source],
    options: ReadOptions,
    base_vocabulary: Vocabulary | None,
    workers: int | None,
    checkpoint: Path | None = None,
) -> PretrainingData:
    """Read and split the corpora, learn a vocabulary if one is needed, and tokenize them.

    Args:
        recipe: The run's recipe.
        sources: The corpora.
        excluded: Labelled data. Documents that overlap it are left out.
        options: How the corpora are read.
        base_vocabulary: An existing vocabulary, which is used as it is unless the recipe has
            `vocabulary.transfer`. None learns a new one.
        workers: How many processes share the work, or None to choose.
        checkpoint: The checkpoint that the run resumes from. Its vocabulary is not learnt again.
    """
    config, rules, base = recipe.vocabulary, recipe.text.rules, base_vocabulary
    if base and (config.transfer == "none" or _is_extended_by_words(config, base)):
        base = recipe.text.apply_to(base)
        handling = base.handling
    else:
        handling = recipe.text.handling((base and base.handling) or Handling())
    if handling:
        handling.versions()  # a missing analyser is reported before any text is read
    documents = Shards.joined(read_documents(source, options, workers) for source in sources)
    labelled = Shards.joined(read_beside(source, options, workers) for source in excluded)
    words = to_words(documents, rules, handling, workers)
    overlaps = overlapping(documents, labelled, workers) if excluded else None
    thinning = DocumentFilters(
        recipe.deduplicate, recipe.drop_near_duplicates, overlaps, recipe.fraction
    )
    near_duplicates = near_duplicate_sets(documents, workers)
    selection = select_splits(
        words, recipe.split.test, recipe.split.seed, near_duplicates, thinning
    )
    if base and config.transfer == "none":
        vocabulary = base
    elif checkpoint:
        vocabulary = load_vocabulary(str(checkpoint)).with_handling(handling)
    else:
        vocabulary = _learn(config, base, handling, documents, rules, selection, workers)
    if config.sha256 not in (None, vocabulary.sha256):
        warn("The vocabulary differs from the recorded one.")
    streams = _tokenize(recipe, words, vocabulary, selection, workers)

    table = words.columns("id")
    rows = {split: np.unique(selection.documents[selection.splits == split]) for split in Split}
    trained = np.isin(np.arange(len(table)), selection.documents[selection.splits < Split.TEST])
    return PretrainingData(
        documents,
        vocabulary,
        recipe.text.resolved(handling),
        streams,
        _report(streams, vocabulary.special, selection, bool(excluded)),
        {split.name.lower(): table["id"].take(rows[split]).to_pylist() for split in Split},
        trained,
        cuts_documents=bool(trained[rows[Split.TEST]].any()),
    )


def _tokenize(
    recipe: PretrainRecipe,
    words: Shards,
    vocabulary: Vocabulary,
    selection: Selection,
    workers: int | None,
) -> Streams:
    """Return the ids of each split, after checking that every corpus is fit to train on."""
    ids = to_ids(words, vocabulary, workers)
    # One by one, or a large corpus would hide a small garbled one.
    for number, folder in enumerate(ids.folders, 1):
        whose = f" of corpus {number}" if len(ids.folders) > 1 else ""
        check_unknown_rate(Shards(folder), vocabulary.special.unk, recipe.max_unknown_rate, whose)
    starts = to_word_starts(words, vocabulary, workers) if recipe.whole_words else None
    streams = to_streams(ids, selection, starts)
    for stream in (streams.train_without_validation, streams.test):
        if len(np.unique(stream.corpora)) < len(ids.folders):
            raise JbertError("a corpus has too little text for a training and a test split")
    return streams


def _report(
    streams: Streams, special: SpecialIds, selection: Selection, has_excluded: bool
) -> dict[str, Any]:
    """Say how much text there is and what was left out, and return the figures for metrics.json."""
    train, test = (
        stream.statistics(special) | stream.count_long_sentences()
        for stream in (streams.train, streams.test)
    )
    figures: dict[str, Any] = {"vocabulary": special.size, **selection.left_out}
    figures |= {"train": train, "test": test}
    if len(streams.train.corpus_tokens) > 1:
        counts = zip(streams.train.corpus_tokens, streams.test.corpus_tokens, strict=True)
        figures["corpora"] = [{"train_tokens": int(a), "test_tokens": int(b)} for a, b in counts]
    reasons = [
        f"{count:,} {reason.replace('_', ' ')}"
        for reason, count in selection.left_out.items()
        if count or reason == "duplicates" or (reason == "excluded" and has_excluded)
    ]
    say(
        f"Tokens: {train['tokens']:,} to train on, {test['tokens']:,} held out. "
        f"Vocabulary: {special.size:,}. Documents left out: {', '.join(reasons)}."
    )
    return figures


def _is_extended_by_words(config: VocabularyConfig, base: Vocabulary) -> bool:
    """Whether `base` is extended with whole words, because it cannot take new subwords."""
    return config.transfer == "extend" and not is_bert_wordpiece(base)


def _learn(
    config: VocabularyConfig,
    base: Vocabulary | None,
    handling: Handling | None,
    documents: Shards,
    rules: SentenceRules,
    selection: Selection,
    workers: int | None,
) -> Vocabulary:
    # A tokenizer with no analyser is extended with MeCab's words, spelt as the text has them.
    finder = handling or Handling(normalise="none")
    words = to_words(documents, rules, finder, workers)
    if base and _is_extended_by_words(config, base):
        counts = count_words(words, selection)
        shared = shared_words(documents, words, selection, counts, config.min_groups)
        return extend_unigram_or_bpe(
            base, {word: counts[word] for word in shared}, config.size, handling
        )
    learnt = learn_vocabulary(documents, words, selection, finder, config.size, config.min_groups)
    return extend_wordpiece(base, learnt) if base and config.transfer == "extend" else learnt
