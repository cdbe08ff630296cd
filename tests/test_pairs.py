"""Pairs of texts: plain transformers' ids and outputs, long pairs, and splits with no leak."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from checkpoints_of_others import by_character, byte_pairs
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers.processors import RobertaProcessing

import jbert_recipes as jbert
from jbert_recipes import JbertError
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.grouped import Split
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.runs.model_folder import CORPUS_NGRAMS
from jbert_recipes.runs.seen_text import find_quotations
from jbert_recipes.tasks.dataset import read_labelled
from jbert_recipes.tasks.pair_windows import PairWindows
from jbert_recipes.tasks.pairs import MultiLabelPairs, Pairs
from jbert_recipes.tasks.windows import EncodedTexts
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.tokenize import encode_texts
from jbert_recipes.tokens.vocabulary import ModelLimits, PairLayout, SpecialIds

SALT, GAME = "塩を足します。", "先手が投了した。"
PAIRS = [("玉ねぎを切ります", "塩"), ("先手", "後手が投了した"), ("鍋で煮ます", "皿に盛ります")]
SECRET = "この文は二つ目の列にしか現れません。"


def pair_rows(count):
    """Only the order of the texts tells the class."""
    rows = []
    for n in range(count):
        texts = [f"{n}番の{SALT}", f"{n}番の{GAME}"][:: 1 if n % 2 else -1]
        rows.append({"premise": texts[0], "hypothesis": texts[1], "label": "甲乙"[n % 2]})
    rows[0]["hypothesis"] += SECRET
    return rows


@pytest.fixture(scope="module")
def trained(pretrained, tmp_path_factory):
    out, data = tmp_path_factory.mktemp("ペア") / "モデル", Dataset.from_list(pair_rows(240))
    keys = {"precision": "fp32", "max_unknown_rate": 1}
    return out, jbert.classify(model=pretrained, data=data, out=out, epochs=4, settings=keys)


def test_answers_are_those_of_the_plain_pipeline(trained, monkeypatch, capsys):
    out, metrics = trained
    assert metrics["task"] == "classify-pairs"
    assert min(metrics["test"]["accuracy"], metrics["baseline"]["test"]["accuracy"]) > 0.9
    lines = (out / "local/test_predictions.jsonl").read_text("utf-8").splitlines()
    rows = [{name: json.loads(line)[name] for name in ("text", "text_pair")} for line in lines]
    theirs = transformers.pipeline("text-classification", model=str(out))(rows)
    ours = jbert.load(out, precision="fp32")([tuple(row.values()) for row in rows])
    for line, one, other in zip(lines, ours, theirs, strict=True):
        for scores in (one["scores"], json.loads(line)["scores"]):
            assert scores[other["label"]] == pytest.approx(other["score"], abs=1e-5)
    assert find_quotations([SECRET], out / CORPUS_NGRAMS)  # so the release check looks for it
    monkeypatch.chdir(out)
    for example in re.findall(r"```python\n(.*?)```", (out / "README.md").read_text("utf-8"), re.S):
        exec(example, {})
    assert capsys.readouterr().out.count("'label'") == 2


def test_files_of_predictions_and_the_page_of_errors_have_both_texts(trained, jsonl, tmp_path):
    rows = [{"sentence1": SALT, "sentence2": text, "label": "甲"} for text in (GAME, "<b>", "")]
    rows.append({"sentence1": f"1番の{GAME}", "sentence2": f"1番の{SALT}", "label": "乙"})
    data, model = jsonl(rows), trained[0]
    expected = jbert.evaluate(model, data, errors=tmp_path / "errors.html")
    assert f"Paired with<dd>1番の{SALT}" in (tmp_path / "errors.html").read_text("utf-8")
    for format in ("jsonl", "csv", "doccano"):
        out = tmp_path / f"{format}.{'csv' if format == 'csv' else 'jsonl'}"
        jbert.predict(model, data, out=out, format=format)
        assert jbert.evaluate(str(out), data)["confusion"] == expected["confusion"]
    with (tmp_path / "csv.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["text_pair"] == GAME
    for name in ("bare.jsonl", "bare.csv"):
        jbert.predict(model, data, out=tmp_path / name, with_text=False)
        assert GAME not in (tmp_path / name).read_text("utf-8")


def test_an_export_gives_the_same_answers(trained, tmp_path, monkeypatch, capsys):
    jbert.export(trained[0], out=tmp_path / "onnx", precision="fp32")
    exact, exported = jbert.load(trained[0], precision="fp32"), jbert.load(tmp_path / "onnx")
    for ours, theirs in zip(exported(PAIRS), exact(PAIRS), strict=True):
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-4)
    monkeypatch.chdir(tmp_path / "onnx")
    card = (tmp_path / "onnx/README.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], {})
    assert "'text_pair'" in capsys.readouterr().out


def test_a_model_refuses_the_wrong_number_of_texts(trained, classifier):
    with pytest.raises(JbertError, match="row 1 is one text, where pairs of texts are needed"):
        jbert.load(trained[0])([SALT, GAME])
    with pytest.raises(JbertError, match="row 1 is a pair of texts, but this model"):
        jbert.load(classifier)({"text": SALT, "text_pair": GAME})


def encode(vocabulary, length=64, overlap=0.125):
    table = encode_texts([text for pair in PAIRS for text in pair], SentenceRules(), vocabulary)
    texts, between = EncodedTexts.of([table], 2), len(vocabulary.special.pair.between)
    windows = PairWindows.of(texts, length, between, overlap)
    return windows.inputs(np.arange(len(PAIRS)), texts, vocabulary.special)


@pytest.mark.parametrize("kind", ["bert", "roberta", "analyser"])
def test_ids_and_token_types_are_those_of_the_saved_tokenizer(kind, tmp_path):
    texts = [text for pair in PAIRS for text in pair]
    tokenizer = (byte_pairs if kind == "roberta" else by_character)(texts)
    if kind == "roberta":
        assert FastTokenizer(tokenizer, "").special.pair is None  # it has no template for pairs
        tokenizer.backend_tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    vocabulary = FastTokenizer(tokenizer, "", Handling() if kind == "analyser" else None)
    vocabulary.save(tmp_path, ModelLimits(64))
    saved = transformers.AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=True)
    firsts, seconds = map(list, zip(*PAIRS, strict=True))
    cases = [(64, 0.125)] + ([] if kind == "analyser" else [(10, None), (11, None)])
    for length, overlap in cases:
        theirs = saved(firsts, seconds, padding=True, truncation=True, max_length=length)
        ours = encode(vocabulary, length, overlap)
        assert {name: values.tolist() for name, values in ours.items()} == dict(theirs)


@pytest.mark.parametrize(
    ("kind", "types"), [("bert", 2), ("deberta-v2", 2), ("electra", 2), ("roberta", 1)]
)
def test_a_model_gets_token_types_if_it_has_them(kind, types):
    vocabulary = FastTokenizer(by_character([text for pair in PAIRS for text in pair]), "")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=99, type_vocab_size=types, initializer_range=0.5, pad_token_id=0, **sizes
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    batch, labels = encode(vocabulary), np.array([0, 1, 1])
    used = {k: torch.tensor(v) for k, v in batch.items() if types > 1 or k != "token_type_ids"}
    plain, network = model(**used, labels=torch.tensor(labels)), Pairs.network(model)
    torch.testing.assert_close(network(**to_inputs(batch)), plain.logits, atol=1e-4, rtol=1e-4)
    training = {name: values[:, None] for name, values in batch.items()} | {"labels": labels}
    assert network(**to_inputs(training))[0, 0].item() == pytest.approx(3 * plain.loss.item(), 1e-4)


SPECIAL = SpecialIds(0, 1, 2, 3, 4, 10**6, pair=PairLayout.of_bert(3))


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 150)), min_size=1, max_size=4),
    st.integers(8, 60),
    st.sampled_from([0, 0.125, 0.5]),
)
def test_every_token_of_a_long_pair_is_read(sizes, length, overlap):
    firsts, bounds = np.array(sizes)[:, 0], np.cumsum([0, *map(sum, sizes)])
    ids, nothing = np.arange(bounds[-1]) + 5, np.empty(0)
    texts = EncodedTexts(ids, ids < 0, bounds, nothing, nothing, nothing, firsts)
    windows = PairWindows.of(texts, length, 1, overlap)
    batch = windows.inputs(np.arange(len(windows.starts)), texts, SPECIAL)
    assert batch["input_ids"].shape[1] <= length
    assert (batch["attention_mask"].sum(1) == windows.sizes + 2).all()
    owners = np.arange(len(sizes)).repeat(windows.counts)
    for pair, (first, second) in enumerate(sizes):
        for side, expected in enumerate(np.split(ids[bounds[pair] : bounds[pair + 1]], [first])):
            is_side = (batch["token_type_ids"] == side) & (batch["input_ids"] > 4)
            read = batch["input_ids"][is_side & (owners == pair)[:, None]]
            assert set(read) == set(expected)
        assert (windows.counts[pair] == 1) == (first + second + 3 <= length)
        assert windows.sizes[owners == pair].sum() <= 20 * (first + second + length)
    task = Pairs([], Pairs.Recipe(length=length), SPECIAL)
    assert task.count_long(texts) == (windows.counts > 1).sum()
    with pytest.raises(JbertError, match="choose another model"):
        replace(task, special=replace(SPECIAL, pair=None)).count_long(texts)


def splits_of(rows, jsonl, **keys):
    source = find_source(jsonl(rows), labelled=True)
    dataset = read_labelled(Pairs, Pairs.Recipe(**keys), source, ReadOptions(), 1)
    return dataset.folds, dataset.splitter.leaks(dataset.folds[0])


def sentence(number):
    return "".join(map(chr, np.random.default_rng(number).integers(0x4E00, 0x5E00, 12)))


def linked_rows(pairs):
    return [
        {"text": sentence(a), "text_pair": sentence(b), "label": "甲乙"[n % 2]}
        for n, (a, b) in enumerate(pairs)
    ]


@pytest.mark.parametrize("keys", [{}, {"folds": 3}, {"split": {"method": "exact"}}])
def test_pairs_that_share_a_text_stay_in_one_split(jsonl, keys):
    # Chains of three pairs, in which a second text is the next pair's first.
    pairs = [(10 * chain + n, 10 * chain + n + 1) for chain in range(200) for n in range(3)]
    folds, leaks = splits_of(linked_rows(pairs), jsonl, **keys)
    assert not any(leaks.values())
    for splits in folds:
        assert (splits.reshape(-1, 3) == splits[::3, None]).all()
        assert 0.04 < (splits == Split.VALIDATION).mean() < 0.16


def test_a_premise_keeps_its_split_when_it_gets_more_hypotheses(jsonl):
    pairs = [(premise, 1000 * n + premise) for n in (1, 2, 3) for premise in range(150)]
    before, after = (splits_of(linked_rows(part), jsonl)[0][0] for part in (pairs[:300], pairs))
    assert (before == after[:300]).all()


def test_a_few_questions_about_every_document_do_not_link_them_all(jsonl):
    pairs = [(document, 1000 + question) for document in range(100) for question in range(4)]
    for order in (1, -1):
        [splits], leaks = splits_of(linked_rows(pair[::order] for pair in pairs), jsonl)
        assert (splits.reshape(-1, 4) == splits[::4, None]).all()
        assert leaks["one of their two texts"] == (splits == Split.TEST).sum() > 10


def test_the_japanese_columns_of_a_table_in_two_languages_are_found():
    row = {"sentence_A_En": "a", "sentence_B_En": "b", "entailment_label_En": "neutral"}
    row |= {"sentence_A_Ja": SALT, "sentence_B_Ja": GAME, "entailment_label_Ja": "contradiction"}
    [found] = documents_from([row], ReadOptions(labelled=True))
    assert (found.text, found.text_pair, found.label) == (SALT, GAME, "contradiction")


def test_a_study_of_pairs_with_several_labels(pretrained, jsonl, tmp_path):
    rows = [
        row | {"label": [row["label"], "丙"][: 1 + n % 3]} for n, row in enumerate(pair_rows(50))
    ]
    keys = {"epochs": 1, "max_unknown_rate": 1, "precision": "fp32"}
    ids = jsonl(
        [{"id": f"rows.jsonl:{n}", **{"label": r["label"]}} for n, r in enumerate(rows, 1)],
        "p.jsonl",
    )
    recipe = {
        "arms": {"ready": {"model": str(pretrained)}, "oracle": {"predictions": str(ids)}},
        "tasks": {"t": {"data": str(jsonl(rows)), **keys}},
        "seeds": 1,
        "no_pretraining": False,
    }
    (tmp_path / "study.yaml").write_text(json.dumps(recipe))
    task = jbert.study(tmp_path / "study.yaml", out=tmp_path / "out")["tasks"]["t"]
    assert task["score"] == MultiLabelPairs.SCORE
    assert task["arms"]["oracle"]["mean"]["exact_match"] == 1
    exported = next((tmp_path / "out").rglob("test.jsonl")).read_text("utf-8").splitlines()
    assert set(json.loads(exported[0])) == {"id", "text", "text_pair"}
