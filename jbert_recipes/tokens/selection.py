"""Which sentences of a run's corpora go to which split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.grouped import Split, Splits, draw_splits, least_hashes
from jbert_recipes.corpus.splits.minhash import separable
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.storage.arrays import Ints, starts_of
from jbert_recipes.storage.hashing import Hashes, mix
from jbert_recipes.storage.shards import Shards

# With fewer documents than this, no draw of whole ones comes near 9:1.
_FEW_DOCUMENTS = 10
_PASSAGES, _LONGEST_PASSAGE = 100, 200
# Taken from the training side, and trained on unless the run has to watch for overfitting.
_VALIDATION_FRACTION = 0.04


@dataclass(frozen=True)
class Selection:
    """The corpora's sentences, in order, as passages. A passage is normally a whole document."""

    starts: Ints  # each passage's first sentence, and then the end
    splits: Splits
    groups: Hashes
    documents: Ints  # the row that each passage came from, counted through all corpora
    corpora: Ints
    left_out: dict[str, int] = field(default_factory=dict)  # documents, by the reason

    @property
    def key(self) -> str:
        return hashlib.sha256(self.starts.tobytes() + self.splits.tobytes()).hexdigest()

    def passages_of(self, first_sentence: int, count: int) -> Ints:
        """The passage of each of these sentences."""
        return self.starts.searchsorted(first_sentence + np.arange(count), "right") - 1


@dataclass(frozen=True)
class Thinning:
    """What to leave out, besides blank documents."""

    duplicates: bool = True
    near_duplicates: bool = False
    excluded: NDArray[np.bool_] | None = None
    fraction: float = 1.0  # of the training side that stays


def select(
    words: Shards,
    test_share: float,
    seed: int,
    alike: Ints | None = None,
    thinning: Thinning = Thinning(),
) -> Selection:
    """Hold out whole groups of each corpus, to a share of its sentences.

    Each folder of `words` is a corpus. A text or a group that is in several corpora counts as one.
    `alike` numbers the sets of near duplicates, none of which is left in two splits.
    """
    per_corpus = [_sentence_counts(Shards(folder)) for folder in words.folders]
    sizes, corpora = np.concatenate(per_corpus), np.arange(len(per_corpus))
    corpus_of = corpora.repeat([len(each) for each in per_corpus])
    keys = words.columns("text_key", "group_key")
    texts, groups = keys["text_key"].to_numpy(), keys["group_key"].to_numpy()
    alike = np.unique(texts, return_inverse=True)[1] if alike is None else alike
    kept, left_out = _filter_documents(sizes > 0, texts, alike, thinning)
    alike = separable(alike, texts, np.where(kept, corpus_of, -1), "a corpus")
    ungrouped = groups == texts
    groups = np.where(ungrouped, least_hashes(alike, np.where(kept, texts, ~np.uint64(0))), groups)

    ends = starts_of(sizes)
    cuts = [_passage_cuts(ends, corpus_of == corpus, kept, ungrouped) for corpus in corpora]
    starts, documents, units, own_keys = _cut_into_passages(ends, cuts, corpus_of, texts, groups)
    kept, corpus_of, sizes = kept[documents], corpus_of[documents], np.diff(starts)

    splits = np.full(len(documents), Split.DROPPED, np.int8)
    shares = {Split.TEST: test_share, Split.VALIDATION: _VALIDATION_FRACTION}
    for corpus in corpora:
        own, earlier = kept & (corpus_of == corpus), kept & (corpus_of < corpus)
        for split in (Split.TRAIN, *shares):
            splits[own & np.isin(units, units[earlier & (splits == split)])] = split
        if (new := own & (splits == Split.DROPPED)).any():
            splits[new] = draw_splits(units[new], sizes[new], shares, seed)
    # Near duplicates in different groups can still have come apart. The held-out one gives way.
    whole = np.array([each is None for each in cuts])[corpus_of]
    first = least_hashes(alike[documents], splits.astype(np.uint64))
    splits[apart := whole & kept & (splits != first)] = Split.DROPPED
    left_out["near_duplicates"] += int(apart.sum())

    for corpus in corpora:
        _check_splits(splits[corpus_of == corpus], int(corpus), len(corpora))
        for split in (Split.TRAIN, Split.VALIDATION) if thinning.fraction < 1 else ():
            rows = np.flatnonzero((corpus_of == corpus) & (splits == split))
            beyond = _beyond_fraction(own_keys[rows], sizes[rows], thinning.fraction, seed)
            splits[rows[beyond]] = Split.DROPPED
    return Selection(starts, splits, groups[documents], documents, corpus_of, left_out)


def _filter_documents(
    kept: NDArray[np.bool_], texts: Hashes, alike: Ints, thinning: Thinning
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    left_out = dict.fromkeys(("excluded", "duplicates", "near_duplicates"), 0)
    if thinning.excluded is not None:
        left_out["excluded"] = int((kept & thinning.excluded).sum())
        kept = kept & ~thinning.excluded
    for reason, keys in (("duplicates", texts), ("near_duplicates", alike)):
        if getattr(thinning, reason):
            rows, kept = np.flatnonzero(kept), np.zeros_like(kept)
            kept[rows[np.unique(keys[rows], return_index=True)[1]]] = True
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


def select_all(words: Shards) -> Selection:
    """Every document as test text."""
    sizes = _sentence_counts(words)
    rows, splits = np.arange(len(sizes)), np.full(len(sizes), Split.TEST, np.int8)
    return Selection(starts_of(sizes), splits, rows.astype(np.uint64), rows, np.zeros_like(rows))


def _sentence_counts(words: Shards) -> Ints:
    return np.concatenate([pc.list_value_length(table["words"]).to_numpy() for table in words])


def _passage_cuts(
    starts: Ints, own: NDArray[np.bool_], kept: NDArray[np.bool_], ungrouped: NDArray[np.bool_]
) -> Ints | None:
    """The sentences at which a corpus of very few documents is cut into passages."""
    count = (own & kept).sum()
    if not 0 < count < _FEW_DOCUMENTS or not ungrouped[own].all():
        return None
    say(f"With only {count} document(s), passages are held out instead of whole documents.")
    length = int(np.clip(np.diff(starts)[own & kept].sum() // _PASSAGES, 2, _LONGEST_PASSAGE))
    return np.arange(starts[:-1][own][0], starts[1:][own][-1], length)


def _cut_into_passages(
    starts: Ints, cuts: Sequence[Ints | None], corpus_of: Ints, texts: Hashes, groups: Hashes
) -> tuple[Ints, Ints, Hashes, Hashes]:
    """Their first sentences, their documents, the units that are split, and keys of their own."""
    made = [each for each in cuts if each is not None]
    if not made:
        return starts, np.arange(len(texts)), groups, texts
    cut = np.union1d(starts, np.concatenate(made))
    documents = starts.searchsorted(cut[:-1], "right") - 1
    own_keys = mix(texts[documents] + (cut[:-1] - starts[documents]).astype(np.uint64))
    was_cut = np.array([each is not None for each in cuts])[corpus_of[documents]]
    return cut, documents, np.where(was_cut, own_keys, groups[documents]), own_keys


def _beyond_fraction(keys: Hashes, sizes: Ints, fraction: float, seed: int) -> Ints:
    """The passages past this fraction of the sentences, in one order, so that fractions nest."""
    order = mix(mix(keys) + np.uint64(seed)).argsort(kind="stable")
    before = sizes[order].cumsum() - sizes[order]
    return np.asarray(order[before >= fraction * sizes.sum()])
