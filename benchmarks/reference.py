"""The reference: its rows of 128 ids, its held-out loss, and retraining it."""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForMaskedLM, BertForPreTraining

from benchmarks.stock.masked import BATCH, LENGTH
from benchmarks.stock.text import SENTENCE_END, texts
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.logs import quiet_transformers
from jbert_recipes.modeling.masked_lm import OBJECTIVES, UnpaddedMaskedLM
from jbert_recipes.pretraining.init.from_scratch import bert_config
from jbert_recipes.storage.arrays import IGNORE, Ints, ShuffledEpochs
from jbert_recipes.storage.cache import cached
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.hardware import start_hardware
from jbert_recipes.training.optim.param_groups import make_optimizer
from jbert_recipes.training.plan import TrainingPlan
from jbert_recipes.training.trainer import train

STEPS = 5000
TOKENS = STEPS * BATCH * LENGTH
_TEST_EVERY, _TEST_ROWS, _MASKS = 20, 1024, 19


@dataclass(frozen=True)
class Reference:
    """Every 20th document is test. `corpus` holds the others, for our command to train on."""

    corpus: Path
    train_rows: Path
    test_rows: Path
    special: SpecialIds


def prepare(source: Path, model: str) -> Reference:
    """Make rows by plain transformers' crude rules, so that our text handling gains nothing."""
    vocabulary = load_vocabulary(model)
    special, inner = vocabulary.special, LENGTH - 2

    def encode(sentence: str) -> list[int]:
        handling = vocabulary.handling
        units = handling.segment([sentence])[0].split() if handling else [sentence]
        return [number for ids in vocabulary.encode(units) for number in ids]

    def save(path: Path, rows: Any) -> None:
        edges = ((0, 0), (special.cls, special.sep))
        np.save(path, np.pad(rows, ((0, 0), (1, 1)), constant_values=edges))

    def build(folder: Path) -> None:
        training: list[Any] = []
        test = []
        with (folder / "corpus.jsonl").open("w", encoding="utf-8") as corpus:
            for number, text in enumerate(texts(source)):
                flat = unicodedata.normalize("NFKC", re.sub(r"(?m)^\s*- \d+ -\s*$", "", text))
                sentences = SENTENCE_END.split(re.sub(r"[\s\x00-\x1f]+", "", flat))
                if number % _TEST_EVERY:
                    print(json.dumps({"text": text}, ensure_ascii=False), file=corpus)
                    training += [np.array(encode(sentence), np.int32) for sentence in sentences]
                    continue
                row: list[int] = []
                for sentence in sentences:  # a test row starts where a sentence does
                    row += encode(sentence)
                    if len(row) >= inner:
                        test.append(row[:inner])
                        row = []
        ids = np.concatenate(training)
        save(folder / "train.npy", ids[: len(ids) // inner * inner].reshape(-1, inner))
        save(
            folder / "test.npy",
            np.array(test)[np.linspace(0, len(test) - 1, _TEST_ROWS, dtype=int)],
        )

    folder = cached(
        "reference",
        (find_source(source).sha256, vocabulary.sha256, Path(__file__).read_bytes()),
        build,
    )
    return Reference(folder / "corpus.jsonl", folder / "train.npy", folder / "test.npy", special)


def _mask(rows: Ints, special: SpecialIds, seed: int) -> tuple[Tensor, Tensor]:
    """15% of each row, 80/10/10: the masked rows and their labels."""
    ids, generator = torch.from_numpy(rows).long(), torch.Generator().manual_seed(seed)
    at = torch.rand(len(ids), LENGTH - 2, generator=generator).topk(_MASKS).indices + 1
    original, draw = ids.gather(1, at), torch.rand(at.shape, generator=generator)
    other = torch.randint(5, special.size, at.shape, generator=generator)
    shown = torch.where(draw < 0.8, special.mask, torch.where(draw < 0.9, other, original))
    return ids.scatter(1, at, shown), torch.full_like(ids, IGNORE).scatter(1, at, original)


@torch.no_grad()
def held_out_loss(folder: Path, reference: Reference) -> float:
    """The loss of a saved model as plain transformers loads it, in fp32."""
    with quiet_transformers():
        model = AutoModelForMaskedLM.from_pretrained(folder).eval()
    ids, labels = _mask(np.load(reference.test_rows), reference.special, seed=1)
    losses = []
    for batch, targets in zip(ids.split(16), labels.split(16), strict=True):
        scored = targets != IGNORE
        logits = model.cls(model.bert(batch).last_hidden_state[scored])
        losses.append(torch.nn.functional.cross_entropy(logits, targets[scored]))
    return float(torch.stack(losses).mean())


def retrain(reference: Reference, learning_rate: float, folder: Path) -> float:
    """Train the reference at this `learning_rate`, and return its held-out loss.

    It runs on the unpadded model, which is several times faster and has the same gradients.
    """
    hardware = start_hardware(PretrainRecipe())
    torch.manual_seed(0)
    hf_model = BertForPreTraining(bert_config("mini", reference.special))
    model = UnpaddedMaskedLM(hf_model).to(hardware.device)
    rows = np.load(reference.train_rows)
    order = ShuffledEpochs(len(rows), 0)

    def make_batch(positions: Ints) -> dict[str, Ints]:
        ids, labels = _mask(rows[order[positions]], reference.special, seed=2 + int(positions[0]))
        return {
            "input_ids": ids.numpy(),
            "attention_mask": np.ones(ids.shape, np.int64),
            "token_type_ids": np.zeros(ids.shape, np.int64),
            "labels": labels.numpy(),
            "next_sentence_label": np.full(len(ids), IGNORE),
        }

    def schedule(step: int) -> float:
        return min((step + 1) / (0.1 * STEPS), (1 - step / STEPS) / 0.9)

    plan = TrainingPlan(
        f"Reference at {learning_rate:g}", make_batch, OBJECTIVES, LENGTH, BATCH, STEPS, schedule
    )
    train(
        model,
        make_optimizer(hf_model, "adamw", learning_rate, 0.01, hardware.dtype),
        plan,
        hardware,
        0,
    )
    hf_model.save_pretrained(folder)
    return held_out_loss(folder, reference)
