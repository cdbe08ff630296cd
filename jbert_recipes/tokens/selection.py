"""Assigning the sentences of a run's corpora to the training, validation and test splits."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.grouped import Split, Splits, draw_splits, least_hashes
from jbert_recipes.corpus.splits.minhash import break_up_large_sets
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.storage.arrays import Ints, starts_of
from jbert_recipes.storage.hashing import Hashes, mix
from jbert_recipes.storage.shards import Shards

# With fewer documents than this, no split of whole documents comes near 9:1.
_FEW_DOCUMENTS = 10
_PASSAGES, _LONGEST_PASSAGE = 100, 200
# Validation text comes from the training side. It is trained on, unless the run has to
# watch for overfitting.
_VALIDATION_FRACTION = 0.04


@dataclass(frozen=True)
class Selection:
    """The corpora's sentences, in order, divided into passages that each have a split.

    A passage is a whole document, unless its corpus has very few.

    Attributes:
        starts: The index of each passage's first sentence, and then the number of sentences.
        splits: Each passage's `Split`.
        groups: A hash of each passage's group.
        documents: The row that each passage came from, counted through all corpora.
        corpora: The number of each passage's corpus.
        left_out: How many documents were dropped, for each reason.
    """

    starts: Ints
    splits: Splits
    groups: Hashes
    documents: Ints
    corpora: Ints
    left_out: dict[str, int] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """A hash of the passages and their splits, for the cache."""
        return hashlib.sha256(self.starts.tobytes() + self.splits.tobytes()).hexdigest()

    def passages_of(self, first_sentence: int, count: int) -> Ints:
        """Return the passage of each of `count` sentences, from `first_sentence` on."""
        return self.starts.searchsorted(first_sentence + np.arange(count), "right") - 1


@dataclass(frozen=True)
class DocumentFilters:
    """Says which documents to drop, besides blank ones.

    Attributes:
        duplicates: Whether to keep only the first of equal documents.
        near_duplicates: Whether to keep only the first of nearly equal documents.
        excluded: For each document, whether it must be dropped.
        fraction: The fraction of the training and validation sentences to keep.
    """

    duplicates: bool = True
    near_duplicates: bool = False
    excluded: NDArray[np.bool_] | None = None
    fraction: float = 1.0


def select_splits(
    words: Shards,
    test_fraction: float,
    seed: int,
    duplicate_sets: Ints | None = None,
    filters: DocumentFilters = DocumentFilters(),
) -> Selection:
    """Split each corpus into training, validation and test text, keeping groups whole.

    A text or a group that is in several corpora gets the same split in all of them.

    Args:
        words: The shards from `to_words`. Each of its folders is a corpus.
        test_fraction: The fraction of each corpus's sentences to hold out for the test.
        seed: The seed of the split.
        duplicate_sets: A number for each document, equal for near duplicates, which are never left
            in two splits. By default only equal texts count.
        filters: Which documents to drop.
    """
    per_corpus = [_sentence_counts(Shards(folder)) for folder in words.folders]
    sizes, corpora = np.concatenate(per_corpus), np.arange(len(per_corpus))
    corpus_of = corpora.repeat([len(counts) for counts in per_corpus])
    hashes = words.columns("text_key", "group_key")
    texts, groups = hashes["text_key"].to_numpy(), hashes["group_key"].to_numpy()
    if duplicate_sets is None:
        duplicate_sets = np.unique(texts, return_inverse=True)[1]
    kept, left_out = _filter_documents(sizes > 0, texts, duplicate_sets, filters)
    duplicate_sets = break_up_large_sets(
        duplicate_sets, texts, np.where(kept, corpus_of, -1), "a corpus"
    )
    ungrouped = groups == texts
    groups = np.where(
        ungrouped, least_hashes(duplicate_sets, np.where(kept, texts, ~np.uint64(0))), groups
    )

    ends = starts_of(sizes)
    cuts = [_passage_cuts(ends, corpus_of == corpus, kept, ungrouped) for corpus in corpora]
    starts, documents, units, passage_keys = _cut_into_passages(
        ends, cuts, corpus_of, texts, groups
    )
    kept, corpus_of, sizes = kept[documents], corpus_of[documents], np.diff(starts)

    splits = np.full(len(documents), Split.DROPPED, np.int8)
    fractions = {Split.TEST: test_fraction, Split.VALIDATION: _VALIDATION_FRACTION}
    for corpus in corpora:
        in_corpus, earlier = kept & (corpus_of == corpus), kept & (corpus_of < corpus)
        for split in (Split.TRAIN, *fractions):
            splits[in_corpus & np.isin(units, units[earlier & (splits == split)])] = split
        if (new := in_corpus & (splits == Split.DROPPED)).any():
            splits[new] = draw_splits(units[new], sizes[new], fractions, seed)
    # Near duplicates in different groups can be in two splits. The held-out one is dropped.
    whole = np.array([cut is None for cut in cuts])[corpus_of]
    first = least_hashes(duplicate_sets[documents], splits.astype(np.uint64))
    splits[apart := whole & kept & (splits != first)] = Split.DROPPED
    left_out["near_duplicates"] += int(apart.sum())

    for corpus in corpora:
        _check_splits(splits[corpus_of == corpus], int(corpus), len(corpora))
        for split in (Split.TRAIN, Split.VALIDATION) if filters.fraction < 1 else ():
            rows = np.flatnonzero((corpus_of == corpus) & (splits == split))
            beyond = _beyond_fraction(passage_keys[rows], sizes[rows], filters.fraction, seed)
            splits[rows[beyond]] = Split.DROPPED
    return Selection(starts, splits, groups[documents], documents, corpus_of, left_out)


def _filter_documents(
    kept: NDArray[np.bool_], texts: Hashes, duplicate_sets: Ints, filters: DocumentFilters
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    left_out = dict.fromkeys(("excluded", "duplicates", "near_duplicates"), 0)
    if filters.excluded is not None:
        left_out["excluded"] = int((kept & filters.excluded).sum())
        kept = kept & ~filters.excluded
    for reason, identities in (("duplicates", texts), ("near_duplicates", duplicate_sets)):
        if getattr(filters, reason):
            rows, kept = np.flatnonzero(kept), np.zeros_like(kept)
            kept[rows[np.unique(identities[rows], return_index=True)[1]]] = True
            left_out[reason] = len(rows) - int(kept.sum())
    return kept, left_out


def _check_splits(splits: Splits, corpus: int, corpora: int) -> None:
    name = f"corpus {corpus + 1}" if corpora > 1 else "the corpus"
    if (splits == Split.DROPPED).all():
        why = "excluded or also in an earlier one" if corpus else "excluded"
        raise JbertError(
            f"every document of {name} is {why}; to exclude only the test text, give --exclude a "
            "fine-tuned model's local/test_predictions.jsonl"
        )
    if Split.TEST not in splits or Split.TRAIN not in splits:
        raise JbertError(f"{name} is one group or one passage, so no test text can be held out")


def select_all_as_test(words: Shards) -> Selection:
    """Return a selection in which every document of `words` is test text."""
    sizes = _sentence_counts(words)
    rows, splits = np.arange(len(sizes)), np.full(len(sizes), Split.TEST, np.int8)
    return Selection(starts_of(sizes), splits, rows.astype(np.uint64), rows, np.zeros_like(rows))


def _sentence_counts(words: Shards) -> Ints:
    return np.concatenate([pc.list_value_length(table["words"]).to_numpy() for table in words])


def _passage_cuts(
    starts: Ints,
    in_corpus: NDArray[np.bool_],
    kept: NDArray[np.bool_],
    ungrouped: NDArray[np.bool_],
) -> Ints | None:
    """Return where to cut a corpus of very few documents into passages, or None not to cut it."""
    count = (in_corpus & kept).sum()
    if not 0 < count < _FEW_DOCUMENTS or not ungrouped[in_corpus].all():
        return None
    say(f"With only {count} document(s), passages are held out instead of whole documents.")
    length = int(np.clip(np.diff(starts)[in_corpus & kept].sum() // _PASSAGES, 2, _LONGEST_PASSAGE))
    return np.arange(starts[:-1][in_corpus][0], starts[1:][in_corpus][-1], length)


def _cut_into_passages(
    starts: Ints, cuts: Sequence[Ints | None], corpus_of: Ints, texts: Hashes, groups: Hashes
) -> tuple[Ints, Ints, Hashes, Hashes]:
    """Return each passage's first sentence, its document, the hash that splits it, and its hash."""
    made = [points for points in cuts if points is not None]
    if not made:
        return starts, np.arange(len(texts)), groups, texts
    cut = np.union1d(starts, np.concatenate(made))
    documents = starts.searchsorted(cut[:-1], "right") - 1
    passage_keys = mix(texts[documents] + (cut[:-1] - starts[documents]).astype(np.uint64))
    was_cut = np.array([points is not None for points in cuts])[corpus_of[documents]]
    return cut, documents, np.where(was_cut, passage_keys, groups[documents]), passage_keys


def _beyond_fraction(hashes: Hashes, sizes: Ints, fraction: float, seed: int) -> Ints:
    """Return the passages that are past `fraction` of the sentences, in a shuffled order.

    The order is the same for any fraction, so a smaller sample is part of a larger one.
    """
    order = mix(mix(hashes) + np.uint64(seed)).argsort(kind="stable")
    before = sizes[order].cumsum() - sizes[order]
    return np.asarray(order[before >= fraction * sizes.sum()])
