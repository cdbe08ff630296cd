import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jbert_recipes.pretraining.data.collator import Instances
from jbert_recipes.pretraining.data.nsp_pairs import CONSECUTIVE, RANDOM
from jbert_recipes.storage.arrays import IGNORE, starts_of
from jbert_recipes.tokens.stream import TokenStream
from jbert_recipes.tokens.vocabulary import SpecialIds

PAD, UNK, CLS, SEP, MASK = range(5)


def instances_of(documents, length=32, seed=0, corpora=None, **options):
    """Each token's id is its place in the stream plus five, so an instance shows its origin."""
    sentences = starts_of([size for document in documents for size in document])
    tokens = np.arange(sentences[-1], dtype=np.int32) + 5
    stream = TokenStream(
        tokens,
        sentences,
        starts_of([len(document) for document in documents]),
        np.array(corpora or [0] * len(documents)),
        np.isin(tokens % 7, [0, 1, 3]).astype(np.int32),  # words of one, two and four tokens
    )
    special = SpecialIds(PAD, UNK, CLS, SEP, MASK, len(tokens) + 5)
    return Instances(stream, special, length, 0.15, seed, **options)


def unmasked(batch):
    return np.where(batch["labels"] == IGNORE, batch["input_ids"], batch["labels"])


@pytest.fixture(scope="module")
def ordinary():
    rng = np.random.default_rng(0)
    return instances_of([rng.integers(3, 40, rng.integers(1, 30)) for _ in range(200)], 128)


@given(st.lists(st.lists(st.integers(1, 70), min_size=1, max_size=6), min_size=1, max_size=5))
def test_every_instance_is_a_well_formed_pair_or_segment(documents):
    instances = instances_of(documents)
    document_of = np.repeat(np.arange(len(documents)), [sum(document) for document in documents])
    batch = instances.batch(np.arange(40))
    assert batch["input_ids"].shape[1] <= 32
    for n, ids in enumerate(unmasked(batch)):
        length, label = batch["attention_mask"][n].sum(), batch["next_sentence_label"][n]
        assert (ids[0], ids[length - 1]) == (CLS, SEP)
        assert (ids[length:] == PAD).all()
        assert (batch["labels"][n] >= 5).any()
        assert not np.isin(batch["labels"][n], range(5)).any()
        middle = ids.tolist().index(SEP)
        first, second = ids[1:middle] - 5, ids[middle + 1 : length - 1] - 5
        assert batch["token_type_ids"][n, :length].tolist() == [
            int(c > middle) for c in range(length)
        ]
        assert len(first)
        assert (len(second) == 0) == (label == IGNORE)
        for segment in (first, second):
            assert (np.diff(segment) == 1).all()
            assert len(set(document_of[segment])) <= 1
        if label != IGNORE:
            assert second[0] in instances.stream.sentence_starts
            assert (document_of[first[0]] == document_of[second[0]]) == (label == CONSECUTIVE)
            assert label == RANDOM or second[0] == first[-1] + 1


def test_an_instance_depends_only_on_its_position(ordinary):
    positions = np.arange(ordinary.per_epoch - 4, ordinary.per_epoch + 4)
    together = ordinary.batch(positions)
    for n in reversed(range(8)):
        for key, alone in ordinary.batch(positions[n : n + 1]).items():
            assert np.array_equal(
                alone[0],
                together[key][n][: alone.shape[1]] if alone.ndim == 2 else together[key][n],
            )


def test_masks_and_labels_come_at_berts_rates(ordinary):
    batch = ordinary.batch(np.arange(4000))
    masked = batch["labels"] != IGNORE
    shown = batch["input_ids"][masked]
    assert masked.sum() / (unmasked(batch) >= 5).sum() == pytest.approx(0.15, abs=0.005)
    assert (shown == MASK).mean() == pytest.approx(0.8, abs=0.01)
    assert (shown == batch["labels"][masked]).mean() == pytest.approx(0.1, abs=0.01)
    assert shown.min() == MASK

    labels, lengths = batch["next_sentence_label"], batch["attention_mask"].sum(1)
    assert (labels[labels != IGNORE] == RANDOM).mean() == pytest.approx(0.5, abs=0.03)
    assert lengths[labels == RANDOM].mean() == pytest.approx(
        lengths[labels == CONSECUTIVE].mean(), rel=0.05
    )


def test_repeated_passes_reach_every_token_even_in_long_sentences():
    instances = instances_of([[500, 3, 90], [7], [40, 40, 2]])
    seen = unmasked(instances.batch(np.arange(60 * instances.per_epoch)))
    assert set(instances.stream.tokens) <= set(seen.flat)
