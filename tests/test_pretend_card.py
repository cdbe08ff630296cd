"""Every command on a pretend CUDA card, with no connection to anything."""

import json
import signal
import socket
import sys
from contextlib import contextmanager

import datasets
import pytest
import torch
from huggingface_hub import constants
from pretend_card import NAME, Card
from test_gpu_path import stage_of
from test_model import RAGGED, small
from test_pretrain import weights
from test_resuming import signal_at  # noqa: F401
from test_trainer_keys import Recorder, train_with
from torch.backends.cuda import cudnn_sdp_enabled
from transformers import BertForPreTraining

import jbert_recipes as jbert
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.errors import Interrupted, JbertError
from jbert_recipes.modeling.masked_lm import wrap_masked_lm
from jbert_recipes.training.callbacks import ProgressCallback
from jbert_recipes.training.hardware import start_hardware
from jbert_recipes.training.optim.param_groups import make_optimizer
from jbert_recipes.training.trainer import train

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real card")
both_precisions = pytest.mark.parametrize("bf16", [True, False], ids=["bf16", "fp16"])
BATCHES = {"phases.0.batch_size": 4, "phases.1.batch_size": 2}

_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_attempts = []  # a list for each test that is listening


def _intercept(event, arguments):
    """Runs before the call, in any thread, so that none is ever made."""
    if _attempts and (
        event in _LOOK_UPS
        or (event in _SENDING and arguments[0].family in (socket.AF_INET, socket.AF_INET6))
    ):
        _attempts[-1].append((event, arguments))
        raise OSError("the tests have no network")


sys.addaudithook(_intercept)


@pytest.fixture(autouse=True)
def no_connection(monkeypatch):
    """The libraries are told that they are online, and must not try it."""
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    _attempts.append(attempts := [])
    yield attempts
    assert _attempts.pop() == []


@contextmanager
def on_card(may_wait=False, **kind):
    with Card(**kind).plugged_in() as card:
        yield card
    assert card.operations
    assert may_wait or not card.waits


@pytest.fixture(scope="module")
def data(sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "rows.jsonl"
    rows = (
        row | {"text": row["text"][:60], "entities": [e for e in row["entities"] if e["end"] <= 60]}
        for row in sample[:120]
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def assert_ran_on_the_card(out, bf16):
    assert json.loads((out / "metrics.json").read_bytes())["training"]["device"] == NAME
    assert f"precision: {'bf16' if bf16 else 'fp16'}" in (out / "recipe.yaml").read_text("utf-8")


def train_small(stage, optimizer="muon", spoil=None, **keys):
    """Train a small BERT on whatever hardware there is, and return its weights."""
    hardware, bert = start_hardware(PretrainRecipe(**keys)), small(BertForPreTraining, RAGGED)
    model = wrap_masked_lm(bert).to(hardware.device)
    if spoil:
        bert.bert.embeddings.register_forward_hook(lambda _, __, output: spoil(output))
    train(model, make_optimizer(bert, optimizer, 1e-3, 0, hardware.dtype), stage, hardware, 0)
    return bert.cpu().state_dict()


def test_an_attempt_to_connect_is_seen_and_stopped(no_connection):
    with pytest.raises(OSError, match="no network"):
        socket.getaddrinfo("127.0.0.1", 0)
    assert no_connection.pop()[0] == "socket.getaddrinfo"


def test_the_card_catches_a_tensor_left_on_the_host():
    with on_card(), pytest.raises(RuntimeError, match="same device"):
        train_small(stage_of(1), spoil=lambda states: states + torch.zeros(32))
    with on_card(), pytest.raises(TypeError, match="to numpy"):
        torch.ones(2, device="cuda").exp().numpy()


def test_the_card_catches_each_kind_of_wait_in_a_step():
    def wait(states):
        states = states.detach()
        states.sum().item()
        bool(states.any())
        states.tolist()
        states.nonzero()
        states[states > 0]
        states.cpu()
        torch.tensor([1.0], device=states.device)

    with on_card(may_wait=True) as card:
        train_small(stage_of(2), spoil=wait)
    assert list(card.waits.values()) == [2] * 7
    assert all(__file__ in place for place in card.waits)


def test_lamb_does_not_wait_for_the_loss_scaler():
    with on_card(bf16=False):
        train_small(stage := stage_of(2), "lamb")
    assert 0 < stage.progress.scaler["scale"] <= 2**16


def test_cudnn_attention_is_off_during_training_only():
    seen = []
    with on_card():
        train_small(stage_of(1, before_step=lambda _: seen.append(cudnn_sdp_enabled())))
    assert (seen, cudnn_sdp_enabled()) == ([False], True)


def test_tf32_holds_during_training_only_and_needs_a_card_that_has_it(monkeypatch):
    monkeypatch.setattr("transformers.training_args.is_torch_tf32_available", lambda: True)
    recorder = Recorder(lambda args: torch.backends.cuda.matmul.fp32_precision)
    with on_card(may_wait=True):
        train_with({"tf32": True}, callbacks=[recorder])
    assert recorder.seen == ["tf32"] != [torch.backends.cuda.matmul.fp32_precision]
    with on_card(bf16=False), pytest.raises(JbertError, match="needs an Ampere"):
        train_with({"tf32": True})


def test_a_large_batch_is_fitted_to_a_small_card_whether_or_not_it_spills():
    with on_card() as roomy:
        train_small(stage_of(1, 120))
    for spills in (False, True):
        with on_card(memory=roomy.peak // 2, spills=spills) as card:
            torch.empty(card.memory * 9 // 10, dtype=torch.uint8, device="cuda")  # now only cached
            card.peak = 0
            train_small(stage_of(1, 120))
        assert card.memory / 2 < card.peak <= card.memory
        assert card.fraction == 1


def test_a_micro_batch_that_was_chosen_too_large_is_explained():
    with (
        on_card(memory=2**22, spills=True),
        pytest.raises(JbertError, match=r"ran out of memory .* micro_batch_tokens=2048"),
    ):
        train_small(stage_of(1, 120), micro_batch_tokens=4096)


def test_fine_tuning_is_fitted_to_its_longest_example(others, sample, jsonl, tmp_path, monkeypatch):
    rows = [row | {"text": f"{n}{row['text'][:6]}"} for n, row in enumerate(sample[:400])]
    rows = [{"text": row["text"], "label": row["label"], "split": "train"} for row in rows]
    for n in range(1, 41):
        rows[n]["split"] = "test" if n % 2 else "validation"
    rows[0]["text"] = "先手" * 45
    monkeypatch.setattr(
        "jbert_recipes.training.auto_batch_size._SAMPLE_SIZE", 8
    )  # which will lack that row
    settings = {"batch_size": 120, "max_unknown_rate": 1}
    run = {"model": others("deberta-v2"), "data": jsonl(rows), "settings": settings}
    with on_card(memory=2**25, spills=True) as card:
        jbert.classify(out=tmp_path / "model", epochs=1, **run)
        jbert.load(tmp_path / "model")([rows[0]["text"]] * 20)
    assert card.memory / 2 < card.peak <= card.memory


@both_precisions
def test_pretraining_resuming_and_scoring(bf16, data, tmp_path, signal_at):  # noqa: F811
    settings = BATCHES | {"test_tokens": 100}
    settings |= {"phases.0.share": 0.5, "phases.1.share": 0.5, "model.dropout": 0.1}
    settings |= {"phases.0.length": 16, "phases.1.length": 24, "keep_best": False}
    run = {"corpus": data, "size": "tiny", "steps": 4, "settings": settings}
    with on_card(bf16=bf16):
        jbert.pretrain(out=tmp_path / "whole", **run)
        signal_at(ProgressCallback, "on_step_begin", 1, signal.SIGINT)
        with pytest.raises(Interrupted):
            jbert.pretrain(out=tmp_path / "resumed", **run)
        jbert.pretrain(out=tmp_path / "resumed", **run)
        scores = jbert.evaluate(tmp_path / "whole", data=data, tokens=200, length=32)
    assert_ran_on_the_card(tmp_path / "resumed", bf16)
    torch.testing.assert_close(
        weights(tmp_path / "resumed"), weights(tmp_path / "whole"), atol=0, rtol=0
    )
    on_cpu = jbert.evaluate(tmp_path / "whole", data=data, tokens=200, length=32, precision="fp32")
    assert scores["mlm_loss"] == pytest.approx(on_cpu["mlm_loss"], rel=0.02)


@pytest.mark.parametrize(
    ("kind", "bf16", "budget"),
    [
        ("bert", True, {"minutes": 0.001}),  # which times some steps first
        ("modernbert", False, {"steps": 2}),
        ("deberta-v2", True, {"steps": 2}),
    ],
)
def test_further_pretraining(kind, bf16, budget, others, data, tmp_path):
    model, settings = others(kind), {"phases.0.batch_size": 4, "test_tokens": 100}
    with on_card(bf16=bf16):
        jbert.pretrain(init=model, corpus=data, out=tmp_path, settings=settings, **budget)
    assert_ran_on_the_card(tmp_path, bf16)


@pytest.mark.parametrize(
    ("task", "kind", "bf16"),
    [
        ("ner", "bert", False),
        ("ner", "modernbert", True),
        ("classify", "deberta-v2", False),
        ("classify", "distilbert", True),
    ],
)
def test_fine_tuning_prediction_and_evaluation(task, kind, bf16, others, data, tmp_path):
    model, out, settings = others(kind), tmp_path / "model", {"batch_size": 48}
    # DistilBERT has no fast path, and transformers' code for it reads the attention mask.
    with on_card(bf16=bf16, may_wait=kind == "distilbert"):
        getattr(jbert, task)(model=model, data=data, out=out, epochs=1, settings=settings)
        assert jbert.predict(out, data, out=tmp_path / "answers.jsonl") == 120
        jbert.evaluate(out, data=data)
    assert_ran_on_the_card(out, bf16)


@both_precisions
def test_a_study(bf16, data, tmp_path):
    study = {
        "task": "study",
        "pretraining": {"size": "tiny", "steps": 2, "test_tokens": 100, "keep_best": False}
        | BATCHES,
        "fine_tuning": {"epochs": 1, "batch_size": 48, "length": 16, "windows": "first"},
        "domain_tokens": 100,
        "seeds": 1,
        "arms": {"fast": {"corpus": str(data)}},
        "tasks": {"topics": {"data": str(data), "task": "classify"}},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    with on_card(bf16=bf16, memory=2**30):
        jbert.study(tmp_path / "study.yaml", out=tmp_path / "out")
    assert NAME in (tmp_path / "out/report.json").read_text("utf-8")


def test_the_other_commands_make_no_connection(others, data, tmp_path):
    model, out = others("bert"), tmp_path / "model"
    assert jbert.audit(data, model=model)
    assert jbert.tokenize(data, model=model, out=tmp_path / "tokens.txt")
    assert jbert.dataset(data, out=tmp_path / "dataset")
    assert len(jbert.load_corpus(tmp_path / "dataset"))
    jbert.classify(model=model, data=tmp_path / "dataset", out=out, epochs=1)
    assert jbert.card(out).is_file()
