"""What doccano, Label Studio and Prodigy export is read as its annotators meant it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saving_documents import delimited, write

from jbert_recipes import JbertError
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.in_memory import documents_from

TEXT = "森田さんは金沢で働く。"
SPANS = [[0, 2, "人"], [5, 7, "所"]]
MARKED = [("森田", "人"), ("金沢", "所")]


def read(data, **options):
    return list(documents_from(data, ReadOptions(spans="kept", **options)))


def marked(document):
    return [(document.text[e["start"] : e["end"]], e["label"]) for e in document.entities]


def objects(spans):
    return [{"start": start, "end": end, "label": label} for start, end, label in spans]


def task(data, *results):
    return {"id": 1, "data": data, "annotations": [{"result": list(results)}]}


def test_a_span_inside_another_is_kept():
    [found] = read([{"text": "金沢市立病院へ", "label": [[0, 6, "施設"], [0, 2, "所"]]}])
    assert marked(found) == [("金沢", "所"), ("金沢市立病院", "施設")]


def test_a_prediction_never_wins_over_its_correction():
    row = {"text": TEXT, "entities": objects([[0, 2, "所"]]), "label": SPANS}
    with pytest.raises(JbertError, match=r"entities or label; .*--label-column"):
        read([row])
    with pytest.raises(JbertError, match="entities or label"):
        read([row | {"label": []}])
    assert marked(read([row], label_column="label")[0]) == MARKED
    assert marked(read([row | {"entities": objects(SPANS)}])[0]) == MARKED


@pytest.mark.parametrize("empty", [[], None, "", "[]"])
def test_a_chosen_column_is_the_only_one_even_when_it_is_empty(empty):
    row = {"text": TEXT, "entities": objects(SPANS), "checked": empty}
    assert read([row], label_column="checked")[0].entities == []


def test_only_prodigys_accepted_rows_are_examples(capsys):
    rows = [
        {"text": TEXT, "spans": objects(SPANS), "answer": answer}
        for answer in ("reject", "accept", "ignore")
    ]
    assert [(d.id, marked(d)) for d in read(rows)] == [("2", MARKED)]
    assert "Skipped (2): row 1: its answer is reject" in capsys.readouterr().err


@pytest.mark.parametrize("address", ["/data/upload/8/memo.txt", "s3://notes/memo.txt"])
def test_a_label_studio_task_that_holds_only_an_address_stops(address):
    with pytest.raises(JbertError, match="text is the address of a file"):
        read([task({"text": address})])


def test_label_studios_spans_on_a_page_follow_its_visible_text():
    page = {"html": "<h2>金沢だより</h2>\n<p>森田さんは<b>金沢</b>で働く。</p>"}
    span = {"start": "/p[1]/b[1]/text()[1]", "text": "金沢", "hypertextlabels": ["所"]}
    [found] = read([task(page, {"value": span | {"globalOffsets": {"start": 11, "end": 13}}})])
    assert found.text == f"金沢だより\n{TEXT}"
    assert found.entities == objects([[11, 13, "所"]])
    with pytest.raises(JbertError, match="「金沢」 cannot be placed"):
        read([task(page, {"value": span})])


def test_two_questions_of_a_label_studio_task_need_a_choice():
    answers = {"topic": "仕事", "tone": "中立"}
    results = [{"from_name": name, "value": {"choices": [x]}} for name, x in answers.items()]
    with pytest.raises(JbertError, match=r"topic or tone; .*--label-column"):
        read([task({"text": TEXT}, *results)])
    assert read([task({"text": TEXT}, *results)], label_column="tone")[0].label == "中立"


def test_doccano_counts_a_windows_line_break_as_one():
    spans = [[start + 4, end + 4, label] for start, end, label in SPANS]
    [found] = read([{"text": f"皆様へ\r\n{TEXT}\r\n以上です。", "label": spans}])
    assert marked(found) == MARKED


def test_the_usual_keys_mean_code_points_where_the_spans_agree():
    assert marked(read([{"text": f"😀{TEXT}", "spans": objects([[1, 3, "人"]])}])[0]) == MARKED[:1]
    with pytest.raises(JbertError, match=r"「と」 \(code_points\) or 「咳」 \(utf16\)"):
        read([{"text": "😀咳と熱", "spans": objects([[2, 3, "症状"]])}])


_ENTITIES = {"森田": "人", "金沢": "所", "長谷川": "人", "北海道": "所"}
_OTHERS = ["さんから連絡がありました。", "について相談したい。", "まで\n", "です。\n\n", "😀です。"]
_PIECES = st.lists(
    st.tuples(st.sampled_from(list(_ENTITIES)), st.sampled_from(_OTHERS)), min_size=1, max_size=4
)
_LAYOUTS = {
    "doccano": lambda text, spans: {"text": text, "label": [span[:3] for span in spans]},
    "relations": lambda text, spans: {
        "text": text,
        "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c, _ in spans],
    },
    "prodigy": lambda text, spans: {"text": text, "spans": objects(s[:3] for s in spans)},
    "label studio": lambda text, spans: task(
        {"text": text},
        *({"value": {"start": a, "end": b, "labels": [c], "text": d}} for a, b, c, d in spans),
    ),
}


def _exported(pieces, layout, way, line_break):
    """One row, whose offsets are counted here independently of the reader."""
    text, spans = "", []
    for entity, other in pieces:
        before = text.replace("\r\n", "\n") if way.endswith("_lf") else text
        start = len(before.encode("utf-16-le")) // 2 if way.startswith("utf16") else len(before)
        spans.append([start, start + len(entity), _ENTITIES[entity], entity])
        text += entity + other.replace("\n", line_break)
    return _LAYOUTS[layout](text, spans)


@settings(max_examples=200)
@given(
    documents=st.lists(_PIECES, min_size=1, max_size=4),
    layout=st.sampled_from(list(_LAYOUTS)),
    way=st.sampled_from(["code_points", "utf16", "code_points_lf", "utf16_lf"]),
    line_break=st.sampled_from(["\n", "\r\n"]),
    name=st.sampled_from(["a.jsonl", "a.json", "a.csv"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_an_export_reads_back_equal_or_asks_how_it_counts(
    tmp_path_factory, documents, layout, way, line_break, name, encoding, newline
):
    rows = [_exported(pieces, layout, way, line_break) for pieces in documents]
    is_unicode = encoding.startswith("utf")
    lines = [json.dumps(row, ensure_ascii=not is_unicode) for row in rows]
    if name == "a.csv" and is_unicode and layout != "label studio":
        cells = [[text, json.dumps(spans)] for text, spans in map(dict.values, rows)]
        content = "".join(delimited([row])[:-1] + newline for row in [rows[0], *cells])
    elif name == "a.json":
        content = f"[{f',{newline}'.join(lines)}]"
    else:
        name, content = "a.jsonl", newline.join(lines)
    path = write(tmp_path_factory.mktemp("export"), {name: content.encode(encoding)}) / name
    expected = []
    for pieces in documents:
        row = _exported(pieces, "prodigy", "code_points", "\n")
        expected.append((row["text"], row["spans"]))

    assert [(d.text, d.entities) for d in read(path, offsets=way)] == expected
    try:
        assert [(d.text, d.entities) for d in read(path)] == expected
    except JbertError as error:
        assert "choose one with --offsets" in str(error)
