"""What only a whole source shows: its report, splits, ids, copies, spellings and cache."""

import hashlib
import json
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from jbert_recipes import JbertError, classify, evaluate, ner
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.file_splits import file_splits
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.report import reporting_once
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.storage import shards
from jbert_recipes.storage.cache import cache_root
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.dataset import count_unlabelled


def read(path, **options):
    options = ReadOptions(**{"spans": "kept"} | options)
    return read_documents(find_source(path, labelled=True), options, workers=1)


def table(path, **options):
    return pa.concat_tables(read(path, **options))


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def save(folder, name, text, encoding="utf-8"):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding)
    return path


def visits(annotated, count=30):
    """As doccano exports them, with entities in the rows whose numbers are `annotated`."""
    spans = [[0, 2, "地名"]]
    return [
        {"id": n, "text": f"奈良へ{n}回行った。", "label": spans if n in annotated else []}
        for n in range(count)
    ]


def test_a_run_says_what_it_read_even_from_the_cache(tmp_path, capsys):
    rows = "本文,ラベル\n芋を切る。,料理\n銀を出した。,将棋\n塩を加えます。,料理\nまだです。,\n"
    save(tmp_path, "data/train.csv", rows, "cp932")
    save(tmp_path, "data/test.csv", "本文,ラベル\n角を交換した。,将棋\n", "cp932")
    for _ in range(2):
        with reporting_once():
            read(tmp_path / "data")
            read(tmp_path / "data")
        said = capsys.readouterr().err
        assert said.count("Read 5 documents") == 1
        for fact in ("2 .csv files", "cp932", "text=本文", "label=ラベル", "1 test, 4 train"):
            assert fact in said
        assert "2 labels (将棋 2, 料理 2); documents with no label: 1 (20.0%)" in said


@pytest.mark.parametrize(
    "name", ["testset.csv", "testa.csv", "eval.csv", "評価.csv", "テストデータ.csv", "Test_2.csv"]
)
def test_a_held_out_file_is_never_training_data(name):
    assert file_splits(["train.csv", name]) == {"train.csv": "train", name: "test"}


@pytest.mark.parametrize(
    "names",
    [
        ["train.csv", "test.csv", "holdout.csv"],
        ["train.csv", "extra.csv"],
        ["train.csv", "dev.csv", "test.csv", "eval.csv"],
    ],
)
def test_beside_given_splits_an_unclear_file_stops_the_run(names):
    with pytest.raises(JbertError, match=f"{names[-1]}: .* could be .* or .*; put"):
        file_splits(names)


@pytest.mark.parametrize(
    "names",
    [
        ["stress_test.txt", "避難_訓練_3.txt", "memo.txt"],
        ["contest.csv", "restraint.csv"],
        ["train/a.txt", "bus/b.txt", "dev/c.txt"],
    ],
)
def test_a_splits_word_may_be_an_accident(names):
    assert file_splits(names) == {}


def test_ids_are_unique(tmp_path):
    for name in ("a.txt", "a.md", "a#2.txt"):
        save(tmp_path, name, f"{name}の文。")
    documents = table(tmp_path).select(["origin", "id"]).to_pydict()
    assert dict(zip(*documents.values(), strict=True)) == {
        "a#2.txt": "a#2",
        "a.md": "a",
        "a.txt": "a#3",
    }


def test_members_empty_copies_are_no_examples(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for member, share in {"admin": (), "mori": range(15), "ueda": range(15, 29)}.items():
            archive.writestr(f"{member}.jsonl", lines(visits(share)))
    documents = table(tmp_path / "export.zip")
    assert (len(documents), len(pc.list_flatten(documents["entities"]))) == (30, 29)


def test_a_file_that_is_annotated_part_of_the_way_stops_the_run(tmp_path):
    path = save(tmp_path, "half.jsonl", lines(visits(range(18))))
    with pytest.raises(JbertError, match=r"line 19: 12 documents .* not to be annotated"):
        read(path)
    assert len(table(path, skip_bad=True)) == 18
    assert len(table(save(tmp_path, "sparse.jsonl", lines(visits(range(0, 30, 4)))))) == 30


def test_spellings_of_a_label_are_one_class(tmp_path):
    labels = ["Bug", "Bug", "bug", "ＢＵＧ", "バグ", "バグ", unicodedata.normalize("NFD", "バグ")]
    labels += ["1", "1", "1.0", "nan", "NULL", "#N/A"]
    rows = "".join(f"文の{n}番。,{label}\n" for n, label in enumerate(labels))
    documents = table(save(tmp_path, "a.csv", f"text,label\n{rows}"), labelled=True)
    assert documents["label"].to_pylist() == ["Bug"] * 4 + ["バグ"] * 3 + ["1"] * 3 + [None] * 3
    used = Classification.select_examples(documents)
    assert (used.sum(), count_unlabelled(documents, used)) == (10, 3)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "遅い上に高い。", "label": ["配達", "値段"]}, "a list of labels"),
        ({"premise": "雨が降る。", "hypothesis": "晴れだ。", "label": "矛盾"}, "a pair of texts"),
    ],
)
def test_a_task_of_one_text_and_one_class_refuses_other_data(tmp_path, row, message):
    path = save(tmp_path, "a.jsonl", lines([row]))
    with pytest.raises(JbertError, match=f"line 1.*{message}"):
        Classification.select_examples(table(path, labelled=True))
    assert next(iter(evaluate(path, data=path).values())) == 1


def test_scores_count_nested_spans_and_rows_without_a_label(tmp_path):
    row = {"text": "京都大学へ行く。", "label": [[0, 4, "組織"], [0, 2, "地名"]]}
    path = save(tmp_path, "nested.jsonl", lines([row]))
    assert evaluate(path, data=path)["nested_spans"] == 1
    rows = [{"text": f"{label}の文。", "label": label} for label in ("甲", "乙", None)]
    path = save(tmp_path, "classes.jsonl", lines(rows))
    assert evaluate(path, data=path)["unlabelled"] == 1


def test_fine_tuning_counts_them_too(pretrained, tmp_path):
    run = {"model": pretrained, "epochs": 1, "settings": {"max_unknown_rate": 1}}
    rows = [{"text": f"{n}番目の文。", "label": "甲乙"[n % 2] if n < 24 else []} for n in range(29)]
    path = save(tmp_path, "classes.jsonl", lines(rows))
    data = classify(data=path, out=tmp_path / "a", **run)["data"]
    assert (sum(data["documents"].values()), data["unlabelled"]) == (24, 5)
    spans = [[0, 4, "組織"], [0, 2, "地名"]]
    rows = [{"text": f"京都大学へ{n}回行く。", "label": spans} for n in range(24)]
    path = save(tmp_path, "nested.jsonl", lines(rows))
    run["settings"]["flat"] = True
    metrics = ner(data=path, out=tmp_path / "b", **run)
    assert metrics["checks"]["nested_spans"] == metrics["data"]["documents"]["test"] > 0


def copied(documents):
    return documents.map("copy", (), lambda shard: shard, workers=1)


@pytest.mark.parametrize("stage", [lambda documents: documents, copied])
@pytest.mark.parametrize("kept_bytes", [None, 0, -8, -100])
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, stage, kept_bytes):
    monkeypatch.setattr(shards, "SHARD_BYTES", 600)
    texts = [f"{tmp_path.name}の{n}番。" for n in range(20)]
    path = save(tmp_path, "a.jsonl", lines({"text": text} for text in texts))
    shard = stage(read(path)).paths[1]
    data = shard.read_bytes()
    shard.unlink()
    if kept_bytes is not None:
        shard.write_bytes(data[:kept_bytes])
    assert pa.concat_tables(stage(read(path)))["text"].to_pylist() == texts


def test_the_cache_is_its_owners_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    (tmp_path / "jbert").mkdir(mode=0o755)
    assert cache_root().stat().st_mode & 0o777 == 0o700


def test_a_sources_hash_is_the_one_that_stopped_runs_store(tmp_path):
    files = {"a.txt": "短い。", "b/c.txt": "長い。" * 30_000}
    expected = hashlib.sha256()
    for name, text in files.items():
        save(tmp_path, name, text)
        expected.update(name.encode() + hashlib.sha256(text.encode()).digest())
    assert find_source(tmp_path).sha256 == expected.hexdigest()
