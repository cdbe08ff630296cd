"""The sampled softmax, against the whole one."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from test_pretrain import weights

from jbert_recipes import JbertError, pretrain
from jbert_recipes.modeling.losses import LOSS
from jbert_recipes.modeling.sampled_softmax import SampledSoftmax
from jbert_recipes.pretraining.auto_config import candidates_for
from jbert_recipes.pretraining.run import pretraining_recipe
from jbert_recipes.training.hardware import Hardware

CPU = torch.device("cpu")
ZIPF = np.random.default_rng(0).permutation(10**5 // np.arange(1, 1001) ** 2)


def output_layer():
    torch.manual_seed(0)
    layer = torch.nn.Linear(8, len(ZIPF))
    layer.bias.data = torch.from_numpy(ZIPF + 0.1).float().log()
    return (
        layer,
        torch.randn(5, 8, requires_grad=True),
        torch.tensor([ZIPF.argmax(), 3, -100, 7, 7]),
    )


def test_with_every_entry_drawn_it_is_cross_entropy():
    layer, hidden, targets = output_layer()
    ours = SampledSoftmax(ZIPF, 5000, 0, CPU).loss_sums(hidden, layer, targets)
    theirs = F.cross_entropy(layer(hidden), targets, reduction="sum")
    right = (layer(hidden).argmax(1) == targets).sum()
    torch.testing.assert_close(ours, torch.stack([theirs, right, torch.tensor(4)]))
    inputs = [hidden, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(own, inputs) for own in (ours[LOSS], theirs)))


@torch.no_grad()
def test_draws_have_their_chances_and_estimate_the_whole_sum():
    (layer, hidden, targets), candidates = output_layer(), SampledSoftmax(ZIPF, 100, 0, CPU)
    drawn, odds = np.zeros(len(ZIPF)), []
    for step in range(2000):
        candidates.draw(step)
        assert len(candidates.ids.unique()) == 100
        drawn[candidates.ids] += 1 / 2000
        odds.append(candidates.loss_sums(hidden[:1], layer, targets[:1])[LOSS].exp())
    assert drawn == pytest.approx(candidates.probabilities, abs=0.04)
    assert drawn[ZIPF.argsort()[-10:]] == pytest.approx(1)
    exact = F.cross_entropy(layer(hidden[:1]), targets[:1]).exp()
    assert np.mean(odds) == pytest.approx(exact.item(), rel=1e-3)


def test_only_fast_samples_unasked_and_only_where_it_pays():
    def chosen(name="fast", entries=32_000, batch=2048, device="cpu", **keys):
        recipe = pretraining_recipe(name, {"size": "mini", **keys}, {})
        hardware = Hardware(torch.device(device), torch.float32, 1, 4096)
        return candidates_for(recipe, recipe.phases[0], entries, batch, hardware)

    assert (chosen(), chosen(batch=8000)) == (1024, 4096)
    planned = {"phases.0.steps": 9, "phases.1.steps": 1}  # as a stored recipe without the key is
    others = [chosen("plain"), chosen("jlbert-sc"), chosen(init="a/b"), chosen(**planned)]
    others += [
        chosen(entries=3000),
        chosen(batch=50_000),
        chosen(device="cuda"),
        chosen(size="base"),
    ]
    assert others == ["all"] * 8


def test_a_sampled_run_learns_and_does_not_depend_on_the_micro_batch(tmp_path):
    settings = {"phases": [{"length": 32, "share": 1, "candidates": 100, "batch_size": 12}]}
    settings |= {"precision": "fp32", "optimizer.name": "adamw", "test_tokens": 2000}
    runs = {"a": {}, "b": {"micro_batch_tokens": 128}, "c": {"phases.0.candidates": "all"}}
    a, _, c = (
        pretrain(
            corpus="sample", out=tmp_path / name, size="tiny", steps=20, settings=settings | own
        )
        for name, own in runs.items()
    )
    torch.testing.assert_close(weights(tmp_path / "a"), weights(tmp_path / "b"), atol=1e-3, rtol=0)
    assert 0 < abs(a["test"]["mlm_loss"] - c["test"]["mlm_loss"]) < 0.1


def test_another_architecture_is_refused(others, tmp_path):
    with pytest.raises(JbertError, match="cannot sample its outputs"):
        settings = {"phases.0.candidates": 100}
        pretrain(init=others("distilbert"), corpus="sample", out=tmp_path, settings=settings)
