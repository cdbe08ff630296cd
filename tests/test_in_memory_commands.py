"""Commands give the same result for a Dataset or a DataFrame as for a file of its rows."""

import pandas as pd
import pytest
from datasets import Dataset, load_dataset

import jbert_recipes as jbert


@pytest.fixture
def rows(sample):
    return [{name: row[name] for name in ("id", "text", "label")} for row in sample[:60]]


def test_audit_and_load_corpus(rows, jsonl):
    assert jbert.audit(pd.DataFrame(rows)) == jbert.audit(jsonl(rows))
    assert jbert.load_corpus(Dataset.from_list(rows))["label"] == [row["label"] for row in rows]


def test_load_corpus_keeps_entities(jsonl):
    entities = [{"start": 0, "end": 2, "label": "地名"}]
    path = jsonl([{"text": "東京へ行く。", "entities": entities}])
    assert jbert.load_corpus(path)[0]["entities"] == entities


def test_a_dataset_folder_is_replaced_only_by_the_same_rows(rows, tmp_path):
    out = tmp_path / "mine"
    for data in (pd.DataFrame(rows), Dataset.from_list(rows)):
        assert jbert.dataset(data, out=out)["documents"] == len(rows)
    assert load_dataset(str(out), split="train").to_list() == rows
    with pytest.raises(jbert.JbertError, match="already holds something else"):
        jbert.dataset(pd.DataFrame(rows[1:]), out=out)


def test_predict_and_evaluate(rows, jsonl, classifier, pretrained):
    frame, path = pd.DataFrame(rows[:5]), jsonl(rows[:5])
    expected = list(jbert.predict(classifier, path))
    assert len(expected) == 5 and list(jbert.predict(classifier, frame)) == expected
    scores = [jbert.evaluate(pretrained, data, tokens=200, length=32) for data in (frame, path)]
    assert scores[0] == scores[1]


def test_a_study_gets_the_same_splits(rows, texts, jsonl, tmp_path):
    corpus = [{"text": text} for text in texts[100:160]]
    forms = {
        "files": {"corpus": jsonl(corpus, "corpus.jsonl"), "data": jsonl(rows)},
        "objects": {"corpus": Dataset.from_list(corpus), "data": pd.DataFrame(rows)},
    }
    recipe, splits = tmp_path / "study.yaml", []
    recipe.write_text(
        "{inputs: {corpus: , data: }, arms: {a: {corpus: $corpus}}, tasks: {b: {data: $data}}}"
    )
    for name, inputs in forms.items():
        jbert.study(recipe, out=tmp_path / name, size="tiny", steps=2, dry_run=True, **inputs)
        splits.append({p.name: p.read_bytes() for p in (tmp_path / name).rglob("*.jsonl")})
    assert splits[0] and splits[0] == splits[1]
