"""Several labels for one text: found from the data, and the same as in plain transformers."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import accuracy_score, f1_score
from transformers import AutoModelForSequenceClassification, pipeline

import jbert_recipes as jbert
from jbert_recipes import JbertError
from jbert_recipes.config.loading import load_recipe
from jbert_recipes.corpus.documents import ReadOptions, to_table
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.tasks.baselines import tfidf
from jbert_recipes.tasks.choosing import choose_task
from jbert_recipes.tasks.dataset import read_labelled
from jbert_recipes.tasks.metrics import MultiLabelF1
from jbert_recipes.tasks.multi_label import MultiLabel
from jbert_recipes.tasks.registry import task_of_model
from jbert_recipes.tasks.thresholds import choose_thresholds

PHRASES = {"=塩": "塩を足します。", "将棋": "先手が投了した。", "鍋": "鍋で煮ます。"}


def rows_of(count):
    marks = np.random.default_rng(0).random((count, 3)) < 0.35
    labels = [[name for name, mark in zip(PHRASES, row, strict=True) if mark] for row in marks]
    return [
        {"text": f"{n}番。" + "".join(map(PHRASES.get, names)), "label": names}
        for n, names in enumerate(labels)
    ]


@pytest.fixture(scope="module")
def trained(pretrained, tmp_path_factory):
    rows, out = rows_of(240), tmp_path_factory.mktemp("複数") / "モデル"
    table = pd.DataFrame(
        {"本文": row["text"], "要確認": n % 2} | {name: name in row["label"] for name in PHRASES}
        for n, row in enumerate(rows)
    )
    settings = {"precision": "fp32", "max_unknown_rate": 1, "split.test": 0.2}
    with pytest.MonkeyPatch.context() as patch:  # this model is too sure to need other thresholds
        chosen = np.array([0.5, 0.5, 0.9999999])
        patch.setattr("jbert_recipes.tasks.multi_label.choose_thresholds", lambda *_: chosen)
        metrics = jbert.classify(
            model=pretrained, data=table, out=out, epochs=4, settings=settings, label_column=PHRASES
        )
    return rows, out, metrics


def test_scores_are_those_of_the_plain_pipeline_at_the_saved_thresholds(trained):
    rows, out, metrics = trained
    recipe = yaml.safe_load((out / "recipe.yaml").read_bytes())
    assert recipe["thresholds"] == {"=塩": 0.5, "将棋": 0.5, "鍋": 0.9999999}
    assert recipe["reading"]["label_columns"] == list(PHRASES)
    tested = (out / "local/test_predictions.jsonl").read_text("utf-8").splitlines()
    texts, labels = [json.loads(line)["text"] for line in tested], {r["text"]: r for r in rows}
    answers = pipeline("text-classification", model=str(out), top_k=None)(texts)
    scores = [{answer["label"]: answer["score"] for answer in row} for row in answers]
    true = [[name in labels[text]["label"] for name in PHRASES] for text in texts]
    found = [[row[name] >= recipe["thresholds"][name] for name in PHRASES] for row in scores]
    assert metrics["test"] == pytest.approx(
        {
            "micro_f1": f1_score(true, found, average="micro"),
            "macro_f1": f1_score(true, found, average="macro"),
            "exact_match": accuracy_score(true, found),
        }
    )
    assert metrics["per_class"]["将棋"]["f1"] > 0.9
    assert metrics["per_class"]["鍋"]["predicted"] == 0
    assert metrics["baseline"]["test"]["exact_match"] > 0.9
    assert "Missed label" in (out / "local/errors.html").read_text("utf-8")
    for ours, theirs, marks in zip(
        jbert.load(out, precision="fp32")(texts), scores, found, strict=True
    ):
        assert ours["scores"] == pytest.approx(theirs, abs=1e-4)
        assert [name in ours["labels"] for name in PHRASES] == marks


def test_the_cards_example_runs_and_it_names_the_thresholds(trained, monkeypatch, capsys):
    card = ((out := trained[1]) / "README.md").read_text("utf-8")
    assert "| 鍋 | 0.9999999 |" in card
    monkeypatch.chdir(out)
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], {})
    assert capsys.readouterr().out.count("'score'") == 3


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "doccano.jsonl"])
def test_predictions_read_back_as_labels(trained, jsonl, tmp_path, name):
    # No row has two labels, so only the model can tell that an empty list is an answer.
    rows = [row for row in trained[0][:40] if len(row["label"]) < 2]
    direct = jbert.evaluate(trained[1], jsonl(rows))
    assert direct["documents"] == len(rows)
    data, out = jsonl(trained[0][:40]), tmp_path / name
    jbert.predict(trained[1], data, out=out, format="doccano" if "doccano" in name else None)
    expected = jbert.evaluate(trained[1], data)
    assert jbert.evaluate(str(out), data)["per_class"] == expected["per_class"]
    if name == "out.csv":
        with out.open(encoding="utf-8-sig", newline="") as file:
            assert {"labels", "score:将棋"} < set(next(csv.reader(file)))


def test_the_loss_is_that_of_plain_transformers(trained):
    model = AutoModelForSequenceClassification.from_pretrained(trained[1]).eval()
    ids, labels = np.arange(5, 17).reshape(2, 6), np.array([[1, 0, 1], [0, 0, 0]], np.int8)
    batch = {"input_ids": ids[:, None], "attention_mask": np.ones_like(ids[:, None])}
    loss, _, count = MultiLabel.network(model)(**to_inputs(batch | {"labels": labels}))[0]
    plain = model(torch.tensor(ids), labels=torch.tensor(labels).float()).loss
    assert (loss / count).item() == pytest.approx(plain.item(), rel=1e-4)


def test_another_programs_model_is_known_by_its_config(trained, classifier, tmp_path):
    for model, name in ((trained[1], "classify-multi-label"), (classifier, "classify")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_bytes((model / "config.json").read_bytes())
        assert task_of_model(str(tmp_path / name)).name() == name


@pytest.mark.parametrize(
    ("labels", "pair", "name"),
    [
        (["a", "b", "a"], {}, "classify"),
        (["a", "a#b", "b"], {}, "classify-multi-label"),
        ([["a"], [], ["a", "b"]], {}, "classify-multi-label"),
        (["a", "b", "a"], {"text_pair": "雨。"}, "classify-pairs"),
        ([["a"], [], ["a", "b"]], {"text_pair": "雨。"}, "classify-multi-label-pairs"),
    ],
)
def test_the_data_chooses_the_task(jsonl, labels, pair, name):
    rows = [{"text": f"文{n}。", **pair, "label": label} for n, label in enumerate(labels)]
    source = find_source(jsonl(rows), labelled=True)
    task = choose_task("classify", "classify", {}, source, ReadOptions(), 1)
    assert load_recipe(task.Recipe, "classify", {}).task == name
    named = {"task": "classify-multi-label"}
    assert choose_task("classify", "classify", named, source, ReadOptions(), 1) is MultiLabel


def test_a_late_list_makes_all_rows_multi_label_and_a_rare_label_is_trained_on(jsonl):
    labels = [["a"], [], ["b"]] * 100 + [["a", "rare"]]
    rows = [{"text": f"{n * 7919}", "label": label} for n, label in enumerate(labels)]
    source = find_source(jsonl(rows), labelled=True)
    assert choose_task("classify", None, {}, source, ReadOptions(), 1) is MultiLabel
    for seed in range(8):
        recipe = MultiLabel.Recipe(split={"seed": seed, "test": 0.4})
        dataset = read_labelled(MultiLabel, recipe, source, ReadOptions(), 1)
        assert dataset.folds[0][-1] == 0
    assert dataset.documents["labels"].to_pylist() == labels


def test_a_few_question_marks_do_not_lose_a_column_and_blank_rows_are_no_examples():
    rows = [{"text": f"文{n}", "甲": n % 2, "乙": n % 3 % 2, "丙": n % 5 % 2} for n in range(60)]
    rows = [row | {"回数": 2 if n < 2 else n % 2} for n, row in enumerate(rows)]
    rows[0]["甲"], rows[1]["甲"], rows[2]["text"] = "?", "不明", ""
    documents = to_table(documents_from(rows, ReadOptions(labelled=True)))
    assert MultiLabel.read_classes(documents) == sorted("甲乙丙")
    assert MultiLabel.select_examples(documents).tolist() == [False] * 3 + [True] * 57


def test_a_threshold_moves_for_evidence_and_not_for_noise():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.3, 0.6, (3000, 3))
    is_true = rng.random(chances.shape) < chances
    timid = chances * [1, 1, 0.3]
    found = choose_thresholds(timid, is_true)
    assert found[2] < 0.25
    best = max(f1_score(is_true, chances >= t, average="micro") for t in (0.3, 0.4, 0.5))
    assert f1_score(is_true, timid >= found, average="micro") > best - 0.01
    assert choose_thresholds(chances * 0.2, is_true).max() <= 0.1
    # Two near misses among a hundred documents are no reason to move.
    few, is_true = np.tile([[0.9, 0.1], [0.1, 0.9]], (50, 1)), np.tile(np.eye(2) > 0, (50, 1))
    few[[0, 2], 0] = 0.3
    assert choose_thresholds(few, is_true).tolist() == [0.5, 0.5]


def test_tuning_uses_each_labels_own_probabilities():
    task = MultiLabel(["a", "b"], MultiLabel.Recipe(), None)
    gold = [{"labels": ["a", "b"]}, {"labels": []}] * 30
    logits = np.array([[3.0, -1.0], [-0.5, -4.0]] * 30)
    tuned = task.tune(gold, lambda: task.decode(logits))
    task = MultiLabel(task.classes, task.recipe.replace(**tuned), None)
    assert [row["labels"] for row in task.decode(logits)] == [row["labels"] for row in gold]
    assert task.tune(gold, None) == {}  # thresholds that are given stay
    with pytest.raises(JbertError, match="thresholds names b, which is not a label"):
        MultiLabel(["a", "c"], task.recipe, None).resolve(None, gold)


def test_the_metric_takes_empty_lists():
    scores = MultiLabelF1().compute(predictions=[[], ["a"], []], references=[[], ["a", "b"], []])
    assert scores == pytest.approx({"micro_f1": 2 / 3, "macro_f1": 0.5, "exact_match": 2 / 3})


def test_with_very_many_labels_the_baseline_gives_the_nearest_set(monkeypatch):
    monkeypatch.setattr(tfidf, "_MAX_SVM_CLASSES", 2)
    rows = [{"text": row["text"], "labels": row["label"]} for row in rows_of(120)]
    found = MultiLabel.baseline(rows[:100], rows[100:])
    assert MultiLabel.Scores.of(rows[100:], found).overall()["micro_f1"] > 0.9
