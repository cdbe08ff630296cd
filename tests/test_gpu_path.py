"""What keeps a GPU busy, run on the CPU and on torch's `meta` device, which holds no values."""

import copy
import os
import sys
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from test_hardware import gpu
from test_model import RAGGED, gradients, small, to_tensors
from transformers import (
    BertForPreTraining,
    BertForSequenceClassification,
    BertForTokenClassification,
)

from jbert_recipes import JbertError
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.modeling.inputs import HostCopy, to_inputs
from jbert_recipes.modeling.losses import COUNT, LOSS
from jbert_recipes.modeling.masked_lm import OBJECTIVES, UnpaddedMaskedLM
from jbert_recipes.modeling.task_heads import SequenceClassifier, TokenClassifier
from jbert_recipes.training import compiling
from jbert_recipes.training.hardware import Hardware, start_hardware
from jbert_recipes.training.optim.param_groups import make_optimizer
from jbert_recipes.training.plan import TrainingPlan
from jbert_recipes.training.trainer import train


def stage_of(steps, rows=12, **keys):
    return TrainingPlan("test", RAGGED.batch, OBJECTIVES, 32, rows, steps, lambda step: 1, **keys)


def trained(stock, stage, **keys):
    hardware = start_hardware(PretrainRecipe(precision="fp32", **keys))
    model = UnpaddedMaskedLM(stock).to(hardware.device)
    train(model, torch.optim.SGD(stock.parameters(), 0.1), stage, hardware, 0)
    return stock.cpu().state_dict()


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "lamb"])
@pytest.mark.parametrize("task", ["pretrain", "classify", "ner"])
def test_a_step_reads_no_value_from_the_device(task, optimizer, monkeypatch):
    batch = RAGGED.batch(np.arange(9))
    text = {name: batch[name] for name in ("input_ids", "attention_mask")}
    windows = {name: own.reshape(3, 3, -1) for name, own in text.items()}
    network, kind, batch = {
        "pretrain": (UnpaddedMaskedLM, BertForPreTraining, batch),
        "classify": (
            SequenceClassifier,
            BertForSequenceClassification,
            windows | {"labels": np.arange(3)},
        ),
        "ner": (TokenClassifier, BertForTokenClassification, text | {"labels": batch["labels"]}),
    }[task]
    stock = small(kind, RAGGED).to("meta")
    stock.tie_weights()
    # torch has neither autocast nor a list entry for the fused kernel on this device.
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device: False)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", id)
    optimizer = make_optimizer(stock, optimizer, 1e-3, 0.01, torch.bfloat16)
    sums = network(stock)(**to_inputs(batch, "meta"))
    sums[:, LOSS].sum().backward()
    torch.nn.utils.clip_grad_norm_(stock.parameters(), 1)
    optimizer.step()
    assert len(optimizer.state) == len(list(stock.parameters()))
    with pytest.raises(RuntimeError, match="meta"):  # as any read would have
        sums[0, 0].item()


@gpu
def test_on_a_gpu_torch_sees_no_synchronisation():
    def watch(step):
        torch.cuda.set_sync_debug_mode("error" if 2 <= step < 6 else "default")

    stock, hardware = small(BertForPreTraining, RAGGED), start_hardware(PretrainRecipe())
    model, stage = UnpaddedMaskedLM(stock).to(hardware.device), stage_of(8, after_step=watch)
    try:
        train(model, make_optimizer(stock, "muon", 1e-3, 0, hardware.dtype), stage, hardware, 0)
    finally:
        watch(0)
    assert len(stage.progress.curve) == 8


def test_batches_are_made_a_step_early_and_losses_read_a_step_late(monkeypatch):
    made, read, seen = [threading.Event() for _ in range(6)], [], []
    monkeypatch.setattr(HostCopy, "read", lambda self: read.append(1) or self._copy)

    def make_batch(positions):
        made[positions[0] // 12].set()
        return RAGGED.batch(positions)

    def after_step(step):
        seen.append((made[step].wait(30), made[step + 1].is_set(), len(read)))

    stage = replace(stage_of(4, after_step=after_step), make_batch=make_batch)
    trained(small(BertForPreTraining, RAGGED), stage, micro_batch_tokens=4096)
    assert seen == [(True, False, 0), (True, False, 1), (True, False, 2), (True, False, 4)]
    assert [point["step"] for point in stage.progress.curve] == [1, 2, 3, 4]


def test_a_bad_loss_is_still_blamed_on_its_own_step():
    stock = small(BertForPreTraining, RAGGED)

    def spoil(step):
        if step == 2:
            stock.bert.embeddings.LayerNorm.weight.data[0] = torch.nan

    with pytest.raises(JbertError, match="not finite at step 3"):
        trained(stock, stage_of(9, after_step=spoil))


def test_fixed_shapes_hold_nearly_every_batch_and_give_stocks_gradients():
    shapes, stock = compiling.Shapes(stage_of(1), 12), small(BertForPreTraining, RAGGED)
    padded = [shapes.pad(RAGGED.batch(np.arange(n, n + 12))) for n in range(5000, 7400, 12)]
    assert sum(batch is None for batch in padded) <= 4
    assert compiling.Shapes(stage_of(1), 400).sizes.tokens < 0.9 * 400 * 32
    assert compiling.Shapes(stage_of(1), 11).pad(RAGGED.batch(np.arange(12))) is None
    full = RAGGED.batch(np.arange(12))
    assert shapes.pad(full | {"labels": full["input_ids"]}) is None

    batch = RAGGED.batch(np.arange(10))
    sums = UnpaddedMaskedLM(stock)(**to_inputs(shapes.pad(batch), "cpu", shapes.sizes))
    ours, theirs = (sums[:, LOSS] / sums[:, COUNT]).sum(), stock(**to_tensors(batch)).loss
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        gradients(stock, ours), gradients(stock, theirs), atol=1e-5, rtol=1e-4
    )


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_stage_takes_the_plain_steps_with_one_graph(backend, monkeypatch, capsys):
    if backend == "inductor" and not (torch.cuda.is_available() or os.getenv("JBERT_TEST_COMPILE")):
        pytest.skip("takes a minute; set JBERT_TEST_COMPILE=1")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    stock = small(BertForPreTraining, RAGGED)
    del stock.bert.encoder.layer[2:]
    stock.config.num_hidden_layers = 2
    counters = torch._dynamo.utils.counters
    counters.clear()
    # Micro-batches of six rows and of seven.
    ours = trained(copy.deepcopy(stock), stage_of(6, 13, compiles=True), micro_batch_tokens=256)
    assert "without compiling" not in capsys.readouterr().err
    assert counters["stats"]["unique_graphs"] == 1
    torch.testing.assert_close(ours, trained(stock, stage_of(6, 13)), atol=1e-5, rtol=1e-4)


def test_a_run_that_cannot_compile_says_so_and_trains(monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError("no compiler here")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    stock = small(BertForPreTraining, RAGGED)
    ours = trained(copy.deepcopy(stock), stage_of(2, compiles=True))
    assert "without compiling, which failed: no compiler here" in capsys.readouterr().err
    torch.testing.assert_close(ours, trained(stock, stage_of(2)))


def test_only_a_long_phase_on_a_gpu_is_compiled_unasked():
    base = torch.nn.Linear(11_000, 10_000, device="meta")
    card = Hardware(torch.device("cuda"), torch.bfloat16, 1, 4096)
    assert compiling.is_worth_compiling(base, 10_000, 65_536, card)
    assert not compiling.is_worth_compiling(base, 1_000, 65_536, card)
    assert not compiling.is_worth_compiling(base, 10_000, 65_536, replace(card, processes=8))
    assert not compiling.is_worth_compiling(
        base, 10**6, 65_536, replace(card, device=torch.device("cpu"))
    )


@pytest.mark.parametrize("name", ["muon", "adamw", "lamb"])
def test_an_optimizer_skips_the_steps_that_overflow_in_fp16_by_itself(name):
    """The reference is torch's scaler, when it reads the flag and leaves `step` uncalled."""
    results = []
    for by_itself in (True, False):
        bert, scaler = small(BertForPreTraining, RAGGED), torch.amp.GradScaler("cpu")
        optimizer = make_optimizer(bert, name, 1e-3, 0.01, torch.float16)
        optimizer._step_supports_amp_scaling &= by_itself
        for factor in (1e38, 1, 1e38, 1):
            scaler.scale(bert(**to_tensors(RAGGED.batch(np.arange(4)))).loss * factor).backward()
            scaler.step(optimizer)
            scaler.update()
            bert.zero_grad()
        assert scaler.get_scale() == 2**14
        # A key's bias has no true gradient, so its update is rounding noise.
        results.append({k: v for k, v in bert.state_dict().items() if "key.bias" not in k})
    torch.testing.assert_close(*results, atol=1e-5, rtol=0)
