"""The fitted micro-batch, fp16 and trackers. What needs a GPU is skipped without one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from test_model import RAGGED, gradients, lean_loss, small, to_tensors
from test_pretrain import weights
from transformers import BertForPreTraining

from jbert_recipes import JbertError, classify, pretrain
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.modeling.masked_lm import OBJECTIVES, UnpaddedMaskedLM
from jbert_recipes.training.hardware import start_hardware
from jbert_recipes.training.plan import TrainingPlan
from jbert_recipes.training.trainer import train

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def step_within(tokens):
    """One step on a stand-in for a GPU, which runs out of memory past this many tokens."""
    model, sizes = UnpaddedMaskedLM(small(BertForPreTraining, RAGGED)), []

    def allocate(module, values, batch):
        if batch["input_ids"].numel() > tokens:
            raise torch.OutOfMemoryError
        sizes.append(len(batch["input_ids"]))

    model.register_forward_pre_hook(allocate, with_kwargs=True)
    hardware = replace(start_hardware(PretrainRecipe(precision="fp32")), fits_to_memory=True)
    stage = TrainingPlan("test", RAGGED.batch, OBJECTIVES, 32, 60, 1, lambda step: 1)
    train(model.to(hardware.device), torch.optim.SGD(model.parameters(), 1), stage, hardware, 0)
    return model.cpu().state_dict(), sizes[2:]


def test_the_micro_batch_is_fitted_and_the_step_is_the_same():
    (roomy, one), (tight, several) = step_within(10**6), step_within(32 * 16)
    assert one == [60]
    assert sum(several) == 60
    assert 8 <= max(several) <= 14
    torch.testing.assert_close(tight, roomy, atol=1e-5, rtol=1e-4)
    with pytest.raises(JbertError, match="too little free memory for even one row"):
        step_within(31)


def test_in_fp16_the_gradients_are_near_the_truth():
    stock, batch = small(BertForPreTraining, RAGGED), to_tensors(RAGGED.batch(np.arange(32)))
    with torch.autocast("cpu", torch.float16):
        loss = lean_loss(stock, batch)
    ours, exact = (
        torch.cat([gradient.flatten() for gradient in gradients(stock, each).values()])
        for each in (1024 * loss, stock(**batch).loss)
    )
    assert (ours / 1024 - exact).norm() < 0.01 * exact.norm()


@pytest.mark.skipif(torch.cuda.is_available(), reason="is about machines with no GPU")
def test_fp16_is_refused_on_a_cpu():
    with pytest.raises(JbertError, match="fp16 needs a GPU"):
        start_hardware(PretrainRecipe(precision="fp16"))


@gpu
def test_a_gpu_without_bf16_trains_in_fp16(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    metrics = pretrain("demo", corpus="sample", out=tmp_path)
    assert "precision: fp16" in (tmp_path / "recipe.yaml").read_text()
    assert metrics["test"]["mlm_accuracy"] > 0.5


@gpu
def test_a_nearly_full_gpu_takes_a_large_batch(tmp_path):
    taken = torch.empty(torch.cuda.mem_get_info()[0] - 2**31, dtype=torch.uint8, device="cuda")
    settings = {"phases.0.batch_size": 4096, "phases.1.batch_size": 1024}
    pretrain(corpus="sample", out=tmp_path, size="small", steps=10, settings=settings)
    del taken
    assert all(weight.isfinite().all() for weight in weights(tmp_path).values())


def logged(out):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    scalars = {}
    for file in sorted(out.glob("local/logs/**/events.*")):
        events = EventAccumulator(str(file)).Reload()
        for tag in events.Tags()["scalars"]:
            scalars.setdefault(tag, {}).update({e.step: e.value for e in events.Scalars(tag)})
    return scalars


def test_report_to_gets_the_curve_with_steps_counted_through_both_phases(tmp_path):
    settings = {"report_to": "tensorboard", "keep_best": True, "test_tokens": 500}
    pretrain(corpus="sample", out=tmp_path / "a", steps=10, settings=settings)
    scalars = logged(tmp_path / "a")
    curve = np.genfromtxt(tmp_path / "a/curves.csv", delimiter=",", names=True)
    expected = dict(zip(range(1, 11), curve["mlm_loss"], strict=True))
    assert scalars["train/mlm_loss"] == pytest.approx(expected, abs=1e-4)
    assert {"train/learning_rate", "eval/mlm_loss"} <= set(scalars)

    settings = {"report_to": ["tensorboard"], "length": 16}
    classify(model=tmp_path / "a", data="sample", out=tmp_path / "b", epochs=1, settings=settings)
    assert {"train/loss", "eval/accuracy"} <= set(logged(tmp_path / "b"))


def test_a_tracker_that_cannot_be_used_is_named(tmp_path):
    with pytest.raises(JbertError, match="did you mean tensorboard"):
        pretrain(corpus="sample", out=tmp_path, settings={"report_to": "tensorbord"})
