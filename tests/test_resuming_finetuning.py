"""Fine-tuning that is stopped at any point ends as an unbroken run does."""

import signal
from itertools import count

import pytest
from test_resuming import assert_same_run, saved_steps

import jbert_recipes as jbert
from jbert_recipes.errors import Interrupted
from jbert_recipes.finetuning.train import FineTuning
from jbert_recipes.training.callbacks import ProgressCallback
from jbert_recipes.training.optim.muon import MuonAdamW


class Killed(BaseException):
    """Like `kill -9`, it lets nothing more be saved."""


def kill():
    raise Killed


def interrupt():
    signal.raise_signal(signal.SIGINT)


def before_call(patch, owner, method, call, action):
    original, calls = getattr(owner, method), count(1)

    def counted(*values, **named):
        if next(calls) == call:
            action()
        return original(*values, **named)

    patch.setattr(owner, method, counted)


@pytest.fixture
def rows(sample, jsonl):
    short = [row | {"text": row["text"][:40]} for row in sample[:60]]
    return jsonl(
        {
            "text": row["text"],
            "label": row["label"],
            "entities": [e for e in row["entities"] if e["end"] <= 40],
        }
        for row in short
    )


@pytest.mark.parametrize(
    ("command", "repeats"),
    [("ner", {"seeds": 2}), ("classify", {"folds": 2})],
)
def test_a_run_that_is_stopped_again_and_again_ends_the_same(
    command, repeats, pretrained, rows, tmp_path, monkeypatch
):
    settings = {"learning_rates": [1e-3, 1e-4], "batch_size": 20, "checkpoint.steps": 2}
    run = {"model": pretrained, "data": rows, "epochs": 2, "settings": settings, **repeats}
    train = getattr(jbert, command)
    train(out=tmp_path / "whole", **run)

    stops = [
        (MuonAdamW, "step", 1, interrupt),  # within the first epoch
        (FineTuning, "_predict", 1, interrupt),  # while validating
        (MuonAdamW, "step", 4, kill),
        (FineTuning, "_validate", 2, kill),
        (FineTuning, "_predict", 3, kill),
    ]
    reached = []
    for owner, method, call, action in stops:
        with (
            monkeypatch.context() as patch,
            pytest.raises(Killed if action is kill else Interrupted),
        ):
            before_call(patch, owner, method, call, action)
            train(out=tmp_path / "broken", **run)
        reached.append(saved_steps(tmp_path / "broken")[-1])
    assert reached == sorted(reached) and len(set(reached)) > 3

    steps, begin = [], ProgressCallback.on_step_begin

    def on_step_begin(self, args, state, *others, **named):
        steps.append(state.global_step)
        begin(self, args, state, *others, **named)

    monkeypatch.setattr(ProgressCallback, "on_step_begin", on_step_begin)
    train(out=tmp_path / "broken", **run)
    assert all(step >= reached[-1] for step in steps)
    assert_same_run(tmp_path / "broken", tmp_path / "whole")
    assert not (tmp_path / "broken/checkpoints").exists()
