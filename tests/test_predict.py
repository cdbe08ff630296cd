import csv
import io
import json
from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_offsets import TEXTS

from jbert_recipes import JbertError, evaluate, load, predict
from jbert_recipes.cli.main import main

AWKWARD = "=1+1 😀𠮷ﾎﾞｳﾙ㍿\u2028\r\n鍋に油を熱し、玉ねぎを中火で炒めます。\r\n"


@pytest.fixture(scope="module")
def find(tagger):
    return load(tagger, precision="fp32")


@settings(max_examples=40)
@given(st.lists(TEXTS, max_size=3))
def test_each_entitys_text_is_its_slice_of_the_raw_text(find, texts):
    texts = [*texts, AWKWARD]
    results = find(texts)
    assert "玉ねぎ" in [entity["text"] for entity in results[-1]["entities"]]
    for raw, result in zip(texts, results, strict=True):
        assert all(
            own["text"] == raw[own["start"] : own["end"]] != "" for own in result["entities"]
        )
        edges = [own[edge] for own in result["entities"] for edge in ("start", "end")]
        assert edges == sorted(edges)


def test_a_long_document_is_read_to_its_end(find, sample):
    text, entities = "", []
    for row in sample[:100]:
        entities += [
            [len(text) + e["start"], len(text) + e["end"], e["label"]] for e in row["entities"]
        ]
        text += row["text"] + "\r\n"
    found = [[own["start"], own["end"], own["label"]] for own in find(text)["entities"]]
    assert sum(own in found for own in entities[-200:]) > 150


def test_results_come_before_the_input_ends(find):
    rows = ({"id": f"a{n}", "text": "塩" * (n % 2)} for n in count())
    assert [own["id"] for own in islice(find.stream(rows), 3)] == ["a0", "a1", "a2"]


@pytest.mark.parametrize(
    ("name", "content", "ids", "texts"),
    [
        ("a.txt", AWKWARD, ["a"], [AWKWARD]),
        ("a.txt", "", ["a"], [""]),
        ("a.csv", f'id,本文\r\n007,"{AWKWARD}"\r\n,\r\n8,\r\n', ["007", "8"], [AWKWARD, ""]),
        (
            "a.csv",
            'text\n鍋\n\n塩\n""\n\n',
            [f"a.csv:{n}" for n in (2, 3, 4, 5)],
            ["鍋", "", "塩", ""],
        ),
        ("a.jsonl", '{"id": 1, "text": null}\n{"id": 1, "text": " "}', ["1", "1"], ["", " "]),
    ],
)
def test_there_is_a_result_for_each_row(find, tmp_path, name, content, ids, texts):
    (tmp_path / name).write_bytes(content.encode("utf-8-sig"))
    results = find(tmp_path / name)
    assert ([own["id"] for own in results], [own["text"] for own in results]) == (ids, texts)


@pytest.mark.parametrize("model", ["tagger", "classifier"])
@pytest.mark.parametrize("format", ["jsonl", "csv", "doccano"])
def test_predictions_read_back_as_labels(request, model, format, tmp_path):
    model, out = (
        request.getfixturevalue(model),
        tmp_path / f"a.{format.replace('doccano', 'jsonl')}",
    )
    assert predict(model, texts=[AWKWARD, "", "先手の四間飛車。"], out=out, format=format) == 3
    scores = evaluate(model, out)
    assert (scores["documents"], scores.get("f1", scores.get("accuracy"))) == (2, 1)
    if format == "csv":
        rows = list(csv.DictReader(io.StringIO(out.read_bytes().decode("utf-8-sig"))))
        assert [row["text"] for row in rows[:2]] == ["'" + AWKWARD, ""]
    with pytest.raises(JbertError, match="exists"):
        predict(model, texts="", out=out)


def test_the_command_prints_lines_and_tells_like_named_files_apart(
    tagger, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("鍋\n\n"))
    for folder in ("x", "y"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text("鍋に塩を加えます。", "cp932")
    assert main(["predict", str(tagger), "--no-text", "x/a.txt", "y/a.txt", "-"]) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [row["id"] for row in rows] == ["x/a", "y/a", "1", "2"]
    assert list(rows[0]) == ["id", "entities"]
    assert list(rows[0]["entities"][0]) == ["start", "end", "label", "text", "score"]


def test_a_bad_row_leaves_no_half_file(tagger, pretrained, jsonl, tmp_path):
    with pytest.raises(JbertError, match="line 2"):
        predict(tagger, jsonl([{"text": "鍋"}, {"text": 3}]), out=tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["rows.jsonl"]
    with pytest.raises(JbertError, match="not fine-tuned"):
        load(pretrained)
