"""Nested entities and attributes. One tiny model is trained, on synthetic sentences."""

import json
import random
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from jbert_recipes import JbertError, dataset, evaluate, load, ner, predict
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.labels.attributes import full_label, split_label
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.tasks import spans
from jbert_recipes.tasks.choosing import choose_task
from jbert_recipes.tasks.dataset import read_labelled
from jbert_recipes.tasks.layered_ner import LayeredNer, LayeredNerRecipe
from jbert_recipes.tasks.layered_scores import LayeredScores
from jbert_recipes.tasks.layered_tags import group_bounds
from jbert_recipes.tasks.layers import layers_of
from jbert_recipes.tasks.ner import Ner, NerRecipe
from jbert_recipes.tasks.windows import EncodedTexts

TEXT = "鍋に玉ねぎの皮を入れない。"
ANSWER = [
    ("玉ねぎの皮", "部分", {}),
    ("玉ねぎ", "食材", {}),
    ("入れない", "動作", {"polarity": "negative"}),
]


def entities(*triples):
    return [dict(zip(("start", "end", "label"), triple, strict=True)) for triple in triples]


def row_of(*triples):
    return {"entities": entities(*triples)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng, lines = random.Random(0), []
    for number in range(200):
        food = f"<食材>{rng.choice(['玉ねぎ', 'にんじん', 'じゃがいも', '大根'])}</食材>"
        food = rng.choice([food, f"<部分>{food}の皮</部分>"])
        polarity, ending = rng.choice([("positive", "ます"), ("negative", "ない")])
        verb = f'<動作 polarity="{polarity}">{rng.choice(["入れ", "加え"])}{ending}</動作>'
        start = rng.choice(["鍋に", "ボウルに", "フライパンに", ""])
        lines.append(f'<doc id="{number}">{start}{food}を{verb}。</doc>')
    path = tmp_path_factory.mktemp("入れ子") / "data.xml"
    path.write_text("<all>" + "\n".join(lines) + "</all>", "utf-8")
    return path


@pytest.fixture(scope="module")
def layered(pretrained, data):
    out, settings = data.parent / "model", {"precision": "fp32", "batch_size": 16}
    ner(model=pretrained, data=data, out=out, attributes=["polarity"], epochs=10, settings=settings)
    return out


def task_for(path, **keys):
    source = find_source(path, labelled=True)
    return choose_task("ner", "ner", keys, source, ReadOptions(), 1)


def test_it_learns_inner_entities_and_attributes(layered, data):
    found = load(layered, precision="fp32")(TEXT)["entities"]
    assert [(each["text"], each["label"], each["attributes"]) for each in found] == ANSWER
    assert 0.5 < found[2]["attribute_scores"]["polarity"] <= 1
    metrics = json.loads((layered / "metrics.json").read_bytes())
    assert list(metrics["data"]["classes"]) == ["動作", "部分", "食材"]
    for name in ("f1", "inner_recall", "attribute_f1", "attribute_accuracy"):
        assert min(metrics["test"][name], metrics["baseline"]["test"][name]) > 0.9
        assert metrics["intervals"][name][0] <= metrics["test"][name]
    assert (metrics["ceiling"]["f1"], metrics["checks"]["inner_spans"] > 0) == (1, True)
    card = (layered / "README.md").read_text("utf-8")
    assert "`pipeline` gives only the outermost" in card
    assert "Inner recall | Attribute F1" in card
    assert "polarity=negative" in (layered / "local/errors.html").read_text("utf-8")
    assert evaluate(layered, data)["per_attribute"]["polarity=negative"]["f1"] > 0.9


def test_pipeline_gives_the_outermost_entities(layered):
    from transformers import pipeline

    tokens = pipeline("token-classification", model=str(layered))(TEXT)
    groups = []
    for token in tokens:
        if token["entity"].startswith("B-"):
            groups.append(["", token["entity"][2:], []])
        assert token["entity"][2:] == groups[-1][1]
        groups[-1][0] += token["word"].removeprefix("##")
        groups[-1][2].append(token["score"])
    outer, _, verb = load(layered, precision="fp32")(TEXT)["entities"]
    assert [[text, label, np.mean(scores)] for text, label, scores in groups] == [
        [each["text"], each["label"], pytest.approx(each["score"], abs=0.05)]
        for each in (outer, verb)
    ]


def test_each_output_format_keeps_them(layered, tmp_path):
    text = "𠮷。\r\n" + TEXT
    (texts := tmp_path / "texts.jsonl").write_text(json.dumps({"text": text}))
    for name in ("jsonl", "doccano", "label-studio", "entities"):
        out = (
            tmp_path / f"{name}.{ {'entities': 'csv', 'label-studio': 'json'}.get(name, 'jsonl') }"
        )
        predict(layered, texts, out=out, format=name)
    doccano = json.loads((tmp_path / "doccano.jsonl").read_bytes())["label"]
    assert doccano[-3:] == [[6, 11, "部分"], [6, 9, "食材"], [12, 16, "動作:polarity=negative"]]
    assert "動作:polarity=negative" in (tmp_path / "label-studio.json").read_text("utf-8")
    assert "動作:polarity=negative" in load(layered).task.tool_labels
    table = (tmp_path / "entities.csv").read_text("utf-8-sig").splitlines()
    assert table[0].endswith("polarity,polarity:score")
    assert ",negative," in table[-1]
    scores = evaluate(tmp_path / "jsonl.jsonl", tmp_path / "doccano.jsonl")
    assert [scores[name] for name in ("f1", "inner_recall", "attribute_f1")] == [1, 1, 1]
    [masked] = predict(layered, texts, mask=True)
    assert masked["text"].endswith("鍋に[部分]を[動作]。")


def test_the_data_chooses_the_task(jsonl, tmp_path):
    def rows(overlaps, flat):
        labels = [[[0, 3, "a"], [1, 2, "b"]]] * overlaps + [[[0, 3, "a"]]] * flat
        made = [{"text": f"東京都の{n}番地", "label": label} for n, label in enumerate(labels)]
        return jsonl(made, f"{overlaps}-{flat}.jsonl")

    assert [task_for(rows(*counts)) for counts in ((9, 0), (10, 1100))] == [Ner, Ner]
    assert task_for(nested := rows(10, 50)) is LayeredNer
    assert task_for(nested, flat=True) is Ner
    assert task_for(rows(3, 9), layers=2) is LayeredNer

    (xml := tmp_path / "a.xml").write_text(
        "<a>" + "".join(f'<p><d c="neg">咳</d>が{n}日ない。</p>' for n in range(9)) + "</a>",
        "utf-8",
    )
    assert (task_for(xml), task_for(xml, attributes=["c"])) == (Ner, LayeredNer)
    dataset(xml, out=tmp_path / "folder", attributes=["c"])
    assert task_for(tmp_path / "folder") is LayeredNer
    # The recipe of a flat model, such as one of an earlier release, keeps values in the classes.
    source = find_source(xml, labelled=True)
    flat = read_labelled(Ner, NerRecipe(attributes=["c"]), source, ReadOptions(), 1)
    assert flat.classes == ["d:neg"]


SPANS = st.sets(st.tuples(st.integers(0, 11), st.integers(1, 6), st.sampled_from("ab")), max_size=5)


@given(st.lists(SPANS, min_size=1, max_size=5), st.integers(36, 45))
def test_right_logits_give_back_any_overlapping_entities(documents, block):
    """Entities may nest, cross or coincide, and windows may be shorter than they are."""
    gold = [row_of(*((a, a + size, label) for a, size, label in each)) for each in documents]
    for row in gold:
        for layer in islice(layers_of(row["entities"]), 5):
            assert all(left["end"] <= right["start"] for left, right in pairwise(by_start(layer)))
    places = np.tile(np.arange(17, dtype=np.int32), len(gold))
    bounds = np.arange(len(gold) + 1) * 17
    texts = EncodedTexts(places, places == 0, bounds, places, places + 1, places < 0)
    task = LayeredNer(["a", "b"], LayeredNerRecipe(layers=5, length=8), None)
    logits = np.zeros((len(places), len(task.outputs)), np.float32)
    hot = task._token_labels(texts, gold) + group_bounds(task.outputs)[:-1]
    np.put_along_axis(logits, hot, 20, 1)
    logits[:, 5:] -= 30

    def run_model(_, windows):
        for n, (start, end) in enumerate(zip(windows.starts, windows.ends, strict=True)):
            yield np.array([n]), np.pad(logits[start:end], ((1, 1), (0, 0)))[None]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "_BLOCK_TOKENS", block)
        predicted = task.predict(texts, run_model)
    for rows in (predicted, task.ideal(texts, gold)):
        assert list(map(LayeredScores.mentions, rows)) == list(map(LayeredScores.mentions, gold))


def by_start(layer):
    return sorted(layer, key=lambda entity: entity["start"])


def test_an_inner_entity_has_its_own_attributes():
    places = np.arange(5, dtype=np.int32)
    texts = EncodedTexts(places, places == 0, np.array([0, 5]), places, places + 1, places < 0)
    gold = [row_of((0, 4, "a:c=x"), (1, 3, "a:c=y"), (4, 5, "b"))]
    task = LayeredNer(["a", "b"], LayeredNerRecipe(layers=2), None).resolve(texts, gold)
    assert task.outputs[-3:] == ["attribute:c=", "attribute:c=x", "attribute:c=y"]
    assert task._token_labels(texts, gold)[:, 2].tolist() == [1, 2, 2, 1, -100]
    with pytest.raises(JbertError, match="the attribute c has 101 values"):
        task.resolve(texts, [row_of(*((0, 1, f"a:c={n}") for n in range(101)))])


@given(st.dictionaries(*[st.text("a:=%3D", min_size=1)] * 2))
def test_a_label_holds_any_attributes(attributes):
    label = full_label({"label": "d:old", "attributes": attributes})
    assert split_label({"label": label}) == ("d:old", attributes)


def test_scores_and_mistakes_of_a_worked_example():
    gold = row_of((0, 9, "d:c=x"), (1, 2, "d:c=y"), (3, 4, "d:c=x"), (5, 6, "a"), (7, 8, "a"))
    found = row_of((0, 9, "d:c=x"), (1, 2, "d:c=x"), (5, 6, "a"), (7, 9, "d:c=y"))
    scores = LayeredNer.score([gold], [found], details=True)
    true, given = ["x", "y", "x", ""], ["x", "x", "", "y"]
    assert [scores[name] for name in scores["intervals"]] == pytest.approx(
        [
            *(6 / 9, 3 / 4, 3 / 5, 2 / 4),
            f1_score(true, given, labels=["x", "y"], average="micro"),
            accuracy_score(true[:2], given[:2]),
        ]
    )
    document = gold | {"id": "1", "text": "0123456789"}
    marked = {
        each.kind: [piece for piece in each.gold if piece[1]]
        for each in LayeredNer.mistakes(document, found)
    }
    assert marked["Wrong attribute"] == [("1", "d:c=y")]
    [missed] = LayeredNer.mistakes(document, row_of())
    assert [text for text, label in missed.gold if label] == ["012345678", "1", "3", "5", "7"]
