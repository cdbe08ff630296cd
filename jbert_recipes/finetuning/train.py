"""Fine-tuning on one split, with the learning rate and the epoch chosen on validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from jbert_recipes.corpus.splits.grouped import Split, Splits
from jbert_recipes.finetuning.checkpointing import Backup
from jbert_recipes.modeling.dropout import set_dropout
from jbert_recipes.modeling.loading import context_length, load_config, load_model
from jbert_recipes.modeling.losses import Objective
from jbert_recipes.modeling.pruned_embeddings import PrunedEmbeddings
from jbert_recipes.modeling.task_heads import NETWORKS, Network
from jbert_recipes.progress import say
from jbert_recipes.storage.arrays import Ints, Shuffled
from jbert_recipes.tasks.base import Examples, Prediction, Task
from jbert_recipes.tasks.dataset import LabelledDataset
from jbert_recipes.tasks.scores import Scores
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.training.auto_batch_size import within_gpu_memory
from jbert_recipes.training.best import BestWeights
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.optim.param_groups import make_optimizer
from jbert_recipes.training.optim.schedules import warm_up_and_decay
from jbert_recipes.training.options import TrainerOptions
from jbert_recipes.training.plan import TrainingPlan
from jbert_recipes.training.trainer import train


@dataclass
class Run:
    seed: int
    best: BestWeights = field(default_factory=BestWeights)
    trials: list[dict[str, Any]] = field(default_factory=list)
    curve: list[dict[str, float]] = field(default_factory=list)  # at the rate that was chosen
    answers: list[Prediction] = field(default_factory=list)  # for the test split


class FineTuning:
    def __init__(
        self,
        model: str,
        task: Task,
        data: LabelledDataset,
        hardware: Hardware,
        options: TrainerOptions,
        backup: Backup | None = None,
    ) -> None:
        self._model, self._task, self._keys, self._data = model, task, task.keys, data
        self._hardware, self._reporting, self._backup = hardware, options, backup
        seen = np.flatnonzero(np.bincount(data.text.ids))
        self._used = np.union1d(seen, list(task.special.every))
        self._steps_before = 0
        self._network = self._load(task.keys.seed)
        self._is_fresh = True
        self._settle(self._network.hf_model)

    def run(self, splits: Splits, seed: int, rates: list[float], may_be_kept: bool = True) -> Run:
        """Try each rate, and answer the test split with the best weights.

        If they `may_be_kept` as the result, they are backed up as soon as they are trained.
        """
        backup = self._backup if may_be_kept else None
        keys, data = self._keys, self._data
        rows, validation, test = (np.flatnonzero(splits == split) for split in list(Split)[:3])
        examples = self._task.examples(data.text.take(rows), data.rows(rows))
        keys.epochs = self._task.epochs_for(keys, len(examples.sizes))
        run = Run(seed)
        for rate in rates:
            if not self._is_fresh:
                del self._network
                self._network = self._load(seed)
            self._is_fresh = False
            curve = self._train(run, examples, validation, rate, backup)
            run.best.restore(self._network)
            if run.best.note["learning_rate"] == rate:
                run.curve = curve
                if backup:
                    backup.offer(self._network.hf_model, run.best.score or (), self._steps_before)
        run.answers = self._answers(test)
        return run

    def hf_model(self, run: Run) -> Any:
        """The stock model with that run's weights. Nothing more can be trained after this."""
        run.best.restore(self._network)
        hf_model = self._network.hf_model.cpu()
        if isinstance(embeddings := hf_model.get_input_embeddings(), PrunedEmbeddings):
            embeddings.put_back(hf_model)
        return hf_model

    def _settle(self, hf_model: Any) -> None:
        """The recipe's `auto` keys, in place."""
        keys, config = self._keys, hf_model.config
        keys.length = min(keys.length, context_length(hf_model))
        if keys.optimizer == "auto":
            # A model is best fine-tuned with the kind of optimiser that pretrained it.
            keys.optimizer = "muon" if getattr(config, "pretrained_with", "") == "muon" else "adamw"
        muon = keys.optimizer == "muon"
        if keys.embedding_factor == "auto":
            keys.embedding_factor = 10.0 if muon else 1.0
        if keys.learning_rates == "auto":
            rate = (1e-4 if muon else 5e-5) * (768 / config.hidden_size) ** 2
            keys.learning_rates = [float(f"{min(rate, 1e-3):.1g}")]

    def _load(self, seed: int) -> Network:
        """The encoder's weights, and a new head."""
        keys, outputs = self._keys, self._task.outputs
        torch.manual_seed(seed)
        config = load_config(
            self._model,
            id2label=dict(enumerate(outputs)),
            label2id={name: number for number, name in enumerate(outputs)},
            problem_type="single_label_classification" if keys.task == "classify" else None,
        )
        kind = NETWORKS[keys.task]
        network = kind(load_model(kind.STOCK, self._model, config)[0])
        if network.is_unpadded:
            set_dropout(network, keys.dropout, keys.attention_dropout)
        if type(network.hf_model.get_input_embeddings()) is torch.nn.Embedding:
            PrunedEmbeddings(network.hf_model, self._used)
        return network.to(self._hardware.device)

    def _train(
        self, run: Run, examples: Examples, validation: Ints, rate: float, backup: Backup | None
    ) -> list[dict[str, float]]:
        keys, hardware, network = self._keys, self._hardware, self._network
        order = Shuffled(len(examples.sizes), run.seed)
        per_epoch = math.ceil(len(examples.sizes) / keys.batch_size)
        steps = int(keys.epochs) * per_epoch

        def after_step(step: int) -> dict[str, float] | None:
            epoch, into_epoch = divmod(step, per_epoch)
            try:
                return None if into_epoch else self._validate(run, validation, rate, epoch)
            except Exception:
                if backup:
                    backup.add_unscored(network.hf_model, self._steps_before + step)
                raise

        longest = examples.sizes.argmax()
        # A GPU must have room for the longest examples; a CPU's memory stretches.
        length = examples.sizes.mean() if hardware.device.type == "cpu" else examples.sizes.max()
        stage = TrainingPlan(
            name=f"Fine-tuning at {rate:g}",
            make_batch=lambda positions: examples.make_batch(order[positions]),
            make_longest=lambda positions: examples.make_batch(np.full_like(positions, longest)),
            objectives=[Objective("", "labels")],
            length=math.ceil(length),
            batch_size=keys.batch_size,
            steps=steps,
            rate_at=lambda step: warm_up_and_decay((step + 0.5) / steps, keys.warmup),
            after_step=after_step,
            steps_before=self._steps_before,
        )
        optimizer = make_optimizer(
            network.hf_model,
            keys.optimizer,
            rate,
            keys.weight_decay,
            hardware.dtype,
            float(keys.embedding_factor),
            decays_words=False,  # which would wear away the words that the labelled data lacks
        )
        train(network, optimizer, stage, hardware, run.seed, self._reporting)
        curve = [point | {"step": point["step"] - stage.steps_before} for point in stage.done.curve]
        self._steps_before += steps
        return curve

    def _validate(self, run: Run, rows: Ints, rate: float, epoch: int) -> dict[str, float]:
        gold, answers, name = self._data.rows(rows), self._answers(rows), self._task.SCORE
        scores = Scores.of(self._keys.task, gold, answers).overall()
        if self._keys.task == "classify":
            pairs = zip(gold, answers, strict=True)
            scores["loss"] = fmean(-math.log(max(a["scores"][g["label"]], 1e-6)) for g, a in pairs)
        say(f"Epoch {epoch} at {rate:g}: validation {name} {scores[name]:.4f}")
        run.trials.append(trial := {"learning_rate": rate, "epoch": epoch, **scores})
        run.best.offer(self._network, (scores[name], -scores.get("loss", 0), epoch), trial)
        return {f"eval_{name}": score for name, score in scores.items()}

    def _answers(self, rows: Ints) -> list[Prediction]:
        with within_gpu_memory(self._hardware):
            return self._task.answers(self._data.text.take(rows), self._read)

    def _read(
        self, text: EncodedTexts, windows: Windows
    ) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        for chosen, logits in self._network.read(self._task.special, self._hardware, text, windows):
            if not np.isfinite(logits).all():
                raise self._hardware.not_finite("the model's outputs are")
            yield chosen, logits
