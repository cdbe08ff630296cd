"""The tuned paths against stock transformers and torch."""

import copy

import numpy as np
import pytest
import torch
from test_instances import instances_of
from transformers import BertConfig, BertForPreTraining, BertForSequenceClassification

from jbert_recipes import JbertError
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.modeling.dropout import drop
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.modeling.losses import CORRECT, COUNT, LOSS
from jbert_recipes.modeling.masked_lm import OBJECTIVES, UnpaddedMaskedLM
from jbert_recipes.modeling.task_heads import SequenceClassifier
from jbert_recipes.pretraining.init.from_scratch import bert_config
from jbert_recipes.pretraining.init.local_attention import attend_to_neighbours
from jbert_recipes.training.hardware import start_hardware
from jbert_recipes.training.optim.muon import MuonAdamW
from jbert_recipes.training.plan import TrainingPlan
from jbert_recipes.training.trainer import train

RAGGED = instances_of([[9, 30, 4, 12], [3], [5, 6], [20, 20, 20, 8]] * 3)
FULL = instances_of([[7] * 400] * 2)


def small(kind, instances):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=instances.special.size,
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=64,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        initializer_range=0.2,
    )
    model = kind(config)
    for weight in model.parameters():  # biases of zero and gains of one would hide mistakes
        weight.data += 0.05 * torch.randn_like(weight)
    return model


def to_tensors(batch):
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def lean_inputs(tensors):
    return to_inputs({name: tensor.numpy() for name, tensor in tensors.items()})


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return {name: weight.grad.clone() for name, weight in model.named_parameters()}


def lean_loss(stock, batch):
    sums = UnpaddedMaskedLM(stock)(**lean_inputs(batch))
    return (sums[:, LOSS] / sums[:, COUNT]).sum()


@pytest.mark.parametrize("instances", [RAGGED, FULL], ids=["padded", "full"])
def test_loss_and_gradients_equal_stocks(instances):
    stock, batch = small(BertForPreTraining, instances), to_tensors(instances.batch(np.arange(13)))
    assert batch["attention_mask"].all() == (instances is FULL)
    theirs, ours = stock(**batch).loss, lean_loss(stock, batch)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        gradients(stock, ours), gradients(stock, theirs), atol=1e-5, rtol=1e-4
    )


def test_in_bf16_the_gradients_are_as_near_the_truth_as_stocks():
    stock, batch = small(BertForPreTraining, RAGGED), to_tensors(RAGGED.batch(np.arange(32)))
    with torch.autocast("cpu", torch.bfloat16):
        losses = [stock(**batch).loss, lean_loss(stock, batch)]
    losses.append(stock(**batch).loss)
    theirs, ours, exact = (
        torch.cat([gradient.flatten() for gradient in gradients(stock, loss).values()])
        for loss in losses
    )
    assert losses[1].item() == pytest.approx(losses[2].item(), rel=0.01)
    assert (ours - exact).norm() < 1.5 * (theirs - exact).norm()


def test_hits_are_those_of_stocks_logits(pretrained):
    stock = BertForPreTraining.from_pretrained(pretrained)
    batch = to_tensors(RAGGED.batch(np.arange(16)))
    with torch.no_grad():
        output = stock(**batch)
        # Make about half of the labels right, whatever the model says.
        likeliest, masked = output.prediction_logits.argmax(2), batch["labels"] >= 0
        batch["labels"][::2] = torch.where(masked, likeliest, batch["labels"])[::2]
        sums = UnpaddedMaskedLM(stock)(**lean_inputs(batch))
    assert sums[:, CORRECT].tolist() == [
        (likeliest == batch["labels"]).sum(),
        (output.seq_relationship_logits.argmax(1) == batch["next_sentence_label"]).sum(),
    ]


def test_the_classifiers_loss_and_gradients_equal_stocks():
    stock, batch = (
        small(BertForSequenceClassification, RAGGED),
        to_tensors(RAGGED.batch(np.arange(9))),
    )
    batch = {key: batch[key] for key in ("input_ids", "attention_mask")} | {
        "labels": torch.arange(9) % 2
    }
    windows = {key: own[:, None] if own.ndim == 2 else own for key, own in batch.items()}
    theirs, ours = (
        stock(**batch).loss,
        SequenceClassifier(stock)(**lean_inputs(windows))[0, LOSS] / 9,
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        gradients(stock, ours), gradients(stock, theirs), atol=1e-5, rtol=1e-4
    )


def one_step(stock, micro_batch_tokens):
    hardware = start_hardware(
        PretrainRecipe(precision="fp32", micro_batch_tokens=micro_batch_tokens)
    )
    stage = TrainingPlan("test", RAGGED.batch, OBJECTIVES, 32, 32, 1, lambda step: 1)
    train(
        UnpaddedMaskedLM(stock).to(hardware.device),
        torch.optim.SGD(stock.parameters(), 1),
        stage,
        hardware,
        0,
    )
    return stock.cpu().state_dict()


@pytest.mark.parametrize("rows_at_once", [32, 8, 5])
def test_a_step_is_stocks_however_it_is_divided(rows_at_once):
    stock = small(BertForPreTraining, RAGGED)
    ours = one_step(copy.deepcopy(stock), 32 * rows_at_once)
    stock(**to_tensors(RAGGED.batch(np.arange(32)))).loss.backward()
    torch.nn.utils.clip_grad_norm_(stock.parameters(), 1)
    torch.optim.SGD(stock.parameters(), 1).step()
    torch.testing.assert_close(ours, stock.state_dict(), atol=1e-5, rtol=1e-4)


def test_a_second_stage_keeps_its_precision():
    model, types = UnpaddedMaskedLM(small(BertForPreTraining, RAGGED)), []
    model.hf_model.bert.pooler.register_forward_hook(lambda *call: types.append(call[2].dtype))
    hardware = start_hardware(PretrainRecipe(precision="bf16"))
    optimizer = torch.optim.SGD(model.to(hardware.device).parameters(), 0.1)
    for _ in range(2):
        stage = TrainingPlan("test", RAGGED.batch, OBJECTIVES, 32, 4, 1, lambda step: 1)
        train(model, optimizer, stage, hardware, 0)
    assert types == [torch.bfloat16] * 2


def test_a_loss_that_is_not_finite_stops_the_run():
    stock = small(BertForPreTraining, RAGGED)
    stock.bert.embeddings.LayerNorm.weight.data[0] = torch.nan
    with pytest.raises(JbertError, match="not finite at step 1"):
        one_step(stock, 1024)


def test_one_optimiser_takes_the_steps_of_torchs_two_and_can_be_reloaded():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(16, 64), (64, 16), (16, 16), (7,)]]
    ours, theirs = ([weight.clone().requires_grad_() for weight in start] for _ in range(2))

    def make():
        groups = [{"params": ours[:3], "muon": True, "momentum": 0.95}, {"params": ours[3:]}]
        return MuonAdamW(groups, torch.float32, lr=0.01, weight_decay=0.1)

    optimizer = make()
    muon = torch.optim.Muon(theirs[:3], 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    adamw = torch.optim.AdamW(theirs[3:], 0.01, weight_decay=0.1)
    for _ in range(4):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for each in (optimizer, muon, adamw):
            each.step()
        state, optimizer = optimizer.state_dict(), make()
        optimizer.load_state_dict(state)
    for a, b, before in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.04 * (b - before).norm()  # torch's iterates in bf16


@pytest.mark.parametrize("size", ["tiny", "mini", "small"])
def test_heads_start_on_their_neighbours_all_the_way_to_512(size):
    torch.manual_seed(0)
    bert = BertForPreTraining(bert_config(size, RAGGED.special)).bert.eval()
    bert.set_attn_implementation("eager")
    attend_to_neighbours(bert)
    ids = torch.randint(5, RAGGED.special.size, (1, 512))
    attention = bert(ids, output_attentions=True).attentions[0][0, :, 2:-2]
    offsets = attention.argmax(-1) - torch.arange(2, 510)
    for head, found in enumerate(offsets):
        assert (found == [-1, 1, -2, 2][head % 4]).float().mean() > 0.95


def test_dropout_has_its_rate_and_follows_the_seed():
    ones, module = torch.ones(401, 499), torch.nn.Dropout(0.1)
    torch.manual_seed(0)
    first, second = drop(ones, module), drop(ones, module)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert (first + second == 0).float().mean() == pytest.approx(0.01, abs=0.001)
    torch.manual_seed(0)
    assert drop(ones, module).equal(first)
    assert drop(ones, module.eval()).equal(ones)
