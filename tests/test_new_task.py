"""A task that is added with one file and one line works in every command."""

import csv

from huggingface_hub import ModelCard
from toy_task import Tags
from transformers import pipeline

import jbert_recipes as jbert
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.finetuning.run import finetune
from jbert_recipes.tasks.registry import TASKS


def test_a_toy_task_trains_predicts_and_gets_a_card(
    pretrained, sample, jsonl, tmp_path, monkeypatch
):
    monkeypatch.setitem(TASKS, "tags", Tags)  # the one line
    rows = [
        {
            "text": row["text"][:60],
            "labels": ["将棋", "盤"] if "将棋" in row["label"] else ["料理"],
        }
        for row in sample[:300]
    ]
    data, out = jsonl(rows), tmp_path / "tags"
    overrides = {"epochs": 2, "precision": "fp32", "threshold": 0.1}
    metrics = finetune(
        "tags", overrides=overrides, model=pretrained, data=data, out=out, options=ReadOptions()
    )
    assert metrics["test"]["f1"] > 0.8 > metrics["baseline"]["test"]["f1"]

    text, predictor = rows[0]["text"], jbert.load(out)
    assert predictor.task.recipe.threshold == 0.1
    assert set(predictor(text)["labels"]) == set(rows[0]["labels"])
    theirs = pipeline("text-classification", model=str(out), top_k=None)(text)[0]
    assert {tag["label"] for tag in theirs if tag["score"] > 0.5} == set(rows[0]["labels"])
    jbert.predict(out, texts=[text], out=tmp_path / "tags.csv")
    with (tmp_path / "tags.csv").open(encoding="utf-8-sig", newline="") as file:
        assert rows[0]["labels"][0] in next(csv.DictReader(file))["labels"]
    assert jbert.evaluate(out, data)["f1"] > 0.8

    card = ModelCard.load(jbert.card(out, language="ja"))
    assert card.data.pipeline_tag == "text-classification"
    assert f"{metrics['test']['f1']:.4f}" in card.text
    assert "every tag" in card.text
    assert "model.safetensors" in jbert.push(out, "someone/tags", dry_run=True)["files"]
