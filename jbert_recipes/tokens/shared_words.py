"""Counting a corpus's words, and choosing those that do not belong to one person."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.people import Division, possible_people, without_large_parts
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.storage.arrays import Ints, unnest
from jbert_recipes.storage.shards import Shards
from jbert_recipes.tokens.personal import Risk, assess_risks, is_long_number, marks_a_person
from jbert_recipes.tokens.selection import Selection

Flags = NDArray[np.bool_]

# Without groups, several documents may be about one person although nothing shows it.
_DOCUMENTS_FOR_A_POSSIBLE_NAME, _DOCUMENTS_FOR_A_LIKELY_NAME = 20, 200
# A word is a likely name if this fraction of its uses are within this many words of a title or
# another word that `marks_a_person`.
_MARKED_FRACTION, _MARK_REACH = 1 / 3, 3
# For ordinary words only small folders count, or a few classes would each lose their words.
_SMALL_FOLDER = 0.1


def count_words(words: Shards, selection: Selection) -> dict[str, int]:
    """Count how often each of `words` occurs in the training and validation text of `selection`."""
    counts: Counter[str] = Counter()
    for distinct, word_ids, passages in _occurrences(words, selection):
        training = selection.splits[passages] < Split.TEST
        found = np.bincount(word_ids[training], minlength=len(distinct)).tolist()
        counts.update(dict(zip(distinct.to_pylist(), found, strict=True)))
    return dict(+counts)


def shared_words(
    documents: Shards, words: Shards, selection: Selection, counts: dict[str, int], min_groups: int
) -> list[str]:
    """Return the words that are spread widely enough for tokens to be learnt from them.

    A word must occur in `min_groups` groups, and in as many of the folders, file names or other
    things that may stand for people (in all, if there are fewer). Long numbers never qualify.

    Args:
        documents: The corpora's documents.
        words: Their words, from `to_words`.
        selection: The split and group of each passage. Test text does not count.
        counts: The candidate words, from `count_words`.
        min_groups: How many groups a word must occur in.
    """
    training = selection.splits < Split.TEST
    groups = selection.groups.view(np.int64)[training]
    minimum = min(min_groups, len(np.unique(groups)))
    candidates = [
        word
        for word, count in counts.items()
        if count >= minimum and len(word) > 1 and not is_long_number(word)
    ]
    if min_groups == 1 or not candidates:
        return candidates
    spread = _WordSpread(words, selection, pa.array(candidates, pa.string()))
    shared = spread.occurs_in_parts(np.ones(len(candidates), bool), training, groups, minimum)
    risk = np.full(len(candidates), Risk.NONE)
    risk[shared] = assess_risks(compress(candidates, shared))
    names = risk > Risk.NONE

    # Each corpus is judged alone, or a small one would lose its words beside a general one.
    accepted, first_row = np.zeros_like(shared), 0
    for corpus, folder in enumerate(documents.folders):
        table = Shards(folder).columns("id", "origin", "group", "owners")
        passages = training & (selection.corpora == corpus)
        rows = selection.documents[passages] - first_row
        first_row += len(table)
        kept = shared & ~accepted
        if table["group"].take(rows).null_count:
            found_in, is_marked = spread.count_uses(kept & names, passages)
            is_likely = is_marked | (risk == Risk.LIKELY)
            needed = np.where(
                is_likely, _DOCUMENTS_FOR_A_LIKELY_NAME, _DOCUMENTS_FOR_A_POSSIBLE_NAME
            )
            kept &= ~names | (found_in >= needed.clip(min_groups))
        people = possible_people(table.take(rows))
        small = without_large_parts(people, _SMALL_FOLDER)
        for kind, divisions in ((names, people), (~names, small)):
            for division in divisions:
                minimum = min(min_groups, len(np.unique(division)))
                kept = kept & ~kind | spread.occurs_in_parts(
                    kept & kind, passages, division, minimum
                )
        accepted |= kept
    return list(compress(candidates, accepted))


@dataclass(frozen=True)
class _WordSpread:
    """Finds how widely the `candidates` are spread over a corpus, one shard at a time."""

    words: Shards
    selection: Selection
    candidates: pa.Array

    def occurs_in_parts(
        self, wanted: Flags, passages: Flags, division: Division, minimum: int
    ) -> Flags:
        """Flag the `wanted` candidates that are in `minimum` parts of `passages`' `division`."""
        if not wanted.any():
            return wanted
        part_of = np.full(len(passages), -1)
        part_of[passages] = np.unique(division, return_inverse=True)[1]
        texts = self.candidates.filter(wanted)
        # Each word's first few parts. The last column stands for all other words, and is full.
        seen_in = np.full((minimum, len(texts) + 1), -1, np.int32)
        seen_in[:, -1] = 0
        for distinct, word_ids, passage in _occurrences(self.words, self.selection):
            index = pc.index_in(distinct, texts).fill_null(len(texts)).to_numpy()
            pending = np.flatnonzero((seen_in[-1, index] < 0)[word_ids])
            word, part = index[word_ids[pending]], part_of[passage[pending]]
            word, part = word[part >= 0], part[part >= 0]
            for slot in seen_in:
                vacant = slot[word] < 0
                slot[word[vacant]] = part[vacant]
                elsewhere = slot[word] != part
                word, part = word[elsewhere], part[elsewhere]
        found = wanted.copy()
        found[wanted] = seen_in[-1, :-1] >= 0
        return found

    def count_uses(self, wanted: Flags, passages: Flags) -> tuple[Ints, Flags]:
        """Count the `passages` with each `wanted` candidate, and say if they use it as a name."""
        size = len(wanted)
        found_in, times, marked = np.zeros((3, size), np.int64)
        for distinct, word_ids, passage in _occurrences(self.words, self.selection):
            index = pc.index_in(distinct, self.candidates).fill_null(size).to_numpy()
            at = np.flatnonzero(np.append(wanted, False)[index][word_ids] & passages[passage])
            word = index[word_ids[at]]
            found_in += np.bincount(np.unique(passage[at] * size + word) % size, minlength=size)
            is_mark = np.fromiter(map(marks_a_person, distinct.to_pylist()), bool)
            near = (at[:, None] + np.arange(-_MARK_REACH, _MARK_REACH + 1)).clip(
                0, len(word_ids) - 1
            )
            is_near = (is_mark[word_ids[near]] & (passage[near] == passage[at, None])).any(axis=1)
            times += np.bincount(word, minlength=size)
            marked += np.bincount(word[is_near], minlength=size)
        return found_in, marked > _MARKED_FRACTION * times


def _occurrences(words: Shards, selection: Selection) -> Iterator[tuple[pa.Array, Ints, Ints]]:
    """Yield, for each shard, its distinct words, and the word and passage of each occurrence."""
    first_sentence = 0
    for table in words:
        sentences, _ = unnest(table["words"])
        occurrences, starts = unnest(sentences)
        passages = selection.passages_of(first_sentence, len(sentences)).repeat(np.diff(starts))
        first_sentence += len(sentences)
        yield occurrences.dictionary, occurrences.indices.to_numpy(), passages
