import json
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from jbert_recipes import evaluate, load, predict
from jbert_recipes.cli.main import main
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.inference.label_studio import label_studio_task, labelling_config
from jbert_recipes.inference.writers import Output
from jbert_recipes.tasks.multi_label import MultiLabel
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.registry import TASKS

NEW = ["鍋に油を熱します。", "先手の四間飛車。", "原告は控訴した。", "鍋に王手の判決", "はい"]


def test_a_classifier_picks_the_closest_calls_among_new_texts(classifier, tagger, sample):
    find = load(classifier, precision="fp32")
    margins = [np.diff(sorted(result["scores"].values()))[-1] for result in find(NEW)]
    ids = json.loads((classifier / "local/splits.json").read_bytes())
    labelled = [next(r["text"] for r in sample if r["id"] in ids[s]) for s in ("train", "test")]
    texts = [*NEW, " ", "鍋に 王手の判決", *labelled]
    ranked = [result["text"] for result in find.unsure(texts, 99)]
    assert ranked == [NEW[n] for n in np.argsort(margins)]
    chosen = predict(classifier, texts=texts, unsure=2, precision="fp32")
    assert [result["text"] for result in chosen] == ranked[:2]


def test_a_taggers_doubts_are_those_of_plain_transformers(tagger):
    model = AutoModelForTokenClassification.from_pretrained(tagger)
    tokenizer, find = AutoTokenizer.from_pretrained(tagger), load(tagger, precision="fp32")
    [(_, _, doubts)] = find.chunks([Document("", text) for text in NEW], find.task.doubts)
    for text, doubt in zip(NEW, doubts, strict=True):
        with torch.no_grad():
            tags = model(**tokenizer(text, return_tensors="pt")).logits[0, 1:-1].softmax(1)
        assert doubt == pytest.approx(
            float((1 - tags.max(1)[0]).sum()) / len(tags) ** 0.5, abs=1e-4
        )


def test_a_label_is_most_doubtful_at_its_threshold(monkeypatch):
    task = MultiLabel(["a", "b"], MultiLabel.Recipe(thresholds={"a": 0.2}), None)
    rows = [{"scores": {"a": a, "b": b}} for a, b in ((0.2, 1), (0.6, 0), (0, 1))]
    monkeypatch.setattr(MultiLabel, "predict", lambda *_: rows)
    assert task.doubts(None, None) == pytest.approx([1, 0.5, 0])
    [region] = label_studio_task({}, {"labels": ["b", "a"]}, task)["predictions"][0]["result"]
    assert region["value"] == {"choices": ["a", "b"]} and "multiple" in labelling_config(task)


@pytest.mark.parametrize("model", ["tagger", "classifier"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_the_chosen_documents_are_prefilled_and_read_back(request, model, name, tmp_path):
    model, out = request.getfixturevalue(model), tmp_path / name
    texts = [f"--text=𠮷\r\n{text}" for text in NEW]
    assert main(["predict", str(model), *texts, "--unsure", "4", "--out", str(out)]) == 0
    written = out.read_text("utf-8")
    first = json.loads(written)[0] if name == "a.json" else json.loads(written.splitlines()[0])
    assert first.keys() >= ({"data", "predictions"} if name == "a.json" else {"text", "label"})
    scores = evaluate(model, out)
    assert (scores["documents"], scores.get("f1", scores.get("accuracy"))) == (4, 1)


def test_label_studio_gets_code_points_and_its_untouched_tasks_are_not_labels(jsonl):
    task = Ner(['法人"<', "地名"], Ner.Recipe(), None)
    entities = [{"start": 3, "end": 7, "label": '法人"<'}, {"start": 3, "end": 5, "label": "地名"}]
    result = {"text": "𠮷\r\n東京銀行", "entities": entities}
    written = label_studio_task({"text": "𠮷\n東京銀行"}, result, task)
    regions, view = written["predictions"][0]["result"], ElementTree.XML(labelling_config(task))
    assert regions[0]["value"] == {"start": 2, "end": 4, "text": "東京", "labels": ["地名"]}
    control = view.find("Labels")
    assert [label.get("value") for label in control] == task.classes
    assert {(r["from_name"], r["to_name"]) for r in regions} == {
        (control.get("name"), view.find("Text").get("name"))
    }
    export = [written | {"annotations": done} for done in ([], [{"result": regions[1:]}])]
    [document] = documents_from(jsonl(export), ReadOptions(spans="required"))
    assert document.entities == [{"start": 2, "end": 6, "label": '法人"<'}]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize("kind", [task for task in TASKS.values() if not task.NEEDS_OFFSETS])
def test_every_classifiers_guesses_are_read_back(kind, name, tmp_path):
    task, column = kind(["甲", "乙"], kind.Recipe(), None), kind.Scores.COLUMN
    guesses = [["乙", "甲"], [], ["乙"]] if column == "labels" else ["甲", "乙", "甲"]
    rows = [
        {"id": f"n{n}", column: guess, **{text: NEW[n] + text for text in kind.TEXTS}}
        for n, guess in enumerate(guesses)
    ]
    Output.of(str(tmp_path / name), None, True, False, unsure=True).write(rows, task)
    read = documents_from(tmp_path / name, kind.read_options(task.recipe, ReadOptions(), False))
    for row, document in zip(rows, map(vars, read), strict=True):
        assert all(document[key] == row[key] for key in (column, *kind.TEXTS))
