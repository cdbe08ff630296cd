import csv
import json
import os
import random
import re
import subprocess
import sys

import pytest
import torch
import yaml
from conftest import CHECKOUT
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from transformers import AutoModelForPreTraining, AutoTokenizer, pipeline

from jbert_recipes import JbertError, pretrain


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_stock_classes_load_the_folder_whole(pretrained):
    _, loading = AutoModelForPreTraining.from_pretrained(pretrained, output_loading_info=True)
    assert not any(loading.values())
    pair = AutoTokenizer.from_pretrained(pretrained)("先手", "後手")
    assert pair.token_type_ids == [0, 0, 0, 1, 1]


def test_fill_mask_has_learnt_the_sample(pretrained):
    fill = pipeline("fill-mask", model=str(pretrained))
    assert fill("端歩を突き合って、互いに[MASK]を整えた。")[0]["token_str"] == "陣形"


def test_the_card_and_the_curves_come_from_the_run(pretrained, monkeypatch, capsys):
    metrics = json.loads((pretrained / "metrics.json").read_text("utf-8"))
    card = ModelCard.load(pretrained / "README.md")
    assert card.data.pipeline_tag == "fill-mask"
    assert f"| {metrics['test']['mlm_accuracy']:.4f} |" in card.text
    assert "Scores (synthetic text)" in card.text
    monkeypatch.chdir(pretrained)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], {})
    assert "token_str" in capsys.readouterr().out

    curve = list(csv.DictReader((pretrained / "curves.csv").read_text().splitlines()))
    assert int(curve[-1]["step"]) == metrics["training"]["steps"]
    assert float(curve[-1]["loss"]) < float(curve[0]["loss"]) / 2
    assert (pretrained / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_phase_two_starts_about_where_phase_one_ended(pretrained):
    first, second = json.loads((pretrained / "metrics.json").read_text("utf-8"))["phases"]
    assert second["test_at_start"]["mlm_accuracy"] > first["test"]["mlm_accuracy"] - 0.05


def test_no_path_id_or_one_groups_word_leaves_local(sample, jsonl, tmp_path):
    rows = [{"id": f"Qzsecret{n}", "text": row["text"]} for n, row in enumerate(sample)]
    rows[0]["text"] += "Qzsecretの記録。" * 50
    pretrain(corpus=jsonl(rows, "Qzsecret.jsonl"), out=(out := tmp_path / "out"), steps=2)
    for file in out.iterdir():
        if file.is_file():
            assert b"Qzsecret" not in file.read_bytes()
            assert tmp_path.name.encode() not in file.read_bytes()
    splits = json.loads((out / "local" / "splits.json").read_text("utf-8"))
    assert sorted(name for names in splits.values() for name in names) == sorted(
        r["id"] for r in rows
    )


def test_a_timed_runs_recipe_repeats_it_exactly(tmp_path):
    settings = {"keep_best": False}
    pretrain(corpus="sample", out=tmp_path / "timed", minutes=0.05, settings=settings)
    written = (tmp_path / "timed/recipe.yaml").read_text()
    assert "auto" not in re.sub(r"micro_batch.*|compile.*", "", written)
    pretrain(tmp_path / "timed/recipe.yaml", corpus="sample", out=tmp_path / "again")
    torch.testing.assert_close(
        weights(tmp_path / "again"), weights(tmp_path / "timed"), atol=0, rtol=0
    )


def test_a_small_corpus_keeps_the_weights_from_before_it_was_learnt_by_heart(jsonl, tmp_path):
    rng = random.Random(0)
    words = ["猫", "犬", "山", "川", "空", "海", "花", "星", "雨", "風", "本", "道"]
    # Random words: there is nothing to learn but the training text itself.
    corpus = jsonl({"text": " ".join(rng.choices(words, k=12)) + "。"} for _ in range(20))
    guarded = pretrain(corpus=corpus, out=tmp_path / "guarded", steps=150)
    off = {"keep_best": False, "model.dropout": 0}
    unguarded = pretrain(corpus=corpus, out=tmp_path / "unguarded", steps=150, settings=off)
    assert guarded["kept"]["step"] < 150
    assert guarded["test"]["mlm_loss"] < unguarded["test"]["mlm_loss"] - 0.2


def test_a_given_vocabulary_is_used_unless_it_cannot_read_the_text(pretrained, jsonl, tmp_path):
    pretrain("plain", corpus="sample", vocab=pretrained, out=tmp_path / "a", steps=2)
    assert (tmp_path / "a/vocab.txt").read_bytes() == (pretrained / "vocab.txt").read_bytes()
    korean = jsonl({"text": f"한국어 문장 {n}。"} for n in range(20))
    with pytest.raises(JbertError, match=r"% of the tokens are \[UNK\]"):
        pretrain(corpus=korean, vocab=pretrained, out=tmp_path / "b", steps=2)


def launch(*arguments, cwd, fails=False):
    command = [sys.executable, "-m", "accelerate.commands.launch", *map(str, arguments)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    return done


@pytest.mark.slow
def test_the_script_with_no_arguments_trains_on_the_sample_and_says_so(tmp_path):
    done = launch(CHECKOUT / "recipes/pretrain.py", cwd=tmp_path)
    assert "built-in synthetic sample" in done.stderr
    assert "Held-out scores (synthetic text)" in done.stdout
    assert (
        yaml.safe_load((tmp_path / "runs/sample/recipe.yaml").read_text())["corpus"]["script"]
        == "sample"
    )
