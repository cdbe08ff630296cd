import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jbert_recipes.config.loading import load_recipe
from jbert_recipes.corpus.documents import Document, ReadOptions, to_table
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.grouped import Split, draw_splits, draw_stratified_splits
from jbert_recipes.tasks.classification import ClassifyRecipe
from jbert_recipes.tasks.splits import Splitter
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.selection import select_splits
from jbert_recipes.tokens.tokenize import to_words

SHARES = {Split.TEST: 0.1, Split.VALIDATION: 0.1}


def selection_of(corpus):
    documents = read_documents(find_source(corpus), ReadOptions())
    return select_splits(to_words(documents, SentenceRules(), Handling(), 1), 0.1, 0)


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


def labelled_splits(rows, **settings):
    documents = to_table(Document(str(n), **row) for n, row in enumerate(rows))
    alike = np.unique([row["text"].rstrip("!") for row in rows], return_inverse=True)[1]
    keys = load_recipe(ClassifyRecipe, "classify", settings)
    return Splitter(
        documents, np.ones(len(rows), bool), [row.get("label") or "" for row in rows], alike, keys
    ).splits()


def rows_of(count, **each):
    made = ({key: f"{n % size}" for key, size in each.items()} for n in range(count))
    return [{"text": f"文{n}", "label": str(n % 2)} | row for n, row in enumerate(made)]


@pytest.mark.parametrize("each", [{}, {"group": 150}])
def test_a_document_keeps_its_split_when_more_are_added(each):
    rows = rows_of(2000, **each)
    [before], [after] = labelled_splits(rows[:300]), labelled_splits(rows[::-1])
    assert (after[::-1][:300] == before).all()
    assert np.bincount(after) / 2000 == pytest.approx([0.8, 0.1, 0.1], abs=0.05)
    assert (labelled_splits(rows[:300], **{"split.seed": 1})[0] != before).any()


def test_a_new_near_copy_joins_its_original_and_never_takes_it_out_of_training():
    rows = rows_of(300)
    [before] = labelled_splits(rows)
    [after] = labelled_splits(rows + [row | {"text": row["text"] + "!"} for row in rows[:100]])
    assert (after[:100] == after[300:]).all()
    assert (after[:300][before == Split.TRAIN] == Split.TRAIN).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_least_data_has_every_split_and_trains_every_class(seed):
    rows = [*rows_of(6), {"text": "ひとつ", "label": "rare"}]
    [splits] = labelled_splits(rows, **{"split.seed": seed})
    assert set(splits) == {0, 1, 2}
    assert len({row["label"] for row, split in zip(rows, splits, strict=True) if split == 0}) == 3


def test_a_set_phrase_in_every_group_does_not_make_them_one():
    rows = rows_of(400, group=100)
    for row in rows[:100]:
        row["text"] = "特記事項なし"
    [splits] = labelled_splits(rows)
    assert (splits.reshape(4, 100) == splits[:100]).all()
    assert 60 < (splits[:100] == Split.TRAIN).sum() < 95


def test_given_splits_are_kept_and_a_missing_one_is_drawn(tmp_path):
    for n in range(60):
        folder = tmp_path / ("Test" if n < 10 else "train") / ("dev", "ops")[n % 2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.txt").write_text(f"文{n}", "utf-8")
    table = read_documents(find_source(tmp_path, True), ReadOptions(labelled=True)).columns(
        "text", "label", "split"
    )
    assert set(table["label"].to_pylist()) == {"dev", "ops"}
    [splits] = labelled_splits(table.to_pylist())
    assert np.flatnonzero(splits == Split.TEST).tolist() == list(range(10))
    assert Split.VALIDATION in splits
