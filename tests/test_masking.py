import json
import pickle
import shutil
from itertools import pairwise

import numpy as np
import pytest

from jbert_recipes import JbertError, load, predict
from jbert_recipes.cli.main import main
from jbert_recipes.inference.recall import choose_threshold, measure_curve
from jbert_recipes.tasks.token_probabilities import TokenProbabilities

TEXT = "鍋に油を熱し、玉ねぎを中火で炒めます。"


def test_no_masked_string_is_in_the_output_or_the_messages(tagger, tmp_path, capsys):
    (folder := tmp_path / "山田太郎の記録").mkdir()
    table = (
        "id,group,氏名,備考,本文\n"
        f"山田太郎-1,山田太郎,山田 太郎,玉ねぎ ０３－１２３４－５６７８,山田太郎は{TEXT}\n"
        "b,山田太郎,山田太郎,,\n"
    )
    (folder / "a.csv").write_text(table, "cp932")
    (folder / "山田太郎.txt").write_text("山田太郎です。", "utf-8")
    (folder / "山田太郎2.pdf").write_text("damaged")
    (words := tmp_path / "人名.txt").write_text("山田太郎", "utf-8")
    command = ["predict", str(tagger), str(folder), "--mask", "--patterns", str(words)]

    def run(*options):
        status, printed = main([*command, *options]), capsys.readouterr()
        assert not any(s in printed.out + printed.err for s in ("山田", "玉ねぎ", "１２３４"))
        return status, printed

    status, printed = run("--skip-bad", "--keep-column", "備考")
    first, second, third = map(json.loads, printed.out.splitlines())
    assert (status, first["id"], second["id"], third["id"]) == (0, "#1", "b", "#3")
    assert first["group"] == second["group"] and first["masked"]["人名"] == 1
    assert first["text"].startswith("[人名]は") and list(first["columns"]) == ["備考"]
    assert "[電話番号]" in first["columns"]["備考"] and "Skipped bad input (1)" in printed.err
    assert run("--skip-bad", "--format", "csv")[1].out.startswith("id,group,masked,text\r\n")
    status, printed = run("--out", str(tmp_path / "out.csv"))
    assert status == 1 and ".pdf is not a readable PDF" in printed.err
    assert not (tmp_path / "out.csv").exists()


def test_an_error_does_not_name_what_only_the_model_found(tagger, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    (tmp_path / "玉ねぎ.pdf").write_text("damaged")
    with pytest.raises(JbertError, match=r"^\[\w+\]\.pdf is not"):
        list(predict(tagger, tmp_path, mask=True))


def test_without_mask_the_entities_are_what_would_be_hidden(tagger):
    options = {"patterns": {"道具": "に油"}, "recall": 0.9, "precision": "fp32"}
    text, hide = f"{TEXT}〒100-0001", pickle.loads(pickle.dumps(load(tagger, mask=True, **options)))
    expected = text
    for entity in reversed(load(tagger, **options)(text)["entities"]):
        assert entity["text"] == text[entity["start"] : entity["end"]]
        expected = f"{expected[: entity['start']]}[{entity['label']}]{expected[entity['end'] :]}"
    assert hide(text)["text"] == expected and "に油" not in expected and "0001" not in expected


def test_the_saved_curve_is_that_of_the_validation_split(tagger, tmp_path, sample, capsys):
    from jbert_recipes.inference.validation import curve_of

    saved = json.loads((tagger / "metrics.json").read_bytes())
    curve, find = saved.pop("masking"), load(tagger, precision="fp32")
    assert curve["entities"] == sum(n["validation"] for n in saved["data"]["classes"].values())
    assert all(not isinstance(v, str) for point in curve["points"] for v in point.values())
    assert all(a["recall"] < b["recall"] for a, b in pairwise(curve["points"]))
    assert curve_of(find, "sample") == curve

    ids = json.loads((tagger / "local/splits.json").read_bytes())
    (path := tmp_path / "seen.jsonl").write_text(
        json.dumps(next(r for r in sample if r["id"] in ids["train"] and r["entities"]))
    )
    with pytest.raises(JbertError, match="has seen all"):
        curve_of(find, path)
    older = shutil.copytree(tagger, tmp_path / "older")
    (older / "metrics.json").write_text(json.dumps(saved))
    with pytest.raises(JbertError, match="--validation DATA"):
        load(older, recall=0.9)


def test_a_curve_by_hand():
    text, inside = "山田と佐藤一が東京へ", [0.9, 0.9, 0.02, 0.6, 0.12, 0.012, 0, 0.001, 0, 0]
    places, zeros = np.arange(len(text)), np.zeros(len(text), int)
    tokens = TokenProbabilities(places, places + 1, zeros > 0, np.array(inside), zeros, ["名"])
    gold = [{"start": start, "end": end} for start, end in ((0, 2), (3, 6), (7, 9))]
    found = {"entities": [{"start": 0, "end": 2, "label": "名"}], "tokens": tokens}
    curve = measure_curve([({"text": text, "entities": gold}, found)])
    assert curve["entities"] == 3
    assert [list(point.values()) for point in curve["points"]] == [
        [None, 1, 0.333333, 1, 0],
        [0.01, 2, 0.666667, 0.833333, 0.333333],
    ]


def test_the_threshold_comes_with_its_cost_or_a_warning(capsys):
    def curve(entities):
        recalls = {None: 0.9, 0.1: 0.98, 0.01: 0.99}
        costs = {"precision": 0.75, "other_text": 0.125}
        points = [
            {"threshold": t, "hidden": round(r * entities), "recall": r, **costs}
            for t, r in recalls.items()
        ]
        return {"entities": entities, "points": points}

    assert [choose_threshold(curve(1000), r) for r in (0.8, 0.97, 0.98)] == [None, 0.1, 0.01]
    said = capsys.readouterr().err
    assert "precision is 0.750, and it hides 12.5%" in said and "too small" not in said
    assert "at least 0.983 with" in said  # SciPy's Wilson interval for 990 of 1,000
    assert choose_threshold(curve(100), 0.98) == 0.01
    assert "too small to tell" in capsys.readouterr().err
    with pytest.raises(JbertError, match=r"most that validation reaches is 0\.99"):
        choose_threshold(curve(1000), 0.995)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"recall": 98}, "fraction"),
        ({"validation": "sample"}, "only for setting --recall"),
        ({"mask": True, "format": "doccano"}, "does not go with --format doccano"),
        ({"mask": True, "with_text": False}, "needs the text"),
        ({"patterns": "missing.txt"}, "no such file"),
        ({"mask": True}, "finds no entities"),
    ],
)
def test_options_that_cannot_work_are_refused(classifier, options, said):
    with pytest.raises(JbertError, match=said):
        predict(classifier, texts=TEXT, **options)
