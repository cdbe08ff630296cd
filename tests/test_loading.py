"""Loading a model fetches only its files, runs nobody's code, and checks its weights."""

import json
import os
import shutil
import threading

import pytest
import torch
from hub_stand_in import Repo
from safetensors.torch import load_file, save_file
from transformers import AutoModelForMaskedLM
from transformers.integrations import hub_kernels

from jbert_recipes import JbertError
from jbert_recipes.modeling.loading import load_config, load_model
from jbert_recipes.studies.runs import untrained_model


def load(model):
    return load_model(AutoModelForMaskedLM, str(model), load_config(str(model)))[0]


def changed(model, folder, **keys):
    shutil.copytree(model, folder)
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | keys))
    return folder


def as_bin(model, folder, **more):
    weights = changed(model, folder) / "model.safetensors"
    torch.save(load_file(weights) | more, folder / "pytorch_model.bin")
    weights.unlink()
    return folder


@pytest.mark.parametrize("attention", ["flash_attention_2", "kernels-community/flash-attn2"])
def test_the_attention_that_a_config_names_is_not_fetched(attention, others, tmp_path, monkeypatch):
    asked = []

    def fetch(repo, **_):
        asked.append(repo)
        raise FileNotFoundError(repo)

    monkeypatch.setattr(hub_kernels, "get_kernel_hub", fetch)
    model = changed(others("modernbert"), tmp_path / "model", attn_implementation=attention)
    loaded = load(model)
    untrained_model(str(model), tmp_path / "untrained")
    assert (asked, loaded.use_kernels, loaded.config._attn_implementation) == ([], False, "sdpa")
    assert "USE_HUB_KERNELS" not in os.environ
    with pytest.raises((ImportError, ValueError, FileNotFoundError)):
        AutoModelForMaskedLM.from_pretrained(model)
    assert asked


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model_type": "yoso"}, "runs code from the Hub"),
        ({"quantization_config": {"quant_method": "eetq"}}, "is quantized"),
        ({"model_type": "new", "auto_map": {"AutoConfig": "code.Config"}}, "custom code"),
    ],
)
def test_a_model_that_needs_other_code_is_refused(keys, message, others, tmp_path):
    model = changed(others("bert"), tmp_path / "model", **keys)
    (model / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(JbertError, match=message):
        load(model)
    assert not (tmp_path / "ran").exists()


def test_a_bin_file_is_not_unpickled_freely(others, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(JbertError, match="holds Python objects"):
        load(as_bin(others("bert"), tmp_path / "model", saved_in=tmp_path))


def test_a_bin_checkpoint_from_the_hub_starts_no_conversion(others, hub, tmp_path, monkeypatch):
    # The real thread would contact a service, so a stand-in takes its place.
    started = threading.Event()
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *_, **__: started.set()
    )
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    files = {
        file.name: file.read_bytes() for file in as_bin(others("bert"), tmp_path / "m").iterdir()
    }
    hub.repos["model", "me/old"] = Repo(False, [files])
    ours = load("me/old")
    assert not started.wait(0.1)
    theirs = AutoModelForMaskedLM.from_pretrained("me/old", use_kernels=False)
    assert started.wait(30)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_weights_that_are_not_finite_are_refused(value, others, tmp_path):
    model, name = changed(others("bert"), tmp_path / "m"), "bert.embeddings.word_embeddings.weight"
    weights = {key: each.clone() for key, each in load_file(model / "model.safetensors").items()}
    weights[name][-1, 3] = value
    save_file(weights, model / "model.safetensors")
    with pytest.raises(JbertError, match=f"not finite .* in {name}"):
        load(model)
