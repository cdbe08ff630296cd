"""Which sentences of a pretraining corpus go to which split."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from jbert_recipes.corpus.shards import Shards
from jbert_recipes.corpus.splits import Keys, Split, Splits, draw_splits, mix
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.tokens.tokenize import starts_of

# With fewer documents than this, no draw of whole ones comes near 9:1.
_FEW_DOCUMENTS = 10
_PASSAGES, _LONGEST_PASSAGE = 100, 200
# Taken from the training side, and trained on unless the run has to watch for overfitting.
_VALIDATION_SHARE = 0.04


@dataclass(frozen=True)
class Selection:
    """The corpus's sentences, in order, as passages. A passage is normally a whole document."""

    starts: NDArray[np.int64]  # each passage's first sentence, and then the end
    splits: Splits
    groups: Keys
    documents: NDArray[np.int64]  # the row that each passage came from
    duplicates: int

    @property
    def key(self) -> str:
        return hashlib.sha256(self.starts.tobytes() + self.splits.tobytes()).hexdigest()

    def passages_of(self, first_sentence: int, count: int) -> NDArray[np.int64]:
        """The passage of each of these sentences."""
        return self.starts.searchsorted(first_sentence + np.arange(count), "right") - 1


def select(words: Shards, test_share: float, seed: int) -> Selection:
    """Drop blank and repeated documents, and hold out whole groups to a share of the sentences."""
    sizes = np.concatenate([pc.list_value_length(table["words"]).to_numpy() for table in words])
    keys = words.columns("text_key", "group_key")
    texts, groups = keys["text_key"].to_numpy(), keys["group_key"].to_numpy()
    kept = np.zeros(len(sizes), bool)
    kept[np.unique(texts, return_index=True)[1]] = True
    duplicates = int((~kept & (sizes > 0)).sum())
    kept &= sizes > 0

    starts, documents, units = starts_of(sizes), np.arange(len(sizes)), groups
    if kept.sum() < _FEW_DOCUMENTS and (groups == texts).all():
        say(
            f"With only {kept.sum()} document(s), passages are held out instead of whole documents."
        )
        length = int(np.clip(sizes[kept].sum() // _PASSAGES, 2, _LONGEST_PASSAGE))
        cuts = np.union1d(starts, np.arange(0, starts[-1], length))
        documents = starts.searchsorted(cuts[:-1], "right") - 1
        units = mix(texts[documents] + (cuts[:-1] - starts[documents]).astype(np.uint64))
        starts, kept = cuts, kept[documents]

    splits = np.full(len(documents), Split.DROPPED, np.int8)
    shares = {Split.TEST: test_share, Split.VALIDATION: _VALIDATION_SHARE}
    splits[kept] = draw_splits(units[kept], np.diff(starts)[kept], shares, seed)
    if Split.TEST not in splits:
        raise JbertError("the corpus is one group or one passage, so no test text can be held out")
    return Selection(starts, splits, groups[documents], documents, duplicates)
