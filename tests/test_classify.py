import json
import re

import pytest
from sklearn.metrics import f1_score
from transformers import AutoTokenizer, DistilBertConfig, DistilBertForMaskedLM, pipeline

from jbert_recipes import JbertError, classify, load


def test_scores_are_those_of_the_stock_pipeline_on_the_saved_split(sample, pretrained, classifier):
    out = classifier
    metrics = json.loads((out / "metrics.json").read_text("utf-8"))
    assert metrics["test"]["accuracy"] > 0.7
    assert sum(metrics["data"]["documents"].values()) == 800

    ids = json.loads((out / "local/splits.json").read_text("utf-8"))["test"]
    test = [row for row in sample if row["id"] in ids]
    gold = [row["label"] for row in test]
    answers = pipeline("text-classification", model=str(out))([row["text"] for row in test])
    predicted = [answer["label"] for answer in answers]
    assert metrics["test"] == pytest.approx(
        {
            "accuracy": sum(a == b for a, b in zip(gold, predicted, strict=True)) / len(gold),
            "macro_f1": f1_score(gold, predicted, average="macro"),
        }
    )
    for file in out.glob("*.*"):
        assert pretrained.parent.name.encode() not in file.read_bytes()


def test_a_class_that_shows_only_at_a_documents_end(sample, pretrained, jsonl, tmp_path):
    ends = {"塩": "塩を足します。", "歩": "先手が投了した。"}
    labels = [list(ends)[n // 2 % 2] for n in range(200)]
    rows = [
        {"text": sample[4 * n]["text"] + ends[own], "label": own} for n, own in enumerate(labels)
    ]
    out = tmp_path / "out"
    metrics = classify(
        model=pretrained, data=jsonl(rows), out=out, epochs=12, settings={"length": 32}
    )
    assert metrics["test"]["accuracy"] > 0.9
    longer = ["".join(row["text"] for row in sample[:12:4]) + end for end in ends.values()]
    assert [own["label"] for own in load(out)(longer)] == list(ends)

    # A folder from before there were windows goes on reading as it was trained to.
    recipe = (out / "recipe.yaml").read_text("utf-8")
    (out / "recipe.yaml").write_text(re.sub(r"(?m)^(windows|overlap): .*\n", "", recipe), "utf-8")
    first, second = load(out)(longer)
    assert first["scores"] == pytest.approx(second["scores"])


def test_the_papers_recipe_keeps_the_rate_that_validation_prefers(sample, pretrained, tmp_path):
    for row in sample[:400]:
        (folder := tmp_path / "text" / row["label"]).mkdir(parents=True, exist_ok=True)
        (folder / f"{row['id']}.txt").write_text(f"http://x/\n2012\n題\n{row['text']}", "utf-8")
        (folder / "LICENSE.txt").write_text("CC")
    data, out = f"livedoor:{tmp_path / 'text'}", tmp_path / "out"
    metrics = classify("livedoor-paper", model=pretrained, data=data, out=out, epochs=1)
    assert metrics["data"]["documents"] == {"train": 320, "validation": 40, "test": 40}
    assert [trial["learning_rate"] for trial in metrics["trials"]] == [1e-3, 1e-4, 1e-5, 1e-6]
    assert metrics["validation"]["accuracy"] == max(
        trial["accuracy"] for trial in metrics["trials"]
    )
    assert metrics["validation"]["learning_rate"] > 1e-6


def test_another_encoder_trains_and_markup_in_labels_stays_text(
    sample, pretrained, jsonl, tmp_path, monkeypatch, capsys
):
    tokenizer = AutoTokenizer.from_pretrained(pretrained)
    config = DistilBertConfig(
        vocab_size=len(tokenizer),
        dim=32,
        n_heads=2,
        n_layers=1,
        hidden_dim=32,
        max_position_embeddings=64,
    )
    for part in (DistilBertForMaskedLM(config), tokenizer):
        part.save_pretrained(tmp_path / "distil")
    labels = ["<b>a|b</b>", "[x](y) {{z}}"]
    data = jsonl({"本文": row["text"], "種別": labels[n % 2]} for n, row in enumerate(sample[:60]))
    out = tmp_path / "out"
    metrics = classify(model=tmp_path / "distil", data=data, out=out, epochs=1, label_column="種別")
    assert list(metrics["data"]["classes"]) == labels
    assert metrics["data"]["long"] > metrics["data"]["truncated"] == 0

    card = (out / "README.md").read_text("utf-8")
    assert "<b>" not in card
    assert "[x](y)" not in card
    monkeypatch.chdir(out)
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert any(label in printed for label in labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 5, "needs two or more"),
        (["a", "b"], "too few documents"),
    ],
)
def test_unusable_labels_are_refused(pretrained, jsonl, tmp_path, labels, message):
    data = jsonl({"text": f"先手{n}。", "label": label} for n, label in enumerate(labels))
    with pytest.raises(JbertError, match=message):
        classify(model=pretrained, data=data, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
