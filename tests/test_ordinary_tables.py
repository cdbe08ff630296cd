"""Ordinary tables are read with no option, and what comes late in a table still counts."""

import json
from collections import Counter

import pyarrow as pa
import pytest
from saving_documents import delimited, saved, workbook, write

from jbert_recipes import JbertError
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.file_splits import file_splits
from jbert_recipes.corpus.labels.reconciling import NO_ENTITY
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.inference.writers import Output
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.ner import Ner

SHORT = [f"第{n}倉庫の棚卸しは来週の水曜日に行うことになりました。" for n in range(4)]
LONG = [text * 3 for text in SHORT]
TITLE = "倉庫の棚卸しの日程と当日の持ち物について"
ADDRESS = "北海道札幌市中央区大通西三丁目中央倉庫二階"


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        source = find_source(write(tmp_path, {name: content}) / name, labelled=True)
        tables = read_documents(source, ReadOptions(spans="kept", **options), workers=1)
        return pa.concat_tables(tables).to_pydict()

    return read


ORDINARY = {
    "subject.csv": delimited([["件名", "内容"], *([TITLE, t] for t in LONG)]),
    "address.csv": delimited([["住所", "内容"], *([ADDRESS, t] for t in LONG)]),
    "form.csv": delimited([["日時", "ご意見をお聞かせください"], *(["2024/4/1", t] for t in LONG)]),
    "years.csv": delimited([["id", "内容", "2024"], *([n, t, 5] for n, t in enumerate(LONG))]),
    "titled.csv": delimited([["一覧", "総務部"], ["本文", "担当"], *([t, "林"] for t in LONG)]),
    "numbered.csv": delimited(
        [["一覧", "部", "課"], ["text", "label", "2024"], *([t, "甲", 1] for t in LONG)]
    ),
    "flags.csv": delimited(
        [["text", "分類", "既読", "返信"], *([t, "甲", n % 2, n // 2] for n, t in enumerate(LONG))]
    ),
    "replies.jsonl": lines({"text": t, "replies": [{"text": TITLE}]} for t in LONG),
    "notes.jsonl": lines({"body": t, "notes": [{"note": TITLE}]} for t in LONG),
    "strings.json": json.dumps({"data": LONG}),
    "pandas.json": json.dumps({"body": dict(enumerate(LONG))}),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_table_needs_no_option(read, name):
    found = read(name, ORDINARY[name])
    assert (found["text"], found["labels"]) == (LONG, [None] * 4)


@pytest.mark.parametrize(
    "value",
    [
        {"text": TITLE, "items": [{"発言": t} for t in SHORT]},
        {"about": TITLE * 9, "発言": SHORT},
        [{"会議": TITLE, "発言": SHORT[:2]}, {"会議": TITLE, "発言": SHORT[2:]}],
    ],
)
def test_a_description_does_not_hide_a_list(read, value):
    with pytest.raises(JbertError, match=r"or 発言; .*--text-column"):
        read("a.json", json.dumps(value))
    assert read("a.json", json.dumps(value), text_column="発言")["text"] == SHORT


def test_a_first_row_with_a_date_may_be_data(read):
    with pytest.raises(JbertError, match="the header or a document"):
        read("a.csv", delimited([["2024/4/1", "了解"], *(["2024/4/2", t] for t in SHORT)]))


def test_an_address_is_no_text_under_any_name(read):
    task = {"data": {"memo": f"/data/upload/1/{TITLE}.txt"}, "annotations": [{"result": []}]}
    with pytest.raises(JbertError, match="memo is the address of a file"):
        read("a.json", json.dumps([task]))


def test_yes_no_columns_in_a_table_that_is_sorted_by_them(read):
    rows = [[f"{n}番", int(n < 250), int(n >= 250)] for n in range(300)]
    found = read("a.csv", delimited([["text", "甲", "乙"], *rows]))
    assert found["labels"] == [["甲"]] * 250 + [["乙"]] * 50


def test_a_comma_joins_labels_only_if_every_part_is_one(read):
    rows = zip(SHORT, ["甲", "乙", "甲, 乙", "甲,丙"], strict=True)
    found = read("a.csv", delimited([["text", "label"], *rows]))
    assert found["labels"] == [["甲"], ["乙"], ["甲", "乙"], ["甲,丙"]]


def test_a_split_column_is_checked_to_its_end(read):
    def table(first, last):
        rows = ([f"{n}番", first if n < 250 else last] for n in range(300))
        return delimited([["text", "split"], *rows])

    assert Counter(read("a.csv", table("", "test"))["split"]) == {"train": 250, "test": 50}
    for first in ("holdout", ""):
        with pytest.raises(JbertError, match=r"line 2: .* training data or held-out data"):
            read("b.csv", table(first, "train"))


def test_sheets_and_lists_name_splits_as_files_do(read):
    book = workbook([["text"], SHORT[:1]])
    book.active.title = "学習用"
    for title, text in zip(["評価", "予備"], SHORT[1:], strict=False):
        sheet = book.create_sheet(title)
        sheet["A1"], sheet["A2"] = "text", text
    with pytest.raises(JbertError, match=r"a\.xlsx\[予備\]: .* training data or held-out"):
        read("a.xlsx", saved(book))
    del book["予備"]
    assert read("b.xlsx", saved(book))["split"] == ["train", "test"]
    lists = {"train": [{"text": SHORT[0]}], "eval": [{"text": SHORT[1]}]}
    assert read("a.json", json.dumps(lists))["split"] == ["train", "test"]


@pytest.mark.parametrize(
    "names",
    [
        ["nerTrain.csv", "nerTest.csv"],
        ["苦情学習用.csv", "苦情テスト用.csv"],
        ["east/train/a.csv", "west/test/a.csv"],
    ],
)
def test_a_split_inside_a_longer_path(names):
    assert list(file_splits(names).values()) == ["train", "test"]


def test_a_department_is_no_split():
    assert file_splits(["営業.csv", "開発.csv"]) == {}


def test_entities_sorted_by_source_are_not_taken_for_unfinished(read):
    def table(marks, source=lambda _: "日報"):
        return lines(
            {"text": f"林の{n}番", "label": [[0, 1, "人"]] * mark, "source": source(n)}
            for n, mark in enumerate(marks)
        )

    some, none = [1] * 40, [0] * 40
    assert read("a.jsonl", table(some + none + some))["notes"][40:80] == [[NO_ENTITY]] * 40
    assert len(read("b.jsonl", table(some + none, lambda n: "AB"[n // 40]))["id"]) == 80
    sparse = ([0] * 19 + [1]) * 6 + none
    assert len(read("c.jsonl", table(some + sparse))["id"]) == 200
    with pytest.raises(JbertError, match="line 41: 40 documents in a row"):
        read("d.jsonl", table([*some, *none, 1]))


@pytest.mark.parametrize("format", ["jsonl", "csv", "doccano"])
def test_predictions_read_back_as_labels(read, format, tmp_path_factory):
    def written(results, task):
        Output(path := tmp_path_factory.mktemp("out") / "a", format, True, False).write(
            results, task
        )
        return path.read_bytes()

    name, texts = "a.csv" if format == "csv" else "a.jsonl", ["=😀\r\n林さん", "特になし", ""]
    spans = [[{"start": 4, "end": 5, "label": "人", "text": "林", "score": 0.9}], [], []]
    results = [{"id": f"{n}", "entities": spans[n], "text": t} for n, t in enumerate(texts)]
    found = read(name, written(results, Ner([], None, None)))
    assert found["text"] == ["=😀\n林さん", "特になし", ""]
    assert found["entities"] == [[{"start": 3, "end": 4, "label": "人"}], [], []]
    labels = ["-甲", "乙", None]
    results = [
        {"id": f"{n}", "label": label, "scores": {label: 1.0} if label else {}, "text": texts[n]}
        for n, label in enumerate(labels)
    ]
    found = read(f"b{name}", written(results, Classification(labels[:2], None, None)))
    assert found["label"] == labels
