"""Between spans and a tag for each token. Tag 0 is O, and class n's B and I are 2n+1 and 2n+2."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.corpus.documents import Entity
from jbert_recipes.storage.arrays import Ints, ranges

LogProbabilities = NDArray[np.float32]
TokenOffsets = NDArray[np.int32]

_SURELY_OUTSIDE = np.log(0.999)
_LONGEST_SEARCH = 4096


def tag_names(classes: Sequence[str]) -> list[str]:
    """Return the IOB2 tags of these `classes`, in the order of their ids."""
    return ["O", *(f"{place}-{name}" for name in classes for place in "BI")]


def to_tags(
    entities: Sequence[Entity], starts: TokenOffsets, ends: TokenOffsets, class_ids: dict[str, int]
) -> Ints:
    """Return a tag for each token of a document.

    A span that cuts a token takes all of it. Of spans that share a token, the longest wins.

    Args:
        entities: The document's spans.
        starts: Where each token starts in the text.
        ends: Where each one ends.
        class_ids: Each class's number.
    """
    tags = np.zeros(len(starts), np.int64)
    firsts = ends.searchsorted([entity["start"] for entity in entities], "right").tolist()
    afters = starts.searchsorted([entity["end"] for entity in entities]).tolist()
    for n in sorted(range(len(entities)), key=lambda n: entities[n]["start"] - entities[n]["end"]):
        covered = tags[firsts[n] : afters[n]]
        if len(covered) and not covered.any():
            covered[:] = 2 * class_ids[entities[n]["label"]] + 2
            covered[0] -= 1
    return tags


def to_runs(tags: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the first token, the end and the class of each entity in these valid `tags`."""
    firsts = np.flatnonzero(tags % 2)
    stops = np.append(np.flatnonzero((tags % 2 == 1) | (tags == 0)), len(tags))
    return firsts, stops[stops.searchsorted(firsts, "right")], tags[firsts] // 2


def are_edges(tags: Ints) -> NDArray[np.bool_]:
    """Return at which tokens of `tags` an entity begins, or has just ended."""
    return np.asarray((tags % 2 == 1) | ((tags == 0) & (np.roll(tags, 1) > 0)))


def best_tags(
    scores: LogProbabilities, opens_document: NDArray[np.bool_], costs: NDArray[np.float32]
) -> Ints:
    """Return the likeliest tags in which every I follows a B or an I of the same class.

    An entity that begins or ends at a token's start pays that token's cost. Only where the
    likeliest tags pay one or break the rule is there a search, out to the nearest tokens that are
    surely O, so the time is linear and nearly all of it in NumPy.

    Args:
        scores: Each token's log-probability of each tag.
        opens_document: Which tokens are the first of a document.
        costs: Each token's cost.
    """
    is_sure = scores[:, 0] > _SURELY_OUTSIDE
    is_cut = opens_document | (is_sure & np.roll(is_sure, 1))
    forced = _forced_cuts(scores, is_cut)
    tags = scores.argmax(1)
    before = np.where(opens_document, 0, np.roll(tags, 1))
    is_cut[forced], before[forced] = True, 0
    is_stray = (tags > 0) & (tags % 2 == 0) & (before != tags) & (before != tags - 1)
    broken = np.flatnonzero(is_stray | (are_edges(tags) & (costs > 0)))
    cuts = np.append(np.flatnonzero(is_cut), len(tags))
    stretches = np.unique(cuts.searchsorted(broken, "right"))
    starts, lengths = cuts[stretches - 1], cuts[stretches] - cuts[stretches - 1]
    order = (-lengths).argsort(kind="stable")
    starts, lengths = starts[order], lengths[order]
    if len(order):
        tags[ranges(starts, lengths)] = _viterbi(scores, costs, starts, lengths)
    return np.asarray(tags, np.int64)


def _forced_cuts(scores: LogProbabilities, is_cut: NDArray[np.bool_]) -> Ints:
    """Where thousands of tokens have no cut, the place that is likeliest to be outside an entity.

    A model that is never sure would otherwise have a whole book searched one token at a time.
    """
    starts = np.arange(0, len(scores) - _LONGEST_SEARCH + 1, _LONGEST_SEARCH)
    tokens = starts[:, None] + np.arange(_LONGEST_SEARCH)
    tokens = tokens[~is_cut[tokens].any(1)]
    outside = np.minimum(scores[tokens - 1, 0], scores[tokens, 0])
    return np.asarray(tokens[:, 0] + outside.argmax(1))


def safest_cut(scores: LogProbabilities, opens_document: NDArray[np.bool_]) -> int:
    """Return where in the second half of the tokens' `scores` an entity is least likely to be cut.

    Decoding the two sides apart changes nothing at a token that `opens_document`, or between two
    tokens that are surely O.
    """
    if not (half := len(scores) // 2):
        return 0
    outside = np.minimum(scores[half - 1 : -1, 0], scores[half:, 0])
    return half + int(np.where(opens_document[half:], np.inf, outside).argmax())


def _viterbi(
    scores: LogProbabilities, costs: NDArray[np.float32], starts: Ints, lengths: Ints
) -> Ints:
    """All the stretches at once, longest first."""
    alive = len(lengths) - lengths[::-1].searchsorted(np.arange(lengths[0]), "right")
    totals = scores[starts].astype(np.float64)
    totals[:, 2::2] = -np.inf
    history = []
    for step, count in enumerate(alive[1:].tolist(), 1):
        live, places = totals[:count], starts[:count] + step
        # B and O may follow anything at a cost, O follows O for nothing, and I only its own two.
        best = live.max(1) - costs[places]
        history.append((live.argmax(1), live[:, 0] >= best, live[:, 1::2] >= live[:, 2::2]))
        live[:, 2::2] = np.maximum(live[:, 1::2], live[:, 2::2])
        live[:, 1::2], live[:, 0] = best[:, None], np.maximum(live[:, 0], best)
        live += scores[places]
    last, firsts = totals.argmax(1), lengths.cumsum() - lengths
    tags = np.empty(lengths.sum(), np.int64)
    for step in range(lengths[0] - 1, -1, -1):
        tag = last[: alive[step]]
        tags[firsts[: len(tag)] + step] = tag
        if step:
            before, from_outside, from_begin = history.pop()
            began = from_begin[np.arange(len(tag)), tag // 2 - 1]
            before[(tag == 0) & from_outside] = 0
            tag[:] = np.where((tag > 0) & (tag % 2 == 0), tag - began, before)
    return tags
