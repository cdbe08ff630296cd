"""A callback that asks Trainer to stop ends the whole pretraining run there."""

import pytest
import torch
import yaml
from test_pretrain import weights
from transformers import TrainerCallback

from jbert_recipes import pretrain
from jbert_recipes.pretraining.evaluation.mlm import Scorer


class StopAtThree(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        control.should_training_stop = state.global_step == 3


def test_a_stopped_run_is_saved_and_neither_resuming_nor_repeating_trains_on(
    others, sample, jsonl, tmp_path, monkeypatch
):
    phases = [{"length": length, "share": 0.5, "batch_size": 4} for length in (16, 32)]
    inputs = {"init": others("bert"), "corpus": jsonl([{"text": r["text"]} for r in sample[:120]])}
    settings = {"phases": phases, "test_tokens": 100, "keep_best": False}
    run = {**inputs, "steps": 20, "settings": settings}

    metrics = pretrain(out=tmp_path / "stopped", callbacks=[StopAtThree()], **run)
    assert metrics["training"]["steps"] == 3
    assert metrics["test"] == metrics["phases"][0]["test"] != metrics["phases"][0]["test_at_start"]
    recipe = tmp_path / "stopped/recipe.yaml"
    assert [phase["steps"] for phase in yaml.safe_load(recipe.read_bytes())["phases"]] == [3, 0]

    scores = iter([metrics["phases"][0]["test_at_start"]])  # and the next scoring fails
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Scorer, "score", lambda *_: next(scores))
        pretrain(out=tmp_path / "resumed", callbacks=[StopAtThree()], **run)
    pretrain(out=tmp_path / "resumed", **run)
    pretrain(recipe, out=tmp_path / "repeated", **inputs)
    for name in ("resumed", "repeated"):
        expected = weights(tmp_path / "stopped")
        torch.testing.assert_close(weights(tmp_path / name), expected, atol=0, rtol=0)
