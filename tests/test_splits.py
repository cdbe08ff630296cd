import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources import find_source
from jbert_recipes.corpus.splits import Split, draw_splits, draw_stratified_splits
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.selection import select
from jbert_recipes.tokens.tokenize import to_words

SHARES = {Split.TEST: 0.1, Split.VALIDATION: 0.1}


def selection_of(corpus):
    documents = read_documents(find_source(corpus), ReadOptions())
    return select(to_words(documents, SentenceRules(), Handling(), 1), 0.1, 0)


def test_a_tenth_of_the_sentences_are_held_out_whatever_the_order():
    rng = np.random.default_rng(0)
    groups, sizes = np.arange(500, dtype=np.uint64), rng.geometric(0.02, 500)
    splits = draw_splits(groups, sizes, SHARES, 0)
    assert abs(sizes[splits == Split.TEST].sum() / sizes.sum() - 0.1) < 0.002
    order = rng.permutation(500)
    assert (draw_splits(groups[order], sizes[order], SHARES, 0) == splits[order]).all()
    assert (draw_splits(groups, sizes, SHARES, 1) != splits).any()


def test_each_class_is_split_eight_one_one():
    labels = np.repeat([0, 1, 2], [870, 511, 30])
    keys = np.arange(len(labels), dtype=np.uint64)
    splits = draw_stratified_splits(labels, keys, keys, SHARES, 0)
    counts = [np.bincount(splits[labels == label]).tolist() for label in range(3)]
    assert counts == [[696, 87, 87], [409, 51, 51], [24, 3, 3]]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 90), st.integers(0, 90)), min_size=1))
def test_neither_a_group_nor_a_text_straddles_splits(rows):
    labels, groups, texts = np.array(rows).T
    splits = draw_stratified_splits(
        labels, groups.astype(np.uint64), texts.astype(np.uint64), SHARES, 0
    )
    assert Split.TRAIN in splits
    for keys in (groups, texts):
        assert all(len(set(splits[keys == key])) == 1 for key in keys)


def test_pretraining_drops_blanks_and_duplicates_and_keeps_groups_whole(sample, jsonl):
    rows = [{"text": row["text"], "group": n // 4} for n, row in enumerate(sample[:200])]
    selection = selection_of(jsonl([*rows, {"text": " "}, {"text": rows[0]["text"] + "\n"}]))
    assert selection.left_out["duplicates"] == 1
    assert (selection.splits[200:] == Split.DROPPED).all()
    by_group = selection.splits[:200].reshape(50, 4)
    assert (by_group == by_group[:, :1]).all()


def test_one_long_file_is_split_by_passages(sample, tmp_path):
    (tmp_path / "all.txt").write_text("\n".join(row["text"] for row in sample), "utf-8")
    selection = selection_of(tmp_path / "all.txt")
    sizes = np.diff(selection.starts)
    assert 0.09 < sizes[selection.splits == Split.TEST].sum() / sizes.sum() < 0.11
