import json
import shutil

import numpy as np
import pytest
import torch
from checkpoints_of_others import AUTO_CLASSES
from test_model import lean_inputs
from transformers import AutoModelForTokenClassification, AutoTokenizer

from jbert_recipes import JbertError, evaluate, load, ner
from jbert_recipes.modeling.losses import loss_sums
from jbert_recipes.modeling.pruned_embeddings import PrunedEmbeddings
from jbert_recipes.tasks.label_checks import CONFLICTING, OVERLAPPING, UNREACHABLE
from jbert_recipes.tasks.registry import TASKS

QUICK = {"epochs": 1, "settings": {"batch_size": 64}}


def labelled(rows):
    return [{key: row[key] for key in ("id", "text", "entities")} for row in rows]


def splits_of(folder):
    return json.loads((folder / "local/splits.json").read_text("utf-8"))


def test_it_learns_and_evaluate_gives_the_recorded_scores(tagger, sample, capsys):
    metrics = json.loads((tagger / "metrics.json").read_text("utf-8"))
    low, high = metrics["intervals"]["f1"]
    assert 0.8 < low <= metrics["test"]["f1"] <= high
    assert metrics["baseline"]["test"]["f1"] > 0.8
    assert "| A CRF on MeCab's words |" in (tagger / "README.md").read_text("utf-8")
    assert metrics["data"]["long"] > 0
    assert metrics["checks"]["test_documents_in_pretraining"] > 0

    splits = splits_of(tagger)
    test = evaluate(
        tagger, [row for row in sample if row["id"] in splits["test"]], precision="fp32"
    )
    assert {name: test[name] for name in metrics["test"]} == metrics["test"]
    assert test["ceiling"] == metrics["ceiling"]
    seen = next(row for row in sample if row["id"] in splits["train"])
    resaved = {"text": seen["text"].replace("。", "。\r\n") + "追記。", "entities": []}
    fresh = {"text": "どこにも出てこない、まったく新しい文章です。", "entities": []}
    assert evaluate(tagger, [resaved, fresh])["trained_on_documents"] == 1
    assert "overlaps the training text" in capsys.readouterr().err


def test_stock_classes_give_the_same_tags(tagger):
    text = "玉ねぎは皮をむき、食べやすい大きさに切ります。"
    tokenizer = AutoTokenizer.from_pretrained(tagger)
    model = AutoModelForTokenClassification.from_pretrained(tagger)
    scores, tags = model(**tokenizer(text, return_tensors="pt")).logits[0, 1:-1].softmax(1).max(1)
    names = [model.config.id2label[tag] for tag in tags.tolist()]
    size = names.index("O")
    [entity] = load(tagger, precision="fp32")(text)["entities"]
    assert (names[0], set(names[size:])) == ("B-食材", {"O"})
    assert (entity["label"], entity["text"]) == ("食材", "玉ねぎ")
    assert entity["score"] == pytest.approx(scores[:size].mean().item(), abs=1e-5)


@pytest.mark.parametrize("task", ["classify", "ner"])
@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "modernbert"])
def test_loss_and_gradients_are_the_stock_models(others, kind, task):
    folder = others(kind)

    def build():
        torch.manual_seed(0)
        return AUTO_CLASSES[task].from_pretrained(folder, num_labels=3).eval()

    stock, ours = build(), build()
    mask = (torch.arange(30) < torch.tensor([[9], [30], [4], [21]])).long()
    ids = torch.randint(10, 40, mask.shape).where(mask > 0, stock.config.pad_token_id)
    labels = torch.randint(3, mask.shape).where(mask > 0, -100)
    logits = stock(input_ids=ids, attention_mask=mask).logits
    if task == "classify":  # two documents, of three windows and of one
        labels, logits = labels[:2, 0], torch.stack([logits[:3].logsumexp(0), logits[3]])
        ids, mask = (torch.cat([own, 0 * own[:2]]).view(2, 3, -1) for own in (ids, mask))
    expected = loss_sums(logits.view(-1, 3), labels.flatten())[0]
    used = np.unique(ids)
    embeddings = PrunedEmbeddings(ours, used)
    batch = {"input_ids": ids, "attention_mask": mask, "labels": labels}
    loss = TASKS[task].network(ours)(**lean_inputs(batch))[0, 0]
    torch.testing.assert_close(loss, expected)
    (loss + expected).backward()
    for (name, theirs), own in zip(stock.named_parameters(), ours.parameters(), strict=True):
        gradient = theirs.grad[used] if own is embeddings.weight else theirs.grad
        torch.testing.assert_close(own.grad, gradient, atol=1e-4, rtol=1e-3, msg=name)


def test_doubtful_labels_are_reported_and_still_scored(pretrained, sample, jsonl, tmp_path, capsys):
    rows = [row | {"split": "train"} for row in labelled(sample[:30])]
    odd = [[0, 2, "<b>人</b>"], [0, 3, "入れ子"], [3, 4, "切れ"]]
    for label in (odd, odd[1:2]):
        rows.append(
            {"id": "<i>", "text": "先手は投了した。<script>", "label": label, "split": "Test"}
        )
    metrics = ner(model=pretrained, data=jsonl(rows), out=tmp_path / "out", **QUICK)
    assert splits_of(tmp_path / "out")["test"] == ["<i>", "<i>#2"]
    notes = metrics["checks"]["notes"]
    assert (notes[OVERLAPPING], notes[CONFLICTING], notes[UNREACHABLE] > 0) == (1, 1, True)
    assert sum(own["support"] for own in metrics["per_class"].values()) == 4
    assert metrics["ceiling"]["recall"] == pytest.approx(2 / 4)
    assert "入れ子" in metrics["checks"]["rare_classes"]
    assert "rows.jsonl, line 31" in capsys.readouterr().err
    page = (tmp_path / "out/local/errors.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>"))


def test_seeds_and_folds(pretrained, sample, jsonl, tmp_path):
    rows = [row | {"group": n // 2} for n, row in enumerate(labelled(sample[:40]))]
    settings = {"learning_rates": [3e-3, 1e-7], "batch_size": 8}
    out = tmp_path / "out"
    metrics = ner(
        model=pretrained, data=jsonl(rows), out=out, seeds=2, folds=2, epochs=2, settings=settings
    )
    folds = splits_of(out)["folds"]
    assert sorted(folds[0] + folds[1]) == [row["id"] for row in rows]
    assert all(
        (rows[n]["id"] in folds[0]) == (rows[n + 1]["id"] in folds[0]) for n in range(0, 40, 2)
    )
    pooled, seeds = metrics["cross_validation"], metrics["seeds"]
    total = sum(len(row["entities"]) for row in rows)
    assert sum(own["support"] for own in pooled["per_class"].values()) == total
    scores = [run["test"]["f1"] for run in seeds["runs"]]
    assert scores[0] != scores[1]
    assert seeds["mean"]["f1"] == pytest.approx(np.mean(scores))
    assert metrics["validation"]["f1"] == max(run["validation"]["f1"] for run in seeds["runs"])
    # The saved weights are that seed's and the first fold's, though others were trained later.
    first = evaluate(out, [row for row in rows if row["id"] in folds[0]])
    assert first["f1"] == metrics["test"]["f1"] > 0
    assert evaluate(out / "local/test_predictions.jsonl", rows)["f1"] == pooled["test"]["f1"]


def test_splitting_into_words_first_lifts_sentence_pieces_ceiling(others, jsonl, tmp_path):
    rows = [{"text": f"塩を入れた{'鍋' * n}。", "label": [[2, 4, "動作"]]} for n in range(9)]
    ceilings = []
    for analyser in ("none", "mecab", "auto"):
        settings, out = {"text.analyser": analyser, "max_unknown_rate": 1}, tmp_path / analyser
        metrics = ner(
            model=others("deberta-v2"), data=jsonl(rows), out=out, epochs=1, settings=settings
        )
        ceilings.append(metrics["ceiling"]["f1"])
        assert evaluate(out, rows)["ceiling"] == metrics["ceiling"]
    assert ceilings == [0, 1, 1]


def test_anothers_tagger_may_have_its_tags_in_any_order(tagger, tmp_path):
    shutil.copytree(tagger, tmp_path / "a", ignore=shutil.ignore_patterns("recipe.yaml", "*.safe*"))
    model = AutoModelForTokenClassification.from_pretrained(tagger)
    model.config.id2label = dict(enumerate(reversed(model.config.id2label.values())))
    for weight in model.classifier.parameters():
        weight.data = weight.data.flip(0)
    model.save_pretrained(tmp_path / "a")
    ours, theirs = (
        load(own, precision="fp32")("鍋に塩を加えます。") for own in (tagger, tmp_path / "a")
    )
    assert ours["entities"]
    assert [own["text"] + own["label"] for own in ours["entities"]] == [
        own["text"] + own["label"] for own in theirs["entities"]
    ]


def test_data_without_entities_leaves_nothing(pretrained, jsonl, tmp_path):
    data = jsonl({"text": f"先手{n}。", "entities": []} for n in range(9))
    with pytest.raises(JbertError, match="no document has an entity"):
        ner(model=pretrained, data=data, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
