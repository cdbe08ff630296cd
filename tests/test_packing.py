"""The papers' instances, whole-word masks, negatives from the same document, and weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_instances import CLS, MASK, SEP, instances_of, unmasked

from jbert_recipes.pretraining.data.nsp_pairs import CONSECUTIVE, RANDOM
from jbert_recipes.storage.arrays import IGNORE

RNG = np.random.default_rng(0)
# JLBERT's sentences average 48 tokens, and 7% are over 128.
LEGAL = [RNG.lognormal(3.45, 0.95, RNG.integers(1, 200)).astype(int) + 1 for _ in range(300)]


def segments(batch):
    """Each instance's two segments as places in the stream, and its label."""
    rows = zip(unmasked(batch), batch["attention_mask"], batch["next_sentence_label"], strict=True)
    for ids, real, label in rows:
        middle = ids.tolist().index(SEP)
        assert (ids[0], ids[real.sum() - 1]) == (CLS, SEP)
        yield ids[1:middle] - 5, ids[middle + 1 : real.sum() - 1] - 5, label


@given(
    documents=st.lists(
        st.lists(st.integers(1, 50), min_size=1, max_size=7), min_size=1, max_size=4
    ),
    layout=st.sampled_from(["windows", "packed", "sentence_pairs"]),
    negatives=st.sampled_from(["other_document", "same_document", None]),
    whole_words=st.booleans(),
)
def test_every_kind_of_instance_is_what_its_label_says(documents, layout, negatives, whole_words):
    options = {"layout": layout, "negatives": negatives, "whole_words": whole_words}
    instances = instances_of(documents, max_masks=3, **options)
    document_of = np.repeat(np.arange(len(documents)), [sum(document) for document in documents])
    sizes = [size for document in documents for size in document]
    sentence_of = np.repeat(np.arange(len(sizes)), sizes)
    batch = instances.batch(np.arange(40))
    assert batch["attention_mask"].sum(1).max() <= instances.longest <= 32
    assert np.isin((batch["labels"] >= 5).sum(1), [1, 2, 3]).all()
    assert not np.isin(batch["labels"], range(5)).any()
    assert np.array_equal(instances.batch(np.array([33]))["labels"][0, :8], batch["labels"][33, :8])
    for first, second, label in segments(batch):
        assert len(first)
        assert (len(second) == 0) == (label == IGNORE)
        assert negatives or label == IGNORE
        for segment in (first, second):
            assert (np.diff(segment) == 1).all()
            assert len(set(document_of[segment])) <= 1
            assert layout != "sentence_pairs" or len(set(sentence_of[segment])) <= 1
        if label == IGNORE:
            continue
        is_same = document_of[first[0]] == document_of[second[0]]
        assert is_same == (label == CONSECUTIVE or negatives == "same_document")
        follows = is_same and sentence_of[second[0]] == sentence_of[first[-1]] + 1
        assert not {*first} & {*second}
        assert label == CONSECUTIVE or not follows
        # Truncation can take whole sentences from between the two.
        truncated = layout != "windows" and len(first) + len(second) == 29
        assert label == RANDOM or follows or (truncated and second[0] > first[-1])


@pytest.mark.parametrize(("length", "most"), [(128, 20), (512, 80), (512, 20)])
@pytest.mark.parametrize("negatives", ["other_document", "same_document"])
def test_the_statistics_are_the_papers(length, most, negatives):
    instances = instances_of(LEGAL, length, layout="packed", max_masks=most, negatives=negatives)
    batch = instances.batch(np.arange(6000))
    masked, lengths = batch["labels"] != IGNORE, batch["attention_mask"].sum(1)
    assert masked.sum(1).tolist() == [min(most, max(1, round(0.15 * n))) for n in lengths.tolist()]
    shown = batch["input_ids"][masked]
    assert (shown == MASK).mean() == pytest.approx(0.8, abs=0.01)
    assert (shown == batch["labels"][masked]).mean() == pytest.approx(0.1, abs=0.01)
    labels = batch["next_sentence_label"]
    assert (labels == RANDOM).mean() == pytest.approx(0.5, abs=0.025)
    assert (labels == CONSECUTIVE).mean() == pytest.approx(0.5, abs=0.025)


def test_a_pass_puts_back_what_negatives_leave_and_one_document_in_ten_is_short():
    instances = instances_of([[5] * 500] * 400, 128, layout="packed")
    batch = instances.batch(np.arange(instances.per_epoch))
    pairs = list(segments(batch))
    short = {first[0] // 2500 for first, second, _ in pairs if len(first) + len(second) < 125}
    full = {first[0] // 2500 for first, second, _ in pairs if len(first) + len(second) == 125}
    assert len(short - full) / 400 == pytest.approx(0.1, abs=0.04)
    # Every sentence is in a first segment, or in the second one of a true pair.
    own = [first for first, _, _ in pairs] + [b for _, b, label in pairs if label == CONSECUTIVE]
    assert len(np.unique(np.concatenate(own))) > 0.998 * 2500 * 400
    assert sum(map(len, own)) < 1.005 * 2500 * 400


def test_too_long_a_pair_loses_tokens_from_both_ends_of_its_longer_side():
    instances = instances_of([[100, 9]] * 2000, layout="packed")
    true = [(a, b) for a, b, label in segments(instances.batch(np.arange(2000))) if label == 0]
    assert {(len(a), len(b)) for a, b in true} == {(20, 9)}
    from_the_front = np.array([a[0] % 109 for a, _ in true])
    # As 80 tosses of a coin would fall.
    assert (from_the_front.mean(), from_the_front.var()) == pytest.approx((40, 20), rel=0.15)


@pytest.mark.parametrize("layout", ["windows", "packed"])
def test_whole_words_are_masked_together_at_the_same_rate(layout):
    plain, whole = (instances_of(LEGAL, 128, layout=layout, whole_words=w) for w in (False, True))
    batch = whole.batch(np.arange(2000))
    ids, masked = unmasked(batch), batch["labels"] != IGNORE
    continues = (whole.stream.word_starts[ids[:, 1:] - 5] == 0) & (ids[:, 1:] >= 5)
    continues &= ids[:, :-1] >= 5
    assert continues.any()
    assert (masked[:, 1:] == masked[:, :-1])[continues].all()
    usual = (plain.batch(np.arange(2000))["labels"] != IGNORE).sum()
    assert masked.sum() == pytest.approx(usual, rel=0.02)


@pytest.mark.parametrize("layout", ["windows", "packed"])
@pytest.mark.parametrize(("weights", "share"), [(None, 0.05), ([1, 1], 0.5), ([1, 3], 0.75)])
def test_corpora_are_concatenated_or_give_their_weights_share_of_tokens(layout, weights, share):
    documents, corpora = [[20] * 95] * 50 + [[5, 5]] * 500, [0] * 50 + [1] * 500
    instances = instances_of(documents, 64, corpora=corpora, weights=weights, layout=layout)
    firsts = [
        (a[0] >= 95_000, len(a) + len(b)) for a, b, _ in segments(instances.batch(np.arange(9000)))
    ]
    second = sum(size for is_second, size in firsts if is_second)
    assert second / sum(size for _, size in firsts) == pytest.approx(
        share, abs=0.04 if weights else 0.12
    )
