"""`--corpus`: fine-tuning that also learns from unlabelled text."""

import json
import random

import pytest
import yaml
from test_resuming import assert_same_run
from test_resuming_finetuning import Killed, before_call, interrupt, kill

import jbert_recipes as jbert
from jbert_recipes.cli.score_report import describe_training
from jbert_recipes.errors import Interrupted, JbertError
from jbert_recipes.finetuning.self_training import SelfTraining, surest
from jbert_recipes.finetuning.train import FineTuning
from jbert_recipes.runs.seen_text import SeenText
from jbert_recipes.tasks.classification import Classification, ClassifyRecipe
from jbert_recipes.training.optim.muon import MuonAdamW

WORDS = {
    "食": "料理 野菜 砂糖 醤油 味噌 豆腐 大根 玉葱".split(),
    "法": "裁判 原告 被告 判決 契約 証拠 控訴 賠償".split(),
}


def test_the_teacher_learns_from_the_corpus_which_words_go_together():
    rng = random.Random(0)
    corpus = ["と".join(rng.sample(words, 4)) for words in WORDS.values() for _ in range(40)]
    train = [{"text": word, "label": name} for name, words in WORDS.items() for word in words[:2]]
    test = [{"text": word, "label": name} for name, words in WORDS.items() for word in words[2:]]
    taught = Classification.teacher(train, test, corpus)
    assert Classification.score(test, taught)["accuracy"] == 1
    assert Classification.score(test, Classification.baseline(train, test))["accuracy"] < 0.7


def test_the_surest_labels_are_chosen_for_each_class():
    task = Classification(["a", "b"], ClassifyRecipe(), None)
    answers = [("a", 0.99), ("b", 0.55), ("a", 0.9), ("b", 0.6), ("a", 0.98), ("a", 0.8)]
    rows = [{"label": label, "scores": {label: score}} for label, score in answers]
    assert sorted(surest(task, rows, 0.5)) == [0, 3, 4]


@pytest.fixture
def run(pretrained, sample, jsonl):
    rows = [
        {"text": row["text"][:60], "label": row["label"], "split": split}
        | {"entities": [entity for entity in row["entities"] if entity["end"] <= 60]}
        for row, split in zip(sample, ["train", "train", "validation", "test"] * 12, strict=False)
    ]
    held_out = [{"text": "前置き。" + row["text"]} for row in rows if row["split"] != "train"]
    corpus = jsonl([*held_out, *({"text": row["text"]} for row in sample[48:200])], "corpus.jsonl")
    return {"model": pretrained, "data": jsonl(rows), "corpus": corpus, "epochs": 1}


@pytest.mark.parametrize("command", ["ner", "classify"])
def test_a_run_shows_both_scores_and_resumes(command, run, tmp_path, monkeypatch):
    train, seen, examples = getattr(jbert, command), [], SelfTraining._mixed_examples

    def record(self, state):
        seen.extend(self._data.unlabelled.passages + self._data.unlabelled.sections)
        return examples(self, state)

    monkeypatch.setattr(SelfTraining, "_mixed_examples", record)
    run["settings"] = {"corpus_tokens": 2500, "checkpoint.steps": 2, "precision": "fp32"}
    metrics = train(**run, out=tmp_path / "whole")
    corpus = metrics["corpus"]
    assert corpus["excluded"] >= 24 and seen and not any("前置き" in text for text in seen)
    alone = train(**run | {"corpus": ()}, out=tmp_path / "alone")
    assert corpus["without"]["test"] == alone["test"]
    kept, other = ("with", "without") if corpus["kept"] else ("without", "with")
    assert corpus[kept]["test"] == metrics["test"]
    assert corpus[kept]["validation"] >= corpus[other]["validation"]
    assert corpus["teachers"][corpus["teacher"]] == max(corpus["teachers"].values())
    assert f"{kept} them" in next(line for line in describe_training(metrics) if "(kept)" in line)
    assert "With the unlabelled corpus" in (tmp_path / "whole/README.md").read_text()
    assert SeenText.of(tmp_path / "whole").has_sentences(seen[:1])[0] == corpus["kept"]

    stops = [
        (SelfTraining, "_teach", 1, kill),
        (MuonAdamW, "step", 3, interrupt),
        (FineTuning, "_test", 1, kill),
    ]
    for owner, method, call, action in stops:
        with monkeypatch.context() as patch, pytest.raises((Killed, Interrupted)):
            before_call(patch, owner, method, call, action)
            train(**run, out=tmp_path / "broken")
    train(**run, out=tmp_path / "broken")
    assert_same_run(tmp_path / "broken", tmp_path / "whole")


def test_minutes_become_tokens_that_the_recipe_records(run, tmp_path):
    metrics = jbert.classify(**run, minutes=1e-6, out=tmp_path / "out")
    recipe = yaml.safe_load((tmp_path / "out/recipe.yaml").read_text())
    assert recipe["corpus_tokens"] < 50 and metrics["corpus"]["passages"] <= 2
    assert len(recipe["corpus"]) == 2


def test_a_corpus_that_cannot_be_used_is_refused(run, jsonl, tmp_path):
    rows = list(map(json.loads, run["data"].read_text().splitlines()))
    pairs = jsonl((row | {"text_pair": "以上。"} for row in rows), "pairs.jsonl")
    for changed, message in (
        ({"corpus": run["data"]}, "no text to learn from"),
        ({"corpus": (), "minutes": 1}, "give one with --corpus"),
        ({"data": pairs}, "pairs of texts cannot"),
    ):
        with pytest.raises(JbertError, match=message):
            jbert.classify(**run | changed, out=tmp_path / "out")
        assert not (tmp_path / "out").exists()
