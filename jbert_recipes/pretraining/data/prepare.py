"""From a run's corpora to its vocabulary and its streams of ids.

This runs before the processes meet, since a large corpus would outlast their timeout.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.config.pretraining import PretrainRecipe, VocabularyConfig
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.splits.contamination import overlapping
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.corpus.splits.minhash import near_duplicate_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.storage.hashing import Hashes
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.bpe import learn_vocabulary
from jbert_recipes.tokens.extending import takes_entries, with_entries, with_words
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.selection import Selection, Thinning, select
from jbert_recipes.tokens.shared_words import count_words, shared_words
from jbert_recipes.tokens.statistics import check_unknown_rate
from jbert_recipes.tokens.stream import Streams, to_streams
from jbert_recipes.tokens.tokenize import to_ids, to_word_starts, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary


@dataclass(frozen=True)
class PretrainingData:
    documents: Shards
    vocabulary: Vocabulary
    streams: Streams
    figures: dict[str, Any]
    splits: dict[str, list[str]]  # the documents' ids
    training_texts: Hashes  # their hashes
    trained: NDArray[np.bool_]  # for each document, whether any of it is on the training side
    cuts_documents: bool  # whether passages are held out, and not whole documents


def prepare_corpus(
    recipe: PretrainRecipe,
    sources: list[Source],
    excluded: list[Source],
    options: ReadOptions,
    given: Vocabulary | None,
    workers: int | None,
    checkpoint: Path | None = None,
) -> PretrainingData:
    """`given` is used as it is, unless the recipe transfers the model away from it.

    A run that resumes from a `checkpoint` takes its vocabulary from there, and learns none.
    """
    keys, rules = recipe.vocabulary, recipe.text.rules
    if given and (keys.transfer == "none" or _is_extended_by_words(keys, given)):
        given = recipe.text.apply_to(given)
        handling = given.handling
    else:
        handling = recipe.text.handling((given and given.handling) or Handling())
    if handling:
        handling.versions()  # a missing analyser is reported before any text is read
    documents = Shards.joined(read_documents(source, options, workers) for source in sources)
    labelled = Shards.joined(_read_labelled(source, options, workers) for source in excluded)
    words = to_words(documents, rules, handling, workers)
    overlaps = overlapping(documents, labelled, workers) if excluded else None
    thinning = Thinning(recipe.deduplicate, recipe.drop_near_duplicates, overlaps, recipe.fraction)
    alike = near_duplicate_sets(documents, workers)
    selection = select(words, recipe.split.test, recipe.split.seed, alike, thinning)
    if given and keys.transfer == "none":
        vocabulary = given
    elif checkpoint:
        vocabulary = load_vocabulary(str(checkpoint)).with_handling(handling)
    else:
        vocabulary = _learn(keys, given, handling, documents, rules, selection, workers)
    if keys.sha256 not in (None, vocabulary.sha256):
        say("The vocabulary differs from the recorded one.")
    keys.sha256, recipe.text = vocabulary.sha256, recipe.text.settled(handling)

    special = vocabulary.special
    ids = to_ids(words, vocabulary, workers)
    # One by one, or a large corpus would hide a small garbled one.
    for number, folder in enumerate(ids.folders, 1):
        whose = f" of corpus {number}" if len(sources) > 1 else ""
        check_unknown_rate(Shards(folder), special.unk, recipe.max_unknown_rate, whose)
    starts = to_word_starts(words, vocabulary, workers) if recipe.whole_words else None
    streams = to_streams(ids, selection, starts)
    for stream in (streams.train_less_validation, streams.test):
        if len(np.unique(stream.corpora)) < len(sources):
            raise JbertError("a corpus has too little text for a training and a test split")

    train, test = (
        own.statistics(special) | own.count_long_sentences()
        for own in (streams.train, streams.test)
    )
    figures: dict[str, Any] = {"vocabulary": special.size, **selection.left_out}
    figures |= {"train": train, "test": test}
    if len(sources) > 1:
        counts = zip(streams.train.corpus_tokens, streams.test.corpus_tokens, strict=True)
        figures["corpora"] = [{"train_tokens": int(a), "test_tokens": int(b)} for a, b in counts]
    reasons = [
        f"{count:,} {reason.replace('_', ' ')}"
        for reason, count in selection.left_out.items()
        if count or reason == "duplicates" or (reason == "excluded" and excluded)
    ]
    say(
        f"Tokens: {train['tokens']:,} to train on, {test['tokens']:,} held out. "
        f"Vocabulary: {special.size:,}. Documents left out: {', '.join(reasons)}."
    )

    table = words.columns("id", "raw_key")
    rows = {split: np.unique(selection.documents[selection.splits == split]) for split in Split}
    splits = {split.name.lower(): table["id"].take(own).to_pylist() for split, own in rows.items()}
    trained = np.isin(np.arange(len(table)), selection.documents[selection.splits < Split.TEST])
    is_cut = bool(trained[rows[Split.TEST]].any())
    return PretrainingData(
        documents,
        vocabulary,
        streams,
        figures,
        splits,
        table["raw_key"].to_numpy()[trained],
        trained,
        is_cut,
    )


def _read_labelled(source: Source, options: ReadOptions, workers: int | None) -> Shards:
    """The column options describe the corpus, and the labelled set need not have those columns."""
    while True:
        try:
            return read_documents(source, options, workers)
        except JbertError as error:
            if options.text_column and f"no column {options.text_column}" in str(error):
                options = replace(options, text_column=None)
            elif options.group_column and f"no column {options.group_column}" in str(error):
                say(f"The excluded set has no column {options.group_column}; only its text counts.")
                options = replace(options, group_column=None)
            else:
                raise


def _is_extended_by_words(keys: VocabularyConfig, given: Vocabulary) -> bool:
    return keys.transfer == "extend" and not takes_entries(given)


def _learn(
    keys: VocabularyConfig,
    given: Vocabulary | None,
    handling: Handling | None,
    documents: Shards,
    rules: SentenceRules,
    selection: Selection,
    workers: int | None,
) -> Vocabulary:
    # A tokenizer with no analyser is extended with MeCab's words, spelt as the text has them.
    finder = handling or Handling(normalise="none")
    words = to_words(documents, rules, finder, workers)
    if given and _is_extended_by_words(keys, given):
        counts = count_words(words, selection)
        shared = shared_words(documents, words, selection, counts, keys.min_groups)
        return with_words(given, {word: counts[word] for word in shared}, keys.size, handling)
    learnt = learn_vocabulary(documents, words, selection, finder, keys.size, keys.min_groups)
    return with_entries(given, learnt) if given and keys.transfer == "extend" else learnt
