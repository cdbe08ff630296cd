"""Fine-tuning a classifier, with the learning rate and the epoch chosen on validation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, BertForSequenceClassification

from jbert_recipes.corpus.splits import Split
from jbert_recipes.progress import say
from jbert_recipes.tasks.labelled import Labelled
from jbert_recipes.tasks.recipe import ClassifyRecipe
from jbert_recipes.tasks.scores import class_scores
from jbert_recipes.tokens.vocabulary import SpecialIds
from jbert_recipes.training.best import Best
from jbert_recipes.training.encoder import encode, set_dropout
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.objectives import Objective, infer, tally
from jbert_recipes.training.optimizers import make_optimizer
from jbert_recipes.training.order import Ints, Shuffled
from jbert_recipes.training.reporting import Reporting
from jbert_recipes.training.stage import Stage, warm_up_and_decay
from jbert_recipes.training.stock import context_length, load_config, load_stock
from jbert_recipes.training.trainer import train

# Small data gets more epochs, since a few dozen steps are too few for the new head to settle.
_EPOCHS, _MOST_EPOCHS, _LEAST_STEPS = 3, 20, 200


class Classifier(nn.Module):
    """Gives the logits, or with labels the tally. A BERT runs its last layer at [CLS] alone."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None
    ) -> Tensor:
        stock = self.stock
        if is_bert(stock):
            zeros = torch.zeros_like(input_ids)
            states = encode(stock.bert, input_ids, attention_mask, zeros, zeros[:, :1])
            logits: Tensor = stock.classifier(stock.dropout(stock.bert.pooler(states)))
        else:
            logits = stock(input_ids=input_ids, attention_mask=attention_mask).logits
        return logits if labels is None else tally(logits, labels)[None]


def is_bert(stock: Any) -> bool:
    return isinstance(stock, BertForSequenceClassification)


def load_classifier(model: str, classes: list[str], seed: int) -> Any:
    """The stock model, with the encoder's weights and a new head."""
    torch.manual_seed(seed)
    config = load_config(
        model,
        id2label=dict(enumerate(classes)),
        label2id={name: number for number, name in enumerate(classes)},
        problem_type="single_label_classification",
    )
    return load_stock(AutoModelForSequenceClassification, model, config)[0]


@dataclass(frozen=True)
class Outcome:
    stock: Any
    chosen: dict[str, Any]
    trials: list[dict[str, Any]]
    test_predictions: Ints


class FineTuning:
    def __init__(
        self,
        model: str,
        recipe: ClassifyRecipe,
        data: Labelled,
        special: SpecialIds,
        hardware: Hardware,
        reporting: Reporting,
    ) -> None:
        self._model, self._recipe, self._data = model, recipe, data
        self._special, self._hardware, self._reporting = special, hardware, reporting
        self._best = Best()
        self._trials: list[dict[str, Any]] = []
        self._steps_per_epoch = math.ceil(len(data.rows(Split.TRAIN)) / recipe.batch_size)

    def run(self) -> Outcome:
        """Settle the recipe's `auto` keys in place, try each rate, and score the best on test."""
        recipe = self._recipe
        model = self._load()
        config = model.stock.config
        recipe.length = min(recipe.length, context_length(model.stock))
        if recipe.epochs == "auto":
            wanted = math.ceil(_LEAST_STEPS / self._steps_per_epoch)
            recipe.epochs = min(_MOST_EPOCHS, max(_EPOCHS, wanted))
        if recipe.optimizer == "auto":
            # A model is best fine-tuned with the kind of optimiser that pretrained it.
            recipe.optimizer = (
                "muon" if getattr(config, "pretrained_with", "") == "muon" else "adamw"
            )
        muon = recipe.optimizer == "muon"
        if recipe.embedding_factor == "auto":
            recipe.embedding_factor = 10.0 if muon else 1.0
        if recipe.learning_rates == "auto":
            rate = (1e-4 if muon else 5e-5) * (768 / config.hidden_size) ** 2
            recipe.learning_rates = [float(f"{min(rate, 1e-3):.1g}")]

        for number, rate in enumerate(recipe.learning_rates):
            model = self._load() if number else model
            self._train(model, rate)
        self._best.restore(model)
        predictions = self._logits(model, self._data.rows(Split.TEST)).argmax(1).numpy()
        return Outcome(model.stock, self._best.note, self._trials, predictions)

    def _load(self) -> Classifier:
        stock = load_classifier(self._model, self._data.classes, self._recipe.seed)
        if is_bert(stock):
            set_dropout(stock, self._recipe.dropout, self._recipe.attention_dropout)
        return Classifier(stock).to(self._hardware.device)

    def _train(self, model: Classifier, rate: float) -> None:
        recipe, data = self._recipe, self._data
        rows = data.rows(Split.TRAIN)
        order = Shuffled(len(rows), recipe.seed)
        steps = int(recipe.epochs) * self._steps_per_epoch
        length = min(recipe.length, int(data.lengths.max()) + 2)

        def after_step(step: int) -> dict[str, float] | None:
            epoch, into_epoch = divmod(step, self._steps_per_epoch)
            return None if into_epoch else self._validate(model, rate, epoch)

        stage = Stage(
            name=f"Fine-tuning at {rate:g}",
            make_batch=lambda at: data.batch(rows[order[at]], self._special, recipe.length),
            objectives=[Objective("", "labels")],
            length=length,
            batch_size=recipe.batch_size,
            steps=steps,
            rate_at=lambda step: warm_up_and_decay((step + 0.5) / steps, recipe.warmup),
            after_step=after_step,
            steps_before=len(self._trials) * self._steps_per_epoch,
        )
        optimizer = make_optimizer(
            model.stock,
            recipe.optimizer,
            rate,
            recipe.weight_decay,
            self._hardware.dtype,
            float(recipe.embedding_factor),
        )
        train(model, optimizer, stage, self._hardware, recipe.seed, self._reporting)

    def _validate(self, model: Classifier, rate: float, epoch: int) -> dict[str, float]:
        rows = self._data.rows(Split.VALIDATION)
        logits, gold = self._logits(model, rows), self._data.labels[rows]
        loss = F.cross_entropy(logits, torch.from_numpy(gold)).item()
        scores = class_scores(gold, logits.argmax(1).numpy()) | {"loss": loss}
        say(f"Epoch {epoch} at {rate:g}: validation accuracy {scores['accuracy']:.4f}")
        trial = {"learning_rate": rate, "epoch": epoch, **scores}
        self._trials.append(trial)
        self._best.offer(model, (scores["accuracy"], -loss), trial)
        return {f"eval_{name}": score for name, score in scores.items()}

    def _logits(self, model: Classifier, rows: Ints) -> Tensor:
        def unlabelled(part: Ints) -> dict[str, Ints]:
            batch = self._data.batch(part, self._special, self._recipe.length)
            del batch["labels"]
            return batch

        # Documents of like length share a batch, which saves attention's padding.
        order = self._data.lengths[rows].argsort(kind="stable")
        outputs = infer(model, unlabelled, rows[order], self._recipe.length, self._hardware)
        return torch.cat(outputs).float().cpu()[np.argsort(order)]
