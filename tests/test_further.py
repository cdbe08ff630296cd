"""Further pretraining and vocabulary transfer, from small models of each architecture."""

import json

import numpy as np
import pytest
import torch
import yaml
from checkpoints_of_others import KINDS
from conftest import CHECKOUT
from test_handling import FEW, check_parity
from test_model import gradients, lean_inputs
from test_pretrain import launch, weights
from transformers import AutoModelForMaskedLM, AutoTokenizer, pipeline

from jbert_recipes import JbertError, classify, pretrain
from jbert_recipes.modeling.losses import COUNT, LOSS
from jbert_recipes.modeling.masked_lm import wrap_masked_lm
from jbert_recipes.pretraining.init.from_pretrained import load_masked_lm
from jbert_recipes.pretraining.init.vocabulary_transfer import transfer
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.vocab_txt import SPECIAL_TOKENS, WordPieceVocabulary


def recipe_of(folder):
    return yaml.safe_load((folder / "recipe.yaml").read_text("utf-8"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_head_runs_only_on_masks_with_stocks_loss_and_gradients(kind, others, texts):
    stock = AutoModelForMaskedLM.from_pretrained(others(kind)).eval()
    tokenizer = AutoTokenizer.from_pretrained(others(kind))
    encoded = tokenizer([t[:n] for t, n in zip(texts, (9, 30, 17), strict=False)], padding=True)
    ids, real = torch.tensor(encoded.input_ids), torch.tensor(encoded.attention_mask)
    labels = torch.where((torch.arange(ids.shape[1]) % 4 == 2) & (real > 0), ids, -100)
    batch = {"input_ids": ids, "attention_mask": real, "labels": labels}
    theirs = stock(**batch).loss

    extra = {"token_type_ids": ids * 0, "next_sentence_label": torch.full((3,), -100)}
    sums = wrap_masked_lm(stock)(**lean_inputs(batch | extra))
    assert (
        len(wrap_masked_lm(stock).logits(**lean_inputs(batch)))
        == sums[0, COUNT]
        == (labels >= 0).sum()
    )
    ours = sums[0, LOSS] / sums[0, COUNT]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        gradients(stock, ours), gradients(stock, theirs), atol=1e-6, rtol=1e-4
    )


@pytest.mark.parametrize("how", ["none", "extend", "replace"])
@pytest.mark.parametrize("kind", KINDS)
def test_any_masked_lm_learns_and_stock_classes_load_it(kind, how, others, texts, jsonl, tmp_path):
    settings = FEW | {"vocabulary.transfer": how, "optimizer.learning_rate": 5e-3}
    settings |= {"phases.0.batch_size": 8, "whole_words": how != "replace"}
    out = tmp_path / "out"
    metrics = pretrain(init=others(kind), corpus="sample", out=out, steps=12, settings=settings)
    assert metrics["test"]["mlm_loss"] < metrics["phases"][0]["test_at_start"]["mlm_loss"] - 0.2
    recipe = recipe_of(out)
    assert (recipe["nsp"], recipe["optimizer"]["name"]) == (False, "adamw")
    assert [phase["length"] for phase in recipe["phases"]] == [94 if kind == "roberta" else 96]
    assert not any("seq_relationship" in name for name in weights(out))
    assert str(others(kind)) not in "".join(p.read_text("utf-8") for p in out.glob("*.[jym]*[nld]"))

    _, loading = AutoModelForMaskedLM.from_pretrained(out, output_loading_info=True)
    assert not any(loading.values())
    # For ModernBERT, transformers passes over the tokenizer class that a folder names.
    custom_code = (kind, how) == ("modernbert", "replace")
    new = check_parity(out, jsonl, texts, tmp_path, custom_code)
    assert pipeline("fill-mask", model=str(out), trust_remote_code=custom_code)(
        f"先手は{new.mask_token}。"
    )
    old = AutoTokenizer.from_pretrained(others(kind))
    before, after = (sum(map(len, each(texts[:50]).input_ids)) for each in (old, new))
    assert after / before == 1 if how == "none" else after / before < 0.9, after / before
    if how == "extend":
        assert old.get_vocab().items() < new.get_vocab().items()


def test_a_new_entry_starts_from_its_old_pieces(others):
    old = load_vocabulary(str(others("bert")))
    new = WordPieceVocabulary([*SPECIAL_TOKENS, "先手", "##手", "ねぎ", "##ねぎ", "を", "한"])
    stock, _ = load_masked_lm(str(others("bert")), old.special)
    moved = transfer(stock, old, new, np.array([0, 0, 0, 0, 0, 9, 1, 5, 5, 7, 0]))
    ids, table = AutoTokenizer.from_pretrained(others("bert")).vocab, stock.get_input_embeddings()
    pieces = [[token] for token in SPECIAL_TOKENS]
    pieces += [["先", "手"], ["手"], ["ね", "##ぎ"], ["##ね", "##ぎ"], ["を"], ["[UNK]"]]
    expected = torch.stack([table.weight[[ids[p] for p in own]].mean(0) for own in pieces])
    torch.testing.assert_close(moved.get_input_embeddings().weight, expected)
    assert moved.get_output_embeddings().weight is moved.get_input_embeddings().weight
    # 手 was a tenth of the time alone, and を is as it was.
    bias = moved.get_output_embeddings().bias
    assert (bias[6].exp().item(), bias[9].item()) == pytest.approx((1.1 / 10.2, 0), abs=1e-5)


def test_robertas_positions_move_with_its_padding_id(others):
    old = load_vocabulary(str(others("roberta")))
    new = WordPieceVocabulary([*SPECIAL_TOKENS, "a"])
    stock, _ = load_masked_lm(str(others("roberta")), old.special)
    moved = transfer(stock, old, new, np.ones(6, np.int64)).eval()
    assert old.special.pad != new.special.pad
    states = [
        model.roberta(torch.tensor([[own.special.cls, *own.encode(["a"])[0] * 93]]))[0]
        for model, own in ((stock, old), (moved, new))
    ]
    torch.testing.assert_close(*states)


def test_nsp_follows_the_checkpoint_unless_the_recipe_insists(pretrained, others, tmp_path):
    def run(name, init, **settings):
        metrics = pretrain(
            init=init, corpus="sample", out=tmp_path / name, steps=1, settings=FEW | settings
        )
        return "nsp_accuracy" in metrics["test"]

    assert run("kept", pretrained)
    assert run("insisted", others("bert"), nsp=True)
    pretrain(corpus="sample", out=tmp_path / "mlm", steps=1, settings=FEW | {"nsp": False})
    assert not run("untrained head", tmp_path / "mlm")
    with pytest.raises(JbertError, match="cannot take NSP"):
        run("impossible", others("distilbert"), nsp=True)


def test_a_model_can_be_moved_to_a_given_vocabulary(pretrained, others, tmp_path):
    pretrain(init=others("bert"), vocab=pretrained, corpus="sample", out=tmp_path, steps=1)
    assert (tmp_path / "vocab.txt").read_bytes() == (pretrained / "vocab.txt").read_bytes()
    size = len(load_vocabulary(str(pretrained)).word_pieces())
    assert json.loads((tmp_path / "config.json").read_text())["vocab_size"] == size


def test_what_cannot_be_pretrained_further_says_why(pretrained, others, tmp_path):
    run = {"corpus": "sample", "out": tmp_path / "out", "steps": 1}
    with pytest.raises(JbertError, match="2 layers of 128, and cannot become size mini"):
        pretrain(init=pretrained, size="mini", **run)
    with pytest.raises(JbertError, match=r"phases\.0\.length is over the model's limit of 96"):
        pretrain(init=others("bert"), settings={"phases.0.length": 128}, **run)
    with pytest.raises(JbertError, match="only to a WordPiece vocabulary, or one like its own"):
        pretrain(init=others("bert"), vocab=others("roberta"), **run)
    classify(model=others("bert"), data="sample", out=tmp_path / "classes", epochs=1)
    with pytest.raises(JbertError, match="not a masked language model"):
        pretrain(init=tmp_path / "classes", **run)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_script_pretrains_further_and_never_from_scratch(pretrained, tmp_path):
    script = (CHECKOUT / "recipes/further_pretrain.py", "--corpus", "sample", "--steps", 2)
    assert "--init MODEL" in launch(*script, "--out", "a", cwd=tmp_path, fails=True).stderr
    assert (
        "at the start" in launch(*script, "--out", "a", "--init", pretrained, cwd=tmp_path).stdout
    )
    assert recipe_of(tmp_path / "a")["init"].startswith("sha256:")
