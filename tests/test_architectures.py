"""Each architecture's fast path against plain transformers: outputs, loss and every gradient."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from checkpoints_of_others import AUTO_CLASSES
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForMaskedLM

from jbert_recipes import JbertError
from jbert_recipes.modeling.architectures import enable_activation_checkpointing, fast_encoder
from jbert_recipes.modeling.dropout import set_dropout
from jbert_recipes.modeling.inputs import to_inputs
from jbert_recipes.modeling.loading import load_config, load_model
from jbert_recipes.modeling.losses import COUNT, LOSS
from jbert_recipes.modeling.masked_lm import UnpaddedMaskedLM, wrap_masked_lm
from jbert_recipes.pretraining.auto_config import resolve_lengths
from jbert_recipes.pretraining.init.from_pretrained import load_masked_lm
from jbert_recipes.pretraining.run import pretraining_recipe
from jbert_recipes.tasks import registry

ENTRIES, PAD = 50, 1
SPECIAL = SimpleNamespace(size=ENTRIES)
DEBERTA = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "pooler_hidden_size": 16,
}
KYOTO = DEBERTA | {
    "position_buckets": 40,
    "max_relative_positions": 60,  # so that the longest rows go past the last bucket
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}
MODERNBERT = {"model_type": "modernbert", "local_attention": 10, "num_hidden_layers": 4}
FAST = {
    "roberta": {"model_type": "roberta"},
    "luke": {"model_type": "luke", "entity_vocab_size": 9, "entity_emb_size": 8},
    "deberta v2": KYOTO | {"conv_kernel_size": 3, "conv_act": "gelu"},
    "deberta v3": KYOTO | {"legacy": False},
    "deberta, one layer": KYOTO | {"conv_kernel_size": 5, "conv_groups": 2, "num_hidden_layers": 1},
    "deberta, no buckets": DEBERTA | {"type_vocab_size": 2, "embedding_size": 8},
    "modernbert": MODERNBERT,
    "modernbert, last layer local": MODERNBERT
    | {"num_hidden_layers": 3, "classifier_pooling": "mean", "decoder_bias": False}
    | dict.fromkeys(("attention_bias", "mlp_bias", "norm_bias", "classifier_bias"), True),
}
PLAIN = {
    "causal bert": {"model_type": "bert", "is_decoder": True},
    "deberta, one product": KYOTO | {"pos_att_type": ["c2p"]},
    "modernbert, scaled rotation": MODERNBERT
    | {"rope_scaling": {"rope_type": "linear", "factor": 2.0}},
}
# ModernBERT's rows fit in its window, pass it, and are long enough to be cut into blocks.
LENGTHS = [(5, 2, 6), (21, 3, 9, 16, 4), (73, 7, 31, 50), (33, 33), (12, 12)]
TASKS = ("pretrain", "classify", "ner")


def build(task, keys):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24}
    sizes |= {"num_hidden_layers": 2, "max_position_embeddings": 80, "vocab_size": ENTRIES}
    ids = {f"{name}_token_id": PAD for name in ("pad", "bos", "eos", "cls", "sep")}
    config = AutoConfig.for_model(**sizes | ids | keys, num_labels=3)
    torch.manual_seed(0)
    model = AUTO_CLASSES.get(task, AutoModelForMaskedLM).from_config(config)
    for weight in model.parameters():  # small weights and zero biases would hide mistakes
        weight.data += 0.2 * torch.randn_like(weight)
    return model.eval()


def batch_of(task, lengths):
    random = np.random.default_rng(0)
    real = np.arange(max(lengths)) < np.array(lengths)[:, None]
    ids = np.where(real, random.integers(2, ENTRIES, real.shape), PAD)
    labels = {
        "pretrain": np.where(real & (random.random(real.shape) < 0.4), ids[:, ::-1], -100),
        "classify": np.arange(len(lengths)) % 3,
        "ner": np.where(real, ids % 3, -100),
    }
    return {"input_ids": ids, "attention_mask": real.astype(np.int64), "labels": labels[task]}


def wrap(task, model):
    return wrap_masked_lm(model) if task == "pretrain" else registry.TASKS[task].network(model)


def training_inputs(task, batch):
    if task == "pretrain":
        ids = batch["input_ids"]
        batch = batch | {"token_type_ids": 0 * ids, "next_sentence_label": 0 * ids[:, 0]}
    if task == "classify":  # one window for each example
        batch = {name: v if name == "labels" else v[:, None] for name, v in batch.items()}
    return to_inputs(batch)


def our_loss(task, model, batch):
    sums = wrap(task, model)(**training_inputs(task, batch))
    return sums[0, LOSS] / sums[0, COUNT]


def plain_output(model, batch):
    return model(**{name: torch.from_numpy(values) for name, values in batch.items()})


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return {name: w.grad for name, w in model.named_parameters() if w.grad is not None}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", FAST | PLAIN)
def test_outputs_loss_and_gradients_equal_plain_transformers(name, task):
    model = build(task, (FAST | PLAIN)[name])
    assert (fast_encoder(model) is not None) == (name in FAST)
    for lengths in LENGTHS:
        batch = batch_of(task, lengths)
        plain, loss = plain_output(model, batch), our_loss(task, model, batch)
        torch.testing.assert_close(loss, plain.loss)
        torch.testing.assert_close(
            gradients(model, loss), gradients(model, plain.loss), atol=2e-5, rtol=1e-4
        )
        inputs, scored = to_inputs(batch), batch["labels"] != -100
        with torch.no_grad():
            if task == "pretrain":
                logits = wrap_masked_lm(model).logits(**inputs)
            else:
                logits = wrap(task, model)(**inputs | {"labels": None})[scored]
        torch.testing.assert_close(logits, plain.logits[scored], atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_deberta_gives_the_same_one_row_at_a_time(task, monkeypatch):
    monkeypatch.setattr("jbert_recipes.modeling.architectures.deberta._WIDE", 1)
    test_outputs_loss_and_gradients_equal_plain_transformers("deberta v2", task)


@pytest.mark.parametrize("name", ["deberta v2", "modernbert"])
def test_in_bf16_the_gradients_are_as_accurate_as_plain_transformers(name):
    model, batch = build("pretrain", FAST[name]), batch_of("pretrain", LENGTHS[2])
    with torch.autocast("cpu", torch.bfloat16):
        losses = [plain_output(model, batch).loss, our_loss("pretrain", model, batch)]
    losses.append(plain_output(model, batch).loss)
    plain, ours, exact = (
        torch.cat([gradient.flatten() for gradient in gradients(model, loss).values()])
        for loss in losses
    )
    assert (ours - exact).norm() < 1.5 * (plain - exact).norm()


@pytest.mark.parametrize("name", ["deberta v2", "modernbert"])
def test_a_step_compiles_to_one_graph(name):
    model, batch = build("pretrain", FAST[name]), batch_of("pretrain", LENGTHS[2])
    network, inputs = UnpaddedMaskedLM(model), training_inputs("pretrain", batch)
    torch.compiler.reset()
    graph = torch.compile(network.forward, dynamic=False, fullgraph=True, backend="eager")
    torch.testing.assert_close(graph(**inputs)[0, LOSS], network(**inputs)[0, LOSS])


@pytest.mark.parametrize("rates", [(0, 0), (0.5, 0), (0, 0.5)])
@pytest.mark.parametrize("name", ["deberta v2", "modernbert"])
def test_each_dropout_rate_takes_effect_in_training(name, rates):
    model, batch = build("ner", FAST[name]), batch_of("ner", LENGTHS[1])
    set_dropout(model, *rates)
    without = our_loss("ner", model.eval(), batch)
    assert our_loss("ner", model.train(), batch).equal(without) == (rates == (0, 0))


@pytest.mark.parametrize("task", AUTO_CLASSES)
def test_luke_trains_exactly_the_weights_that_get_a_gradient(task):
    model = build(task, FAST["luke"])
    used = gradients(model, plain_output(model, batch_of(task, LENGTHS[0])).loss)
    trained = {name for name, w in wrap(task, model).hf_model.named_parameters() if w.requires_grad}
    assert trained == set(used)


def publish(folder, model, without=(), **config):
    """Save the model as its authors might have, with some weights left out or keys changed."""
    weights = {k: v.clone() for k, v in model.state_dict().items() if not k.startswith(without)}
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(model.config.to_dict() | config))
    return str(folder)


def assert_same_masked_lm(model, expected, folder, **inputs):
    """The model gives the expected one's loss, here and after plain transformers reloads it."""
    batch = batch_of("pretrain", (77, 9))
    model.save_pretrained(folder / "saved")
    reloaded = AutoModelForMaskedLM.from_pretrained(folder / "saved")
    loss = plain_output(expected, batch | inputs).loss
    torch.testing.assert_close(our_loss("pretrain", model, batch), loss)
    torch.testing.assert_close(plain_output(reloaded, batch).loss, loss)


@pytest.mark.parametrize("config_says_legacy", [True, False])
@pytest.mark.parametrize("name", ["deberta v2", "deberta v3"])
def test_debertas_trained_head_is_used_whatever_its_config_says(name, config_says_legacy, tmp_path):
    model = build("pretrain", FAST[name])
    loaded, _ = load_masked_lm(publish(tmp_path, model, legacy=config_says_legacy), SPECIAL)
    assert_same_masked_lm(loaded, model, tmp_path)


def test_a_deberta_with_no_head_can_be_trained_but_not_scored(tmp_path):
    model = build("pretrain", FAST["deberta v3"])
    folder = publish(tmp_path, model, ("lm_predictions",))
    with pytest.raises(JbertError, match="not a masked language model"):
        load_masked_lm(folder, SPECIAL)
    loaded, _ = load_masked_lm(folder, SPECIAL, to_train=True)
    torch.testing.assert_close(loaded.deberta.state_dict(), model.deberta.state_dict())


@pytest.mark.parametrize("without", [(), ("lm_head.decoder.", "entity_predictions.decoder.")])
def test_lukes_output_layer_is_its_word_embeddings(without, tmp_path):
    model = build("pretrain", FAST["luke"])
    model.lm_head.decoder.weight = model.get_input_embeddings().weight
    loaded, nsp = load_masked_lm(publish(tmp_path, model, without), SPECIAL)
    assert not nsp
    assert_same_masked_lm(loaded, model, tmp_path)


def test_rinnas_roberta_and_what_is_saved_from_it_need_no_position_ids(tmp_path):
    original, from_zero = build("pretrain", FAST["roberta"]), np.arange(77)[None]
    tokenizer = json.dumps({"tokenizer_class": "T5Tokenizer"})
    (tmp_path / "tokenizer_config.json").write_text(tokenizer)
    loaded, _ = load_masked_lm(publish(tmp_path, original), SPECIAL)
    assert_same_masked_lm(loaded, original, tmp_path, position_ids=from_zero)

    (tmp_path / "saved/tokenizer_config.json").write_text(tokenizer)
    again, _ = load_masked_lm(str(tmp_path / "saved"), SPECIAL)
    assert_same_masked_lm(again, original, tmp_path, position_ids=from_zero)

    kind, folder = AUTO_CLASSES["ner"], str(tmp_path)
    tagger, _ = load_model(kind, folder, load_config(folder))
    torch.testing.assert_close(tagger.roberta.state_dict(), loaded.roberta.state_dict())


@pytest.mark.parametrize(("asked", "used"), [("auto", 1024), (8192, 8192)])
def test_a_model_with_8192_positions_pretrains_at_1024_unless_told(asked, used):
    model = build("pretrain", MODERNBERT | {"max_position_embeddings": 8192})
    recipe = pretraining_recipe("further", {"init": "model", "phases.0.length": asked}, {})
    assert resolve_lengths(recipe, model) == [used]


@pytest.mark.parametrize("name", ["luke", "deberta v2", "modernbert"])
def test_activation_checkpointing_gives_the_same_gradients_under_dropout(name):
    model, results = build("pretrain", FAST[name]).train(), []
    set_dropout(model, 0.1, 0.1)
    for _ in range(2):
        torch.manual_seed(0)
        loss = our_loss("pretrain", model, batch_of("pretrain", LENGTHS[2]))
        results.append(gradients(model, loss))
        enable_activation_checkpointing(model)
    torch.testing.assert_close(*results, atol=0, rtol=0)
