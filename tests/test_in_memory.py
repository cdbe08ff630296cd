"""A Dataset, DatasetDict or DataFrame goes wherever a file does, and is read as its rows in one."""

import json
import subprocess
import sys
from itertools import count

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, Image, List, Value, load_dataset
from transformers import TrainerCallback

import jbert_recipes
from jbert_recipes import JbertError
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.inputs import as_list

ROWS = [
    {"text": "玉ねぎを切る。", "label": "料理"},
    {"text": "角を交換した。", "label": "将棋"},
    {"text": "⻑ねぎを焼く。", "label": "料理"},  # a radical, as text from a PDF has
    {"text": "玉を囲う。", "label": None},
]
READ = [
    ("玉ねぎを切る。", "料理"),
    ("角を交換した。", "将棋"),
    ("長ねぎを焼く。", "料理"),
    ("玉を囲う。", None),
]


def read(data, *columns, **options):
    source = find_source(data, labelled=True)
    table = read_documents(source, ReadOptions(**{"labelled": True} | options)).columns(*columns)
    return [tuple(row.values()) for row in table.to_pylist()]


def numbered():
    """`ROWS` with a ClassLabel, in which -1 is no label."""
    features = Features(text=Value("string"), label=ClassLabel(names=["将棋", "料理"]))
    columns = {"text": [row["text"] for row in ROWS], "label": [1, 0, 1, -1]}
    return Dataset.from_dict(columns, features)


FORMS = {
    "strings": lambda: Dataset.from_list(ROWS),
    "class labels": numbered,
    "numpy": lambda: numbered().with_format("numpy"),
    "pandas": lambda: numbered().with_format("pandas"),
    "selected": lambda: Dataset.from_list([*ROWS[::-1], ROWS[0]]).select([3, 2, 1, 0]),
    "stream": lambda: numbered().to_iterable_dataset().with_format("arrow"),
    "frame": lambda: pd.DataFrame(ROWS, index=[7, 7, "a", None]),
    "categories": lambda: pd.DataFrame(ROWS).astype({"label": "category", "text": "string"}),
    "arrow frame": lambda: pd.DataFrame(ROWS).convert_dtypes(dtype_backend="pyarrow"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_rows_are_the_same_source_in_any_form(form, jsonl):
    data = FORMS[form]()
    assert read(data, "text", "label") == read(jsonl(ROWS), "text", "label") == READ
    assert find_source(data).sha256 == find_source(Dataset.from_list(ROWS)).sha256
    assert [document.label for document in documents_from(data, ReadOptions())] == [
        label for _, label in READ
    ]


def test_other_rows_are_another_source():
    data = numbered()
    others = [
        data,
        data.select([1, 0, 2, 3]),
        data.filter(lambda row: row["label"] >= 0),
        data.cast_column("label", ClassLabel(names=["甲", "乙"])),
        DatasetDict(train=data.take(2), test=data.skip(2)),
        DatasetDict(train=data.take(3), test=data.skip(3)),
        DatasetDict(train=data.take(3), validation=data.skip(3)),
    ]
    assert len({find_source(other).sha256 for other in others}) == len(others)


def test_only_what_the_dataset_shows_is_read():
    data = numbered()
    assert read(data.with_format("numpy", ["text"]), "label") == [(None,)] * 4
    assert read(data.with_format("numpy", ["text"], True), "text", "label") == READ
    with_picture = data.add_column("photo", [{"path": "none.png", "bytes": None}] * 4)
    assert read(with_picture.cast_column("photo", Image()), "text", "label") == READ


def test_a_transform_is_applied_once_so_that_the_hash_fits_the_rows():
    calls = count(1)
    data = numbered().with_transform(
        lambda batch: {"text": [f"{next(calls)}番" for _ in batch["text"]]}
    )
    assert read(data, "text") == [("1番",), ("2番",), ("3番",), ("4番",)]


def test_class_names_are_kept_inside_lists_and_spans():
    tags = List(ClassLabel(names=["O", "B-人名", "I-人名"]))
    words = {"tokens": [["山田", "太郎", "が", "来た"]], "ner_tags": [[1, 2, 0, 0]]}
    tagged = Dataset.from_dict(words, Features(tokens=List(Value("string")), ner_tags=tags))
    span = {"start": Value("int32"), "end": Value("int32"), "label": ClassLabel(names=["人名"])}
    spans = Dataset.from_dict(
        {"text": ["山田太郎が来た"], "entities": [[{"start": 0, "end": 4, "label": 0}]]},
        Features(text=Value("string"), entities=List(span)),
    )
    expected = [("山田太郎が来た", [{"start": 0, "end": 4, "label": "人名"}])]
    for data in (tagged, spans, spans.to_pandas().assign(entities=[[(0, 4, "人名")]])):
        assert read(data, "text", "entities", spans="required") == expected
    with pytest.raises(JbertError, match=r"^the DataFrame, row 1: the tags are numbers"):
        read(tagged.to_pandas(), "text", spans="required")


def test_splits_are_kept(capsys):
    data = Dataset.from_list([row | {"split": "train"} for row in ROWS])
    splits = DatasetDict(train=data.take(2), dev=data.select([2]), test=data.skip(3))
    expected = [("train",), ("train",), ("validation",), ("test",)]
    assert read(splits, "split") == expected
    assert "Read 4 documents from the DatasetDict: " in capsys.readouterr().err
    assert read({key: split.to_pandas() for key, split in splits.items()}, "split") == expected

    splits["unsupervised"] = data.take(1)
    with pytest.raises(JbertError, match=r"^the DatasetDict\[unsupervised\]: beside train"):
        read(splits, "split")
    assert read(splits, "split", labelled=False) == [*expected, ("train",)]


def test_a_frames_odd_cells_and_index():
    frame = pd.DataFrame(
        {
            "本文": ["一つ目。", "二つ目。", np.nan, "四つ目。"],
            "label": [1, np.nan, 2, 3],
            "group": np.array([5, "甲", pd.NA, pd.Timestamp("2024-01-02")], object),
            0: [pd.NaT, {1: {2, 3}}, np.arange(2), b"\xff"],
        },
        index=pd.MultiIndex.from_arrays([list("abcd"), range(4)], names=["id", None]),
    )
    assert read(frame, "id", "text", "label", "group") == [
        ("a", "一つ目。", "1", "5"),
        ("b", "二つ目。", None, "甲"),
        ("c", "", "2", None),
        ("d", "四つ目。", "3", "2024-01-02 00:00:00"),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"text": ["文。", 3]}), "the DataFrame, row 2: the text is of type int"),
        (pd.DataFrame({"a": [1], "b": [2]}), "the DataFrame, row 1: no column text or 本文 among"),
        (pd.DataFrame([["甲", "乙"]], columns=["text"] * 2), "the DataFrame, row 1: the text cou"),
        (pd.DataFrame(), "the DataFrame holds no text"),
        (DatasetDict(), "the DatasetDict holds no text"),
        (pd.Series(["文。"]), "data must be a path, a Dataset, a DatasetDict or a DataFrame"),
    ],
)
def test_bad_data_gets_one_line_that_names_the_object(data, message):
    with pytest.raises(JbertError, match=f"^{message}"):
        read(data, "text")


def test_a_dataset_counts_as_one_input(tmp_path):
    data = numbered()
    for one in ("a", tmp_path, data, data.to_pandas(), DatasetDict(train=data)):
        assert [id(item) for item in as_list(one)] == [id(one)]
    assert as_list((data, "a")) == [data, "a"]
    assert as_list(None) == []


def test_finding_a_file_imports_neither_datasets_nor_pandas(jsonl):
    code = (
        "import sys; from jbert_recipes.corpus.sources.resolve import find_source;"
        "find_source(sys.argv[1]); print({'datasets', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, jsonl(ROWS)]).strip() == b"set()"


# The commands. Each gives what it gives for the same rows in a file.

PRETRAINING = {"test_tokens": 200, "precision": "fp32", "phases": [{"length": 32, "share": 1}]}
FINE_TUNING = {"length": 32, "precision": "fp32"}


@pytest.fixture
def rows(sample):
    return [{name: row[name] for name in ("text", "label", "entities")} for row in sample[:60]]


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_pretraining(rows, jsonl, tmp_path, capsys):
    class Crash(TrainerCallback):
        def on_step_begin(self, args, state, control, **kwargs):
            if state.global_step == 2:
                raise ZeroDivisionError

    def pretrain(name, corpus, exclude, callbacks=()):
        options = {"corpus": corpus, "exclude": exclude, "out": tmp_path / name}
        settings = PRETRAINING | {"checkpoint.steps": 1}
        return jbert_recipes.pretrain(
            "demo", steps=3, settings=settings, callbacks=callbacks, **options
        )

    data = Dataset.from_list(rows)
    pretrain("file", jsonl(rows), jsonl(rows[:5], "labelled.jsonl"))
    with pytest.raises(ZeroDivisionError):
        pretrain("memory", data, pd.DataFrame(rows[:5]), [Crash()])
    # The same rows are the same run, and other rows are not.
    pretrain("memory", [pd.DataFrame(rows)], data.take(5))
    assert "Resuming" in capsys.readouterr().err
    assert weights(tmp_path / "memory") == weights(tmp_path / "file")
    with pytest.raises(JbertError, match="--out"):
        pretrain("memory", data.skip(1), data.take(5))

    scores = jbert_recipes.evaluate(tmp_path / "file", data=jsonl(rows[:5]))
    assert jbert_recipes.evaluate(tmp_path / "file", data=data.take(5)) == scores


@pytest.mark.parametrize("task", ["classify", "ner"])
def test_fine_tuning_scoring_and_predicting(task, rows, pretrained, jsonl, tmp_path):
    splits = {"train": rows[:40], "validation": rows[40:48], "test": rows[48:]}
    (tmp_path / "files").mkdir()
    files = {key: jsonl(part, f"files/{key}.jsonl") for key, part in splits.items()}
    data = DatasetDict({key: Dataset.from_list(splits[key]) for key in sorted(splits)})
    data = data.class_encode_column("label")
    for name, source in (("file", tmp_path / "files"), ("memory", data)):
        metrics = getattr(jbert_recipes, task)(
            model=pretrained, data=source, out=tmp_path / name, epochs=1, settings=FINE_TUNING
        )
    model = tmp_path / "memory"
    assert weights(model) == weights(tmp_path / "file")
    assert metrics["data"]["documents"] == {key: len(part) for key, part in splits.items()}

    def without_ids(results):
        return [result | {"id": None} for result in results]

    scores = jbert_recipes.evaluate(model, data=files["test"])
    results = without_ids(jbert_recipes.predict(model, files["test"]))
    predictor = jbert_recipes.load(model)
    for test in (data["test"], pd.DataFrame(splits["test"]), DatasetDict(test=data["test"])):
        assert jbert_recipes.evaluate(model, data=test) == scores
        assert without_ids(jbert_recipes.predict(model, test)) == results
        assert without_ids(predictor(test)) == results


def test_audit_and_tokenize(rows, pretrained, jsonl, tmp_path):
    frame, file = pd.DataFrame(rows), jsonl(rows)
    assert jbert_recipes.audit(frame) == jbert_recipes.audit(file)
    counts = jbert_recipes.tokenize(file, model=pretrained, out=tmp_path / "file")
    assert jbert_recipes.tokenize(frame, model=pretrained, out=tmp_path / "memory") == counts


def test_a_dataset_folder(tmp_path):
    data = DatasetDict(train=numbered().take(3), test=numbered().skip(3))
    jbert_recipes.dataset(data, out=tmp_path / "out")
    built = load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    assert [(row["text"], row["label"]) for key in data for row in built[key]] == READ
    with pytest.raises(JbertError, match="already holds something else"):
        jbert_recipes.dataset(numbered(), out=tmp_path / "out")


def test_what_load_corpus_returns_can_be_given_back(rows, jsonl):
    rows = [row | {"group": f"患者{number % 7}"} for number, row in enumerate(rows)]
    rows[0]["split"] = "test"
    loaded = jbert_recipes.load_corpus(jsonl(rows))
    assert list(loaded["entities"]) == [row["entities"] for row in rows]
    assert jbert_recipes.load_corpus(loaded).to_list() == loaded.to_list()
    assert jbert_recipes.load_corpus(loaded.to_pandas()).to_list() == loaded.to_list()


def test_a_study(rows, tmp_path):
    recipe = {
        "inputs": {"corpus": None, "data": None},
        "seeds": 1,
        "pretraining": PRETRAINING | {"size": "tiny", "steps": 2},
        "fine_tuning": FINE_TUNING | {"epochs": 1},
        "domain_tokens": 200,
        "arms": {"scratch": {"corpus": "$corpus"}},
        "tasks": {"topics": {"data": "$data", "split": {"test": 0.2}}},
    }
    (path := tmp_path / "study.yaml").write_text(json.dumps(recipe))
    data = Dataset.from_list(rows).remove_columns("entities")
    report = jbert_recipes.study(path, corpus=data, data=data.to_pandas(), out=tmp_path / "out")
    assert list(report["tasks"]) == ["topics"]
    assert len(list((tmp_path / "out/models").rglob("model.safetensors"))) == 2
