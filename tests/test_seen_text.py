"""A model folder's record of its training text, as written today and by both earlier releases."""

import json
import tarfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import yaml

import jbert_recipes as jbert
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.fingerprints import to_hashes
from jbert_recipes.runs.seen_text import (
    SeenText,
    find_quotations,
    finetuning_overlap,
    pretraining_overlap,
    write_finetuning_text,
    write_pretraining_text,
)

NEW = "この文は、続きの事前学習で初めて出てくるものです。"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Folders of 687f2dd (`pretrained`, `classifier`) and of 80a8f92, from fixtures/write_*.py."""
    folder = tmp_path_factory.mktemp("released")
    for name in ("format_1", "seen_text"):
        with tarfile.open(Path(__file__).parent / f"fixtures/{name}.tar.xz") as archive:
            archive.extractall(folder)
    return folder


@pytest.fixture
def answers(released, monkeypatch):
    monkeypatch.chdir(released)
    return json.loads(Path("seen.json").read_bytes())


def notes():
    return [json.loads(line) for line in Path("notes.jsonl").read_text("utf-8").splitlines()]


def empty_model(folder):
    (folder / "local").mkdir(parents=True)
    return folder


def record_pretraining(folder, corpus, trained, base=None):
    hashes = to_hashes(read_documents(find_source(corpus), ReadOptions()), 1)
    write_pretraining_text(empty_model(folder), hashes, np.array(trained), True, base)
    return SeenText.of(folder)


def overlaps(model, texts, groups):
    seen = SeenText.of(model)
    pairs = zip(seen.has_sentences(texts), seen.has_group(groups), strict=True)
    return ["text" if by_text else "group" if by_group else None for by_text, by_group in pairs]


@pytest.mark.parametrize("name", ["pretrained", "excluding", "further"])
def test_older_pretrained_models_answer_the_same(answers, name):
    seen, texts = SeenText.of(name), answers["texts"]
    found, certainty = seen.has_passage(texts)
    assert [found.tolist(), certainty] == answers[name]["passages"]
    assert seen.has_copy(row["body"] for row in notes()).sum() == answers[name]["copies"]
    quotations = find_quotations(texts[-4:], Path(name, "local/text_runs.u64"))
    assert list(map(list, quotations)) == answers[name]["quotations"]


@pytest.mark.parametrize("name", ["classifier", "sorter"])
def test_older_finetuned_models_answer_the_same(answers, name):
    assert overlaps(name, answers["texts"], answers["groups"]) == answers[name]


def test_the_same_commands_find_their_finished_runs(answers):
    for name, (command, arguments) in answers["commands"].items():
        stored = json.loads(Path(name, "metrics.json").read_bytes())
        assert getattr(jbert, command)(out=name, **arguments) == stored


@pytest.mark.parametrize("base", ["pretrained", "excluding", "further"])
def test_a_new_model_inherits_an_older_record(answers, base, jsonl, tmp_path):
    seen = record_pretraining(tmp_path / "model", jsonl([{"text": NEW}]), [True], base)
    found, certainty = seen.has_passage([*answers["texts"], NEW])
    expected, expected_certainty = answers[base]["passages"]
    assert (found.tolist(), certainty) == ([*expected, True], expected_certainty)
    assert seen.has_copy([NEW, notes()[9]["body"]]).tolist() == [True, False]


def test_held_out_text_is_not_seen_and_an_unknown_base_is_never_forgotten(jsonl, tmp_path):
    held_out = "こちらの文は、テストのために取っておかれます。"
    corpus = jsonl([{"text": NEW}, {"text": held_out}])
    first = record_pretraining(tmp_path / "a", corpus, [True, False], "someone/model")
    assert first.has_copy([held_out, f" {NEW}\n"]).tolist() == [False, True]
    record_pretraining(tmp_path / "b", corpus, [True, False], str(tmp_path / "a"))
    for name in "ab":
        assert pretraining_overlap(str(tmp_path / name), [held_out]) == {
            "test_documents_in_pretraining": None,
            "pretraining_overlap": "lower_bound",
        }


def test_a_finetuned_model_knows_sentences_from_any_of_its_documents(tmp_path, capsys):
    sentences = [f"第{number}番の文は、ここにしかありません。" for number in range(1200)]
    documents = [(text, f"p{number}") for number, text in enumerate(sentences)]
    write_finetuning_text(empty_model(tmp_path), [*documents, ("短い。", None)])
    cases = [
        (sentences[1] + sentences[600] + sentences[1199], "p1", "text"),
        (sentences[7].replace("7", "７\n"), None, "text"),
        ("短い。", None, "text"),
        (sentences[1] + NEW, "p1199", "group"),
        (NEW, "p1200", None),
        ("", None, None),
    ]
    texts, groups, expected = zip(*cases, strict=True)
    assert overlaps(tmp_path, texts, groups) == list(expected)
    counts = finetuning_overlap(str(tmp_path), iter(texts), groups)
    assert counts == {"trained_on_documents": 3, "trained_on_group": 1}
    assert "has seen 3 of these documents" in capsys.readouterr().err
    assert finetuning_overlap("someone/model", texts, groups) == {}
    assert "no record" in capsys.readouterr().err


def test_a_model_folder_records_the_version_of_the_package(pretrained):
    recipe = yaml.safe_load((pretrained / "recipe.yaml").read_bytes())
    metrics = json.loads((pretrained / "metrics.json").read_bytes())
    for record in (recipe, metrics):
        assert record["versions"]["jbert-recipes"] == version("jbert-recipes") != "0.1.0"
