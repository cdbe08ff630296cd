"""What format 1 stored opens, resumes and answers the same. fixtures/write_format_1.py made it."""

import json
import tarfile
from pathlib import Path

import pytest
import torch
from datasets import load_dataset
from safetensors.torch import load_file

import jbert_recipes as jbert
from jbert_recipes.studies import runs
from jbert_recipes.studies.main import _make_plan, _with_budget
from jbert_recipes.studies.recipe import load_study
from jbert_recipes.studies.store import Store

EXACT = {"precision": "fp32"}
SAVING = EXACT | {"checkpoint.steps": 40, "checkpoint.keep": "all", "test_tokens": 5000}
MODELS = ("pretrained", "own_code", "classifier", "tagger")


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """What that release answered. Its folders are in the working directory."""
    with tarfile.open(Path(__file__).parent / "fixtures/format_1.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return read("answers.json")


def read(path):
    return json.loads(Path(path).read_bytes())


def nearly(value):
    if isinstance(value, dict):
        return {key: nearly(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(nearly, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def test_models_answer_the_same(answers):
    for name in ("classifier", "tagger"):
        assert jbert.load(name, precision="fp32")(answers["texts"]) == nearly(answers[name])
    for name in ("pretrained", "own_code"):
        scores = jbert.evaluate(name, "sample", tokens=5000, precision="fp32")
        assert {key: scores[key] for key in answers[name]} == nearly(answers[name])


def test_finished_runs_are_recognised(answers):
    for name, command in (("classifier", jbert.classify), ("tagger", jbert.ner)):
        stored = read(f"{name}/metrics.json")
        again = command(model="pretrained", data="sample", out=name, epochs=2, settings=EXACT)
        assert again == stored
    stored = read("pretrained/metrics.json")
    again = jbert.pretrain(
        corpus="sample", out="pretrained", size="tiny", steps=100, settings=SAVING
    )
    assert again == stored


def test_a_stopped_run_resumes_to_the_same_weights(answers, capsys):
    jbert.pretrain(corpus="sample", out="stopped", size="tiny", steps=100, settings=SAVING)
    assert "Resuming from step 80" in capsys.readouterr().err
    assert Path("stopped/vocab.txt").read_bytes() == Path("pretrained/vocab.txt").read_bytes()
    # Muon works in bf16, whose rounding differs between processors and versions of torch.
    resumed, whole = (load_file(f"{name}/model.safetensors") for name in ("stopped", "pretrained"))
    torch.testing.assert_close(resumed, whole, atol=2e-3, rtol=0)


def test_models_get_cards_and_pass_the_release_check(answers):
    for name in MODELS:
        jbert.card(name, language="ja")
        assert "## スコア" in Path(name, "README.md").read_text("utf-8")
        assert "model.safetensors" in jbert.push(name, "me/model", dry_run=True)["files"]
    assert "| 学習データの固有表現による辞書 |" in Path("tagger/README.md").read_text("utf-8")
    assert "| TF-IDF と線形 SVM |" in Path("classifier/README.md").read_text("utf-8")


def test_dataset_folders_open_whole(answers):
    rows = jbert.load_corpus("dataset").to_list()
    assert len(rows) == answers["documents"]
    assert {key: rows[0][key] for key in answers["first_document"]} == answers["first_document"]
    assert len(load_dataset("ids", split="train")) == answers["documents"]


def test_a_study_is_reported_again_with_no_work(answers, monkeypatch):
    for name in ("pretrain_arm", "fine_tune", "non_neural"):
        monkeypatch.setattr(runs, name, lambda *_: pytest.fail("stored work was done again"))
    report = jbert.study("demo", out="study", steps=4, seeds=1)
    assert report["arms"]["non-neural"]["description"] == "dictionary"
    for arm, stored in answers["study"]["tasks"]["entities"]["arms"].items():
        assert report["tasks"]["entities"]["arms"][arm]["mean"] == nearly(stored["mean"])


def test_an_old_study_with_work_left_repeats_its_ner_runs(answers):
    study = load_study("demo", {}, {"seeds": 2})
    plan = _make_plan(_with_budget(study, {"steps": 4}), Store(Path("study")), 1)
    assert all(plan.store.has(job.key) for job in plan.pretraining.values())
    done = {arm: plan.store.has(jobs[0].key) for arm, jobs in plan.seeds["entities"].items()}
    assert [arm for arm, is_done in done.items() if is_done] == ["non-neural"] and len(done) > 2
