"""The benchmark of ModernBERT and DeBERTa: its batches, and its check of the gradients."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from conftest import CHECKOUT

from jbert_recipes.modeling.architectures import modernbert

SPECIAL = SimpleNamespace(cls=1, sep=2, mask=3)
TEXTS = [list(range(4, 4 + length)) for length in (3, 9, 14, 30)]
TINY = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 40}


@pytest.fixture
def encoders(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT)
    return import_module("benchmarks.encoders")


def tiny_run(encoders, name, task):
    config = encoders.MODELS[name][0] | TINY | {"num_hidden_layers": 2}
    batches = encoders.batches_of(task, TEXTS, SPECIAL, steps=2, size=4, length=20)
    return encoders.plain.random_model(task, config), batches


@pytest.mark.parametrize("task", ["pretrain", "classify", "ner"])
@pytest.mark.parametrize("name", ["ModernBERT-Ja 130M", "DeBERTa V2 base"])
def test_each_batch_is_padded_to_its_longest_row_and_passes_the_check(encoders, name, task):
    model, (_, *batches) = tiny_run(encoders, name, task)
    assert len(batches) == 2
    for batch in batches:
        assert batch["attention_mask"][:, -1].any()
        assert encoders.check_gradients(task, model, batch) < 1e-5


def test_a_wrong_fast_path_is_not_timed(encoders, monkeypatch):
    model, batches = tiny_run(encoders, "ModernBERT-Ja 130M", "ner")
    monkeypatch.setattr(modernbert, "drop", lambda values, module: values.relu())
    with pytest.raises(ValueError, match="gradients differ"):
        encoders.check_gradients("ner", model, batches[1])
