"""Runs that are killed, stopped, changed or short of disk."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from test_cli import error_of, snapshot
from test_pretrain import weights
from transformers import pipeline

from jbert_recipes import JbertError, pretrain
from jbert_recipes.cli.main import main
from jbert_recipes.errors import Interrupted
from jbert_recipes.pretraining.data.collator import Instances
from jbert_recipes.text.handling import Handling
from jbert_recipes.training.optim.lamb import Lamb
from jbert_recipes.training.optim.muon import MuonAdamW

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

SMALL = {"phases.0.batch_size": 6, "phases.1.batch_size": 3, "test_tokens": 500}
SMALL |= {"phases.0.share": 0.5, "phases.1.share": 0.5, "micro_batch_tokens": 128}
RECIPES = {
    "fast": SMALL | {"model.dropout": 0.1, "keep_best": True, "phases.0.candidates": 100},
    "jlbert-sc": SMALL | {"text.analyser": "mecab"},
}


def arguments(out, name="fast", steps=8, corpus="sample", **more):
    settings = RECIPES[name] | {key.replace("__", "."): value for key, value in more.items()}
    return [
        *("pretrain", name, "--corpus", str(corpus), "--out", str(out), "--size", "tiny"),
        *("--steps", str(steps), *(f"--set={key}={value}" for key, value in settings.items())),
    ]


def saved_steps(out):
    return sorted(int(path.name[5:]) for path in out.glob("checkpoints/step-*"))


def assert_same_run(ours, theirs):
    torch.testing.assert_close(weights(ours), weights(theirs), atol=0, rtol=0)
    assert (ours / "curves.csv").read_text() == (theirs / "curves.csv").read_text()
    a, b = (json.loads((out / "metrics.json").read_text("utf-8")) for out in (ours, theirs))
    a["training"]["seconds"] = b["training"]["seconds"]
    assert a == b


@pytest.fixture(scope="module")
def unbroken(private_cache, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert main(arguments(out)) == 0
    return out


@pytest.fixture
def signal_at(monkeypatch):
    """Raise a signal in this process when a method is called for the nth time."""

    def arrange(owner, method, call, number=signal.SIGINT):
        original, calls = getattr(owner, method), []

        def counted(*values, **named):
            calls.append(None)
            if len(calls) == call:
                signal.raise_signal(number)
            return original(*values, **named)

        monkeypatch.setattr(owner, method, counted)

    return arrange


@pytest.fixture
def stopped(tmp_path, signal_at):
    signal_at(MuonAdamW, "_muon_step", 3)
    assert main(arguments(tmp_path / "stopped", checkpoint__steps=1)) == 130
    assert saved_steps(tmp_path / "stopped") == [2, 3]
    return tmp_path / "stopped"


@posix
@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_after_kill_9_at_random_moments_the_weights_are_the_same(name, tmp_path):
    """JBERT_TEST_KILLS=20 makes this a longer trial."""
    more, rng = int(os.environ.get("JBERT_TEST_KILLS", "0")), random.Random(name)
    steps, out = 40 + 6 * more, tmp_path / "killed"

    def command(folder, every):
        own = arguments(folder, name, steps, checkpoint__steps=every)
        return [sys.executable, "-m", "jbert_recipes", *own]

    subprocess.run(command(tmp_path / "unbroken", 10_000), check=True, capture_output=True)
    moments = [(rng.randrange(1, steps // 2 - 8), True), (steps // 2 + rng.randrange(8), False)]
    moments += [(rng.randrange(1, steps - 8), rng.random() < 0.5) for _ in range(more)]
    for step, in_a_save in sorted(moments):
        child = subprocess.Popen(command(out, 2), stderr=subprocess.DEVNULL)
        reached = max([step, *(n + 1 for n in saved_steps(out))])
        while child.poll() is None and max(saved_steps(out), default=0) < reached:
            time.sleep(0.002)
        while child.poll() is None and in_a_save:
            if (out / "checkpoints/partial/config.json").exists():
                break
        time.sleep(0 if in_a_save else rng.uniform(0, 0.05))
        child.kill()
        assert child.wait() == -signal.SIGKILL
    last = subprocess.run(command(out, 2), check=True, capture_output=True, text=True)
    assert "Resuming from step" in last.stderr
    assert_same_run(out, tmp_path / "unbroken")
    assert not (out / "checkpoints").exists()


@pytest.mark.parametrize("name", RECIPES)
def test_a_run_resumes_exactly_from_any_step(name, tmp_path):
    whole = tmp_path / "whole"
    assert main(arguments(whole, name, checkpoint__steps=1, checkpoint__keep="all")) == 0
    for step in (1, 4, 5, 8):
        out = tmp_path / str(step)
        shutil.copytree(whole / "local", out / "local")
        shutil.copytree(whole / f"checkpoints/step-{step:08}", out / f"checkpoints/step-{step:08}")
        assert main(arguments(out, name)) == 0
        assert_same_run(out, whole)


def test_snapshots_are_the_weights_on_the_way_however_the_run_is_stopped(tmp_path, signal_at):
    kept = arguments(tmp_path / "whole", snapshots=3, checkpoint__steps=2, checkpoint__keep="all")
    assert main(kept) == 0
    signal_at(MuonAdamW, "_muon_step", 4)
    assert [main(arguments(tmp_path / "stopped", snapshots=3)) for _ in range(2)] == [130, 0]
    snapshots = sorted((tmp_path / "stopped/local/snapshots").iterdir())
    assert [int(own.name[5:]) for own in snapshots] == [2, 4, 6]
    for own in snapshots:
        theirs = weights(tmp_path / "whole/checkpoints" / own.name)
        torch.testing.assert_close(weights(own), theirs, atol=0, rtol=0)


def test_further_pretraining_with_a_new_vocabulary_resumes_exactly(others, tmp_path, signal_at):
    settings = {"vocabulary.transfer": "replace", "test_tokens": 500, "model.dropout": 0.1}
    run = {"init": others("roberta"), "corpus": "sample", "steps": 4, "settings": settings}
    pretrain(out=tmp_path / "whole", **run)
    signal_at(MuonAdamW, "step", 2)
    with pytest.raises(Interrupted):
        pretrain(out=tmp_path / "stopped", **run)
    pretrain(out=tmp_path / "stopped", **run)
    assert_same_run(tmp_path / "stopped", tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits(number, unbroken, tmp_path, signal_at, capsys):
    before = signal.getsignal(number)
    signal_at(MuonAdamW, "_muon_step", 6, number)
    assert main(arguments(tmp_path)) == 128 + number
    assert "step-00000006; the same command resumes" in capsys.readouterr().err
    assert signal.getsignal(number) == before
    assert pipeline("fill-mask", model=str(tmp_path / "checkpoints/step-00000006"))("[MASK]は")
    assert main(arguments(tmp_path)) == 0
    assert_same_run(tmp_path, unbroken)


def test_a_signal_does_not_wait_for_a_long_step_to_end(tmp_path, signal_at, monkeypatch):
    from jbert_recipes.training.trainer import _PlanTrainer

    command = {"name": "jlbert-sc", "steps": 4, "phases__0__batch_size": 12}
    assert main(arguments(tmp_path / "whole", **command)) == 0
    signal_at(_PlanTrainer, "compute_loss", 12 + 2)
    assert main(arguments(tmp_path / "stopped", **command)) == 130
    assert saved_steps(tmp_path / "stopped") == [1]
    assert main(arguments(tmp_path / "stopped", **command)) == 0
    assert_same_run(tmp_path / "stopped", tmp_path / "whole")


def test_a_timed_run_resumes_with_the_time_that_it_has_left(tmp_path, signal_at):
    run = {
        "corpus": "sample",
        "minutes": 0.04,
        "settings": {"keep_best": False, "test_tokens": 500},
    }
    signal_at(Instances, "batch", 14)
    with pytest.raises(Interrupted):
        pretrain(out=tmp_path / "timed", **run)
    [path] = tmp_path.glob("timed/checkpoints/*/state.json")
    written = path.read_text()
    path.write_text(json.dumps(json.loads(written) | {"seconds": 1000}).ljust(len(written)))
    metrics = pretrain(out=tmp_path / "timed", **run)
    assert metrics["training"]["seconds"] > 1000
    assert metrics["training"]["steps"] <= int(path.parent.name[5:]) + 6
    pretrain(tmp_path / "timed/recipe.yaml", corpus="sample", out=tmp_path / "again")
    torch.testing.assert_close(
        weights(tmp_path / "again"), weights(tmp_path / "timed"), atol=0, rtol=0
    )


def test_checkpoints_come_by_time_too(tmp_path):
    assert main(arguments(tmp_path, checkpoint__minutes="1.0e-9", checkpoint__keep="all")) == 0
    assert saved_steps(tmp_path) == list(range(1, 9))


def test_a_changed_corpus_or_analyser_is_refused(
    texts, jsonl, tmp_path, signal_at, capsys, monkeypatch
):
    corpus, out = jsonl({"text": text} for text in texts), tmp_path / "out"
    signal_at(MuonAdamW, "_muon_step", 2)
    assert main(arguments(out, corpus=corpus)) == 130
    before, _ = snapshot(out / "checkpoints"), capsys.readouterr()
    jsonl({"text": text} for text in texts[1:])
    assert "the corpus has changed" in error_of(capsys, *arguments(out, corpus=corpus))
    jsonl({"text": text} for text in texts)
    assert "other data or settings" in error_of(capsys, *arguments(out, corpus=corpus, seed=1))

    monkeypatch.setattr(Handling, "versions", lambda _: {"unidic-lite": "9"})
    monkeypatch.setattr(Handling, "segment", lambda _, sentences: list(map(" ".join, sentences)))
    assert main(arguments(out, corpus=corpus)) == 1
    assert "now gives other tokens" in capsys.readouterr().err
    assert snapshot(out / "checkpoints") == before


def test_a_resumed_run_may_use_less_memory(stopped, capsys):
    assert main(arguments(stopped, micro_batch_tokens=64)) == 0
    assert "Resuming from step 3" in capsys.readouterr().err


def test_a_checkpoint_that_was_copied_in_part_is_passed_over(stopped, unbroken, capsys):
    os.truncate(stopped / "checkpoints/step-00000003/training.pt", 1000)
    assert main(arguments(stopped, checkpoint__steps=1)) == 0
    assert "Resuming from step 2" in capsys.readouterr().err
    assert_same_run(stopped, unbroken)


def test_a_full_disk_keeps_the_last_checkpoint(stopped, unbroken, monkeypatch, capsys):
    def fill(value, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(stopped / "checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", fill)
        assert main(arguments(stopped, checkpoint__steps=1, checkpoint__keep=1)) == 1
    assert "step-00000003 is intact" in capsys.readouterr().err
    assert snapshot(stopped / "checkpoints") == before
    assert main(arguments(stopped)) == 0
    assert_same_run(stopped, unbroken)


def test_weights_that_are_not_finite_are_never_saved(tmp_path, monkeypatch):
    step = Lamb.step

    def spoil(optimizer, closure=None):
        step(optimizer)
        if optimizer.param_groups[0]["step"] == 3:
            optimizer.param_groups[0]["params"][0].data[0] = torch.nan

    monkeypatch.setattr(Lamb, "step", spoil)
    settings = RECIPES["jlbert-sc"] | {"checkpoint.steps": 1, "checkpoint.keep": 1}
    with pytest.raises(JbertError, match="not finite at step 3"):
        pretrain(
            "jlbert-sc", corpus="sample", out=tmp_path, size="tiny", steps=8, settings=settings
        )
    assert saved_steps(tmp_path) == [2]
