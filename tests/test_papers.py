"""LAMB, the papers' schedules, and every bundled recipe."""

import json

import numpy as np
import pytest
import torch
import yaml
from checkpoints_of_others import SMALL
from conftest import CHECKOUT
from test_pretrain import weights
from transformers import BertConfig, BertForPreTraining

from jbert_recipes import classify, ner, pretrain
from jbert_recipes.config.loading import load_recipe
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.pretraining.schedule import learning_rate_factor, peak_learning_rate
from jbert_recipes.training.optim.lamb import Lamb
from jbert_recipes.training.optim.param_groups import make_optimizer


def test_lamb_takes_the_steps_of_a_worked_example():
    """By hand, for w = (3, 4), a rate of 0.1 and a decay of 0.01.

    Step 1, g = (0.6, -0.8): the corrected moments are g and g², so u = (1.03, -0.96), whose norm is
    1.408013. The trust ratio is 5 / 1.408013 = 3.551104, and w becomes (2.634236, 4.340906).
    The bias takes Adam's step, with no decay: 2 - 0.1 = 1.9.

    Step 2, g = (0.6, 0): m = (0.6, -0.378947) and sqrt(v) = (0.6, 0.565544), so
    u = (1.026342, -0.626649). The ratio is 5.077664 / 1.202526 = 4.222500.
    """
    matrix, bias = torch.tensor([[3.0, 4.0]]), torch.tensor([2.0])
    groups = [{"params": [matrix]}, {"params": [bias], "weight_decay": 0.0, "trust": False}]
    optimizer = Lamb(groups, 0.1, (0.9, 0.999), 1e-6, 0.01)
    for gradient, expected in (
        ([0.6, -0.8], [2.634236, 4.340906, 1.9]),
        ([0.6, 0.0], [2.200863, 4.605509, 1.8]),
    ):
        matrix.grad, bias.grad = torch.tensor([gradient]), torch.tensor([0.5])
        optimizer.step()
        assert [*matrix[0].tolist(), bias.item()] == pytest.approx(expected, abs=1e-5)


def test_lamb_on_a_bert_follows_the_formulas_through_a_restart():
    torch.manual_seed(0)
    model = BertForPreTraining(BertConfig(vocab_size=50, **SMALL)).double()
    model.bert.pooler.dense.weight.data *= 1e4  # a ratio far past where others clamp it
    optimizer = make_optimizer(model, "lamb", 0.006, 0.01, torch.float32, beta2=0.999)
    plain = {name: [w.detach().numpy().copy(), 0, 0] for name, w in model.named_parameters()}
    for step in (1, 2, 3, 1, 2):
        if step == 1:
            optimizer.restart()
        for name, weight in model.named_parameters():
            weight.grad = torch.randn_like(weight)
            (w, m, v), g = plain[name], weight.grad.numpy()
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            update = m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-6)
            if "bias" not in name and "LayerNorm" not in name:
                update += 0.01 * w
                update *= np.linalg.norm(w) / np.linalg.norm(update)
            plain[name] = [w - 0.006 * update, m, v]
        optimizer.step()
    for name, weight in model.named_parameters():
        np.testing.assert_allclose(weight.detach(), plain[name][0], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("phase", "step", "rate"),
    [
        (0, 1, 0.006 / 2000),
        (0, 1000, 0.003),
        (0, 2000, 0.006),
        (0, 2001, 0.006 * (1 - 2001 / 7038) ** 0.5),
        (0, 7037, 0.006 / 7038**0.5),
        (1, 1, 0.004 / 200),
        (1, 200, 0.004),
        (1, 1190, 0.004 * (1 - 1190 / 1563) ** 0.5),
        (1, 1563, 0),
    ],
)
def test_jlberts_schedule_restarts_in_phase_two(phase, step, rate):
    recipe = load_recipe(PretrainRecipe, "jlbert-sc", {})
    ours = peak_learning_rate(recipe, 0) * learning_rate_factor(recipe, phase, step - 1)
    assert ours == pytest.approx(rate, rel=5e-4)  # Table 9 rounds the warm-ups' shares


@pytest.mark.parametrize(
    ("name", "batches", "fraction"),
    [
        ("jlbert-sc", [32_768, 16_384], 1),
        ("jlbert-fp", [32_768, 16_384], 1),
        ("jlbert-fp-50", [8192, 4096], 0.5),
        ("jlbert-fp-25", [8192, 4096], 0.25),
    ],
)
def test_the_jlbert_recipes_have_table_nine(name, batches, fraction):
    recipe = load_recipe(PretrainRecipe, name, {}, "further" if "fp" in name else None)
    phases = [(p.length, p.steps, p.max_masks, p.learning_rate) for p in recipe.phases]
    assert phases == [(128, 7038, 20, 0.006), (512, 1563, 80, 0.004)]
    assert [phase.batch_size for phase in recipe.phases] == batches
    assert (recipe.fraction, recipe.mask_rate, recipe.nsp_weight) == (fraction, 0.15, 1)
    assert (recipe.optimizer.name, recipe.model.attention, recipe.model.dropout) == (
        "lamb",
        "random",
        0.1,
    )


@pytest.mark.parametrize("name", sorted(path.stem for path in CHECKOUT.glob("recipes/*.yaml")))
def test_every_bundled_recipe_shrinks_and_steps(name, pretrained, sample, jsonl, tmp_path, jumanpp):
    if name in ("ner", "ner-paper"):
        data = jsonl(sample[:60])
        settings = {"learning_rates": 3e-3, "batch_size": 4}
        metrics = ner(
            name, model=pretrained, data=data, out=tmp_path / "out", epochs=2, settings=settings
        )
        assert metrics["validation"]["f1"] > 0.3
        return
    if name in ("classify", "livedoor-paper"):
        settings = {"length": 16, "learning_rates": 1e-3}
        metrics = classify(
            name, model=pretrained, data="sample", out=tmp_path, epochs=1, settings=settings
        )
        assert metrics["validation"]["loss"] < np.log(4) - 0.1  # of guessing
        return
    recipe = load_recipe(PretrainRecipe, name, {})
    settings = {f"phases.{n}.batch_size": 4 for n in range(len(recipe.phases))}
    settings |= {"test_tokens": 1000}
    if name == "wikitext-ja":  # KyTea's own test needs a model that is not in the repository
        settings["text.analyser"] = "mecab"
    metrics = pretrain(
        name,
        corpus="sample",
        init=pretrained if recipe.init else None,
        out=tmp_path,
        size="tiny",
        steps=17,
        settings=settings | {"checkpoint.steps": 1, "checkpoint.keep": "all"},
    )
    assert metrics["training"]["steps"] == 17
    before, after = (weights(tmp_path / f"checkpoints/step-{n:08}") for n in (15, 16))
    assert any(not before[key].equal(after[key]) for key in before)
    if "jlbert" in name:
        assert [phase["steps"] for phase in metrics["phases"]] == [14, 3]
        assert [scores["step"] for scores in metrics["phases"][1]["test_along"]] == [1, 2]
        assert metrics["train"].keys() == metrics["test"].keys()
        state = torch.load(tmp_path / "checkpoints/step-00000016/training.pt")["optimizer"]
        assert {group["step"] for group in state["param_groups"]} == {2}


def test_wikitext_ja_runs_with_kytea_on_two_corpora(kytea_model, texts, jsonl, tmp_path):
    corpora = [jsonl(({"text": t} for t in texts[n::2]), f"{n}.jsonl") for n in range(2)]
    settings = {"text.dictionary": str(kytea_model), "test_tokens": 500}
    out = tmp_path / "out"
    metrics = pretrain(
        "wikitext-ja", corpus=corpora, out=out, size="tiny", steps=2, settings=settings
    )
    assert len(metrics["test_by_corpus"]) == 2
    assert yaml.safe_load((out / "recipe.yaml").read_text())["phases"][0]["batch_size"] == 32


def test_fractions_are_nested_and_leave_the_test_set_alone(tmp_path):
    splits, sentences = [], []
    for fraction in (1, 0.5, 0.25):
        out, settings = tmp_path / str(fraction), {"fraction": fraction, "test_tokens": 100}
        metrics = pretrain(corpus="sample", out=out, steps=1, settings=settings)
        sentences.append(metrics["data"]["train"]["sentences"])
        splits.append(json.loads((out / "local/splits.json").read_text("utf-8")))
    assert splits[0]["test"] == splits[1]["test"] == splits[2]["test"]
    assert {*splits[0]["train"]} > {*splits[1]["train"]} > {*splits[2]["train"]}
    assert np.divide(sentences, sentences[0]) == pytest.approx([1, 0.5, 0.25], abs=0.01)
