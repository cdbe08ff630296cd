"""A table is read in its one sensible way, or the run stops and names both ways."""

import json

import datasets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saving_documents import delimited, saved, workbook, write

from jbert_recipes import JbertError, dataset
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.corpus.labels.classes import NO_LABEL, NOT_YES_OR_NO

TEXTS = [
    "駅前の自転車置き場がいっぱいで困っている。",
    "公園の街灯が先週から消えたままになっている。",
    "ごみの収集日をもう一度教えてほしい。",
    "図書室の本を返すのが遅れてしまった。",
]


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = write(tmp_path, {name: content}) / name
        return list(documents_from(path, ReadOptions.of(spans="kept", **options)))

    return read


def texts_of(documents):
    return [document.text for document in documents]


@pytest.mark.parametrize(
    ("name", "content", "readings", "option"),
    [
        ("a.csv", delimited([["問い", "答え"], TEXTS[:2]]), "問い or 答え", "--text-column"),
        ("a.csv", "text,Text\nあ,い\n", "text or Text", "--text-column"),
        ("a.csv", "text,label,ラベル\nあ,甲,乙\n", "label or ラベル", "--label-column"),
        ("a.csv", "text,label,label\nあ,甲,乙\n", r"2\) or label \(column 3\)", "--label-column"),
        ("a.csv", "\n".join(t[:-1] for t in TEXTS), "the header or a document", "--text-column"),
        (
            "a.json",
            json.dumps({"old": [{"text": "あ"}], "new": [{"text": "い"}]}),
            r"old\.text or new\.text",
            "--text-column",
        ),
        (
            "a.json",
            json.dumps([{"topic": TEXTS[0], "posts": [{"body": t} for t in TEXTS[1:]]}]),
            "topic or body",
            "--text-column",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_two_readings_stop_the_run(read, name, content, readings, option):
    with pytest.raises(JbertError, match=f"{name}.* could be .*{readings}; .*{option}") as error:
        read(name, content)
    assert "\n" not in str(error.value)


def test_a_cell_that_says_text_is_not_the_header(read):
    kinds = ["photo", "text", "call", "text"]
    assert (
        texts_of(read("a.csv", delimited([["kind", "body"], *zip(kinds, TEXTS, strict=True)])))
        == TEXTS
    )


def test_rows_above_the_header_are_counted(read, capsys):
    rows = [["相談の一覧"], ["四月分"], ["id", "本文"], *enumerate(TEXTS)]
    assert texts_of(read("a.csv", delimited(rows))) == TEXTS
    assert "2 row(s) above the header in line 3" in capsys.readouterr().err


def test_a_long_description_does_not_hide_the_rows(read):
    content = json.dumps({"about": TEXTS[0] * 20, "rows": [{"text": t} for t in TEXTS]})
    assert texts_of(read("a.json", content)) == TEXTS


def test_a_list_in_a_file_named_jsonl(read):
    assert texts_of(read("a.jsonl", json.dumps([{"text": t} for t in TEXTS], indent=1))) == TEXTS


def test_nested_records_have_the_fields_around_them(read, capsys):
    posts = [{"body": text, "page": 1} for text in TEXTS]
    threads = [
        {"board": "交通", "version": 1, "posts": [*posts[:3], {"deleted": True}]},
        {"board": "施設", "version": 1, "posts": posts[3:]},
    ]
    found = read("a.json", json.dumps({"threads": threads}), text_column="body")
    assert [(d.text, d.labels) for d in found] == [(text, None) for text in TEXTS]
    assert len({document.id for document in found}) == 4
    assert "record 4: no body" in capsys.readouterr().err
    found = read("a.json", json.dumps(threads), text_column="posts.body", label_column="board")
    assert [document.label for document in found] == ["交通"] * 3 + ["施設"]


def test_a_formula_with_no_result_stops_only_if_its_column_is_read(read):
    with pytest.raises(JbertError, match="row 3: 本文 is a formula whose result was never saved"):
        read("a.xlsx", saved(workbook([["本文"], [TEXTS[0]], ['=A2&"続き"']])))
    book = workbook([["本文", "字数"], [TEXTS[0], "=LEN(A2)"]])
    assert texts_of(read("b.xlsx", saved(book))) == TEXTS[:1]


def test_what_tools_write_for_an_empty_cell_is_no_label(read):
    labels = ["道路", "nan", "NULL", "#N/A", "NaN", "2.0", "２"]
    found = read("a.csv", delimited([["text", "label"], *((TEXTS[0], x) for x in labels)]))
    assert [document.label for document in found] == ["道路", None, None, None, None, "2", "2"]
    assert sum(document.notes.count(NO_LABEL) for document in found) == 4


def test_none_is_a_class_beside_other_english_words(read):
    found = read("a.csv", "text,label\nあ,Mild\nい,None\n")
    assert [document.label for document in found] == ["Mild", "None"]


LABELS = [["交通", "防犯"], ["防犯"], [], ["交通"]]
MULTI_LABEL = {
    "lists.jsonl": lines({"text": t, "label": x} for t, x in zip(TEXTS, LABELS, strict=True)),
    "printed.csv": delimited([["text", "labels"], *zip(TEXTS, LABELS, strict=True)]),
    **{
        f"columns_{number}.csv": delimited(
            [
                ["text", "防犯", "交通", "版"],
                *(
                    [text, *(yes if name in labels else no for name in ("防犯", "交通")), 1]
                    for text, labels in zip(TEXTS, LABELS, strict=True)
                ),
            ]
        )
        for number, (yes, no) in enumerate([(1, 0), ("TRUE", "FALSE"), ("○", ""), (1.0, 0.0)])
    },
}


@pytest.mark.parametrize("name", MULTI_LABEL)
def test_several_labels_however_they_are_written(read, name):
    found = read(name, MULTI_LABEL[name])
    assert [(d.label, d.labels) for d in found] == [(None, labels) for labels in LABELS]


def test_one_odd_cell_loses_only_the_labels_of_its_row(read):
    *found, total = read("a.csv", MULTI_LABEL["columns_0.csv"] + "合計,2,2,4\n")
    assert [document.labels for document in found] == LABELS
    assert (total.labels, total.notes) == (None, [NOT_YES_OR_NO])


def test_a_hash_joins_labels_only_where_its_parts_are_labels(read):
    def labels(*names):
        found = read("a.csv", delimited([["text", "label"], *zip(TEXTS, names, strict=False)]))
        return [document.labels or document.label for document in found]

    assert labels("交通#防犯", "防犯") == [["交通", "防犯"], ["防犯"]]
    assert labels("料理#値段", "接客#態度", "C#") == ["料理#値段", "接客#態度", "C#"]


def test_pairs_keep_both_texts(read):
    for names, options in [
        (["premise", "hypothesis"], {}),
        ("甲乙", {"text_column": ["甲", "乙"]}),
    ]:
        [found] = read("a.csv", delimited([names, [TEXTS[0], "満車だ。"]]), **options)
        assert (found.text, found.text_pair) == (TEXTS[0], "満車だ。")


def test_a_dataset_folder_keeps_labels_and_pairs(tmp_path):
    rows = [
        {"sentence1": text, "sentence2": text[:5], "labels": labels}
        for text, labels in zip(TEXTS, LABELS, strict=True)
    ]
    data = write(tmp_path, {"a.jsonl": lines(rows)}) / "a.jsonl"
    assert dataset(data, out=tmp_path / "out")["labels"] == {"交通": 2, "防犯": 2}
    expected = [tuple(row.values()) for row in rows]
    plain = datasets.load_dataset(str(tmp_path / "out"), split="train")
    assert [(row["text"], row["text_pair"], row["labels"]) for row in plain] == expected
    again = documents_from(tmp_path / "out", ReadOptions(labelled=True))
    assert [(d.text, d.text_pair, d.labels) for d in again] == expected


_WORDS = [
    "窓口",
    "で",
    "書類",
    "を",
    "受け取った",
    "。",
    "、",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "text",
    "7",
]
_TEXT = st.lists(st.sampled_from(_WORDS), max_size=8).map(lambda w: "本日は晴天なり。" + "".join(w))


@settings(max_examples=100)
@given(
    rows=st.lists(
        st.tuples(_TEXT, st.sampled_from(["戸籍", "税", "text"])), min_size=1, max_size=6
    ),
    name=st.sampled_from(["a.csv", "a.tsv", "a.json", "a.jsonl"]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    header=st.sampled_from([("text", "label"), ("本文", "ラベル"), ("Text ", "LABEL")]),
)
def test_a_table_reads_back_equal(
    tmp_path_factory, rows, name, separator, encoding, newline, header
):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    content = {
        "a.json": json.dumps(records, ensure_ascii=False, indent=1),
        "a.jsonl": lines(records),
    }.get(name) or delimited([header, *rows], delimiter=separator)
    path = write(tmp_path_factory.mktemp("table"), {name: content}, encoding, newline) / name
    found = documents_from(path, ReadOptions(spans="kept"))
    assert [(document.text, document.label) for document in found] == rows
