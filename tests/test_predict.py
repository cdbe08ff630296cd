import csv
import io
import json
import shutil
from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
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


def test_a_very_long_document_gives_the_same_in_pieces(find, classifier, texts, monkeypatch):
    wrapped = "".join(texts[:30]).replace("\n", "")
    lines = [wrapped[start : start + 37] for start in range(0, len(wrapped), 37)]
    documents = [texts[0], "\r\n".join([*lines[:9], "- 2 -", *lines[9:]]) + AWKWARD * 9, " " * 999]
    classify = load(classifier, precision="fp32")
    entities, classes = find(documents), classify(documents)
    assert len(entities[1]["entities"]) > 100
    monkeypatch.setattr("jbert_recipes.inference.predictor._CHUNK_CHARACTERS", 500)
    monkeypatch.setattr("jbert_recipes.tasks.spans._BLOCK_TOKENS", 300)
    for whole, pieces in zip(entities, find(documents), strict=True):
        assert pieces["entities"] == [pytest.approx(each, abs=1e-4) for each in whole["entities"]]
    for whole, pieces in zip(classes, classify(documents), strict=True):
        assert pieces["scores"] == pytest.approx(whole["scores"], abs=1e-4)


def test_a_line_that_is_written_in_pieces_is_the_same(tagger, texts, tmp_path, monkeypatch):
    documents = [texts[0] + "\u2028" + AWKWARD, texts[1]]
    assert predict(tagger, texts=documents, out=tmp_path / "whole.jsonl") == 2
    monkeypatch.setattr("jbert_recipes.inference.writers._MAX_ITEMS_AT_ONCE", 0)
    assert predict(tagger, texts=documents, out=tmp_path / "pieces.jsonl") == 2
    assert (tmp_path / "pieces.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()


def test_of_two_runs_with_one_out_the_second_is_refused(tagger, tmp_path):
    out = tmp_path / "names.jsonl"

    def texts():
        yield "一つ目の文書"
        with pytest.raises(JbertError, match="another run is writing"):
            predict(tagger, texts=["別の文書"], out=out)
        yield "二つ目の文書"

    assert predict(tagger, texts=texts(), out=out) == 2
    assert "別の文書" not in out.read_text("utf-8")
    assert list(tmp_path.iterdir()) == [out]


def test_a_file_that_appears_meanwhile_is_not_replaced(tagger, tmp_path):
    out = tmp_path / "names.jsonl"

    def texts():
        out.write_text("theirs")
        yield "文書"

    with pytest.raises(JbertError, match="exists"):
        predict(tagger, texts=texts(), out=out)
    assert out.read_text() == "theirs"


def test_predicting_needs_no_cache(tagger, jsonl, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # nothing can be made below a file, even by root
    for name in ("HF_HOME", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file/cache"))
    [result] = predict(tagger, jsonl([{"text": AWKWARD}]))
    assert result["entities"]


@pytest.mark.parametrize(("value", "said"), [("nan", "weights that"), (1e25, "outputs that")])
def test_numbers_that_are_not_finite_stop_predicting(tagger, tmp_path, capsys, value, said):
    folder = shutil.copytree(tagger, tmp_path / "model")
    weights = load_file(tagger / "model.safetensors")
    for name in ("classifier.weight", "bert.encoder.layer.1.output.LayerNorm.weight"):
        weights[name] *= float(value)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert main(["predict", str(folder), "--text", "東京へ行った。"]) == 1
    printed = capsys.readouterr()
    assert said in printed.err and not printed.out
