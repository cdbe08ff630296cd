"""A failure after the training is done leaves its weights on disk."""

import re

import pytest
import torch
from test_pretrain import weights

import jbert_recipes as jbert
from jbert_recipes.errors import JbertError
from jbert_recipes.finetuning.train import FineTuning
from jbert_recipes.modeling.task_heads import SequenceClassifier
from jbert_recipes.pretraining.evaluation.mlm import Scorer
from jbert_recipes.pretraining.phases import Pretraining
from jbert_recipes.training.callbacks import ProgressCallback


@pytest.fixture
def rows(sample, jsonl):
    return jsonl([{"text": row["text"][:40], "label": row["label"]} for row in sample[:120]])


def fail(*_, **__):
    raise RuntimeError("broken")


def fail_at(call, function):
    calls = iter(range(1, 100))
    return lambda *given, **named: (fail if next(calls) == call else function)(*given, **named)


def safe_folders(capsys):
    return re.findall(r"safe in (.+?);", capsys.readouterr().err)


def test_pretraining_resumes_after_failed_scoring_without_a_step(
    others, rows, tmp_path, monkeypatch, capsys
):
    settings = {"phases.0.batch_size": 4, "test_tokens": 100, "keep_best": False}
    run = {"init": others("bert"), "corpus": rows, "steps": 2, "settings": settings}
    jbert.pretrain(out=tmp_path / "whole", **run)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="broken"):
        patch.setattr(Scorer, "score", fail_at(2, Scorer.score))  # the first is before training
        jbert.pretrain(out=tmp_path / "failed", **run)
    [safe] = safe_folders(capsys)
    whole = weights(tmp_path / "whole")
    torch.testing.assert_close(weights(tmp_path / safe), whole, atol=0, rtol=0)

    monkeypatch.setattr(ProgressCallback, "on_step_begin", fail)
    jbert.pretrain(out=tmp_path / "failed", **run)
    torch.testing.assert_close(weights(tmp_path / "failed"), whole, atol=0, rtol=0)
    assert not (tmp_path / "failed/checkpoints").exists()


def test_fine_tuning_keeps_its_model_wherever_scoring_fails(
    others, rows, tmp_path, monkeypatch, capsys
):
    run = {"model": others("bert"), "data": rows, "epochs": 1, "settings": {"batch_size": 64}}
    jbert.classify(out=tmp_path / "whole", **run)
    assert not (tmp_path / "whole/checkpoints").exists()
    expected = jbert.load(tmp_path / "whole")("先手が勝った。")
    failures = {
        "validation": (FineTuning, "_predict", fail),
        "test": (FineTuning, "_predict", fail_at(2, FineTuning._predict)),
        "card": ("jbert_recipes.finetuning.run.write_model_folder", fail),
    }
    for name, failure in failures.items():
        with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="broken"):
            patch.setattr(*failure)
            jbert.classify(out=tmp_path / name, **run)
        [safe] = safe_folders(capsys)
        assert jbert.load(safe)("先手が勝った。") == expected
    jbert.classify(out=tmp_path / "card", **run)
    assert not (tmp_path / "card/checkpoints").exists()


def test_outputs_that_are_not_finite_stop_fine_tuning(others, rows, tmp_path, monkeypatch):
    forward = SequenceClassifier.forward

    def spoilt(self, *given, **named):
        return forward(self, *given, **named) * (1 if self.training else torch.nan)

    monkeypatch.setattr(SequenceClassifier, "forward", spoilt)
    with pytest.raises(JbertError, match="outputs are not finite"):
        jbert.classify(model=others("bert"), data=rows, out=tmp_path / "model", epochs=1)
    assert not (tmp_path / "model/model.safetensors").exists()


def test_a_last_step_that_spoils_the_weights_saves_nothing(others, rows, tmp_path, monkeypatch):
    back_up = Pretraining._back_up

    def spoilt(self):
        next(self._model.parameters()).data[-1] = torch.inf
        back_up(self)

    monkeypatch.setattr(Pretraining, "_back_up", spoilt)
    settings = {"phases.0.batch_size": 4, "test_tokens": 100}
    with pytest.raises(JbertError, match="weights are not finite at step 1"):
        jbert.pretrain(
            init=others("bert"), corpus=rows, out=tmp_path / "model", steps=1, settings=settings
        )
    assert not (tmp_path / "model").exists()
