"""Several corpora in one run."""

import json

import pytest
import yaml

from jbert_recipes import JbertError, pretrain
from jbert_recipes.cli.main import main

FEW = {"test_tokens": 3000, "keep_best": False}


@pytest.fixture
def domains(sample, jsonl):
    labels = sorted({row["label"] for row in sample})
    return [
        jsonl(({"text": r["text"]} for r in sample if r["label"] == label), f"Qz{n}.jsonl")
        for n, label in enumerate((labels[0], labels[-1]))
    ]


def test_each_corpus_is_scored_and_the_heavier_one_is_learnt_better(domains, tmp_path, capsys):
    losses = []
    for name, weights in (("first", "[20, 1]"), ("second", "[1, 20]")):
        corpora = [f"--corpus={path}" for path in domains]
        settings = [f"--set={key}={value}" for key, value in (FEW | {"weights": weights}).items()]
        assert (
            main(["pretrain", *corpora, *settings, "--steps=20", f"--out={tmp_path / name}"]) == 0
        )
        assert "corpus 2: mlm_loss" in capsys.readouterr().out
        metrics = json.loads((tmp_path / name / "metrics.json").read_text("utf-8"))
        losses.append([scores["mlm_loss"] for scores in metrics["test_by_corpus"]])
    assert losses[0][0] < losses[1][0]
    assert losses[1][1] < losses[0][1]
    for counts in metrics["data"]["corpora"]:
        assert counts["test_tokens"] / counts["train_tokens"] == pytest.approx(1 / 9, abs=0.03)
    assert len(yaml.safe_load((tmp_path / "second/recipe.yaml").read_text())["corpus"]) == 2
    card = (tmp_path / "second/README.md").read_text("utf-8")
    assert "This model, on corpus 2" in card
    assert "Qz" not in card


@pytest.mark.parametrize("deduplicate", [True, False])
def test_a_text_or_a_group_in_two_corpora_stays_in_one_split(deduplicate, texts, jsonl, tmp_path):
    def rows(numbers, prefix):
        for n in numbers:
            yield {"id": f"text {n}", "text": texts[n]}
            yield {"id": f"group {n}", "group": str(n), "text": f"{prefix}{n}の記録。"}

    corpora = [
        jsonl(rows(range(200), "甲"), "a.jsonl"),
        jsonl(rows(range(100, 300), "乙"), "b.jsonl"),
    ]
    settings = FEW | {"deduplicate": deduplicate}
    metrics = pretrain(corpus=corpora, out=tmp_path / "out", steps=1, settings=settings)
    splits = json.loads((tmp_path / "out/local/splits.json").read_text("utf-8"))
    assert not {*splits["test"]} & {*splits["train"], *splits["validation"]}
    assert metrics["data"]["duplicates"] == len(splits["dropped"]) == 100 * deduplicate


def test_a_small_corpus_beside_a_large_one_is_split_by_passages(texts, jsonl, tmp_path):
    (tmp_path / "one.txt").write_text("\n".join(texts[400:450]), "utf-8")
    corpora = [jsonl({"text": text} for text in texts[:400]), tmp_path / "one.txt"]
    counts = pretrain(corpus=corpora, out=tmp_path / "out", steps=1, settings=FEW)["data"][
        "corpora"
    ]
    assert counts[1]["test_tokens"] / counts[1]["train_tokens"] == pytest.approx(1 / 9, abs=0.04)


def test_a_large_corpus_does_not_hide_a_garbled_one(pretrained, jsonl, tmp_path):
    korean = jsonl({"text": f"한국어 문장 {n}。"} for n in range(20))
    with pytest.raises(JbertError, match=r"of the tokens of corpus 2 are \[UNK\]"):
        pretrain(corpus=["sample", korean], vocab=pretrained, out=tmp_path / "out", steps=1)
