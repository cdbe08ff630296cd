"""The phases of pretraining: one Trainer each, over one model and one optimiser.

`PretrainingState` records all that has been done, and each piece of work first looks there to see
whether it is still to do. So a run can be stopped at any check, and a resumed run takes the same
path.
"""

import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jbert_recipes.config.base import Checkpointing
from jbert_recipes.config.pretraining import ResolvedPhase, ResolvedPretrainRecipe
from jbert_recipes.errors import Interrupted, JbertError
from jbert_recipes.modeling.dropout import set_dropout
from jbert_recipes.modeling.loading import first_not_finite, save_model
from jbert_recipes.modeling.masked_lm import MLM, NSP, TOPIC, UnpaddedMaskedLM, wrap_masked_lm
from jbert_recipes.modeling.sampled_softmax import SampledSoftmax
from jbert_recipes.pretraining.checkpointing import (
    PretrainingState,
    restore_optimizer,
    write_checkpoint,
)
from jbert_recipes.pretraining.data.collator import Instances
from jbert_recipes.pretraining.data.prepare import PretrainingData
from jbert_recipes.pretraining.data.topics import find_topics
from jbert_recipes.pretraining.evaluation.mlm import Scorer
from jbert_recipes.pretraining.schedule import (
    learning_rate_factor,
    peak_learning_rate,
    run_progress,
)
from jbert_recipes.pretraining.time_budget import Pacer, phase_progress, with_steps
from jbert_recipes.progress import say, warn
from jbert_recipes.runs.output_dir import OutputDir
from jbert_recipes.training.best import BestWeights
from jbert_recipes.training.checkpoint_saver import CheckpointSaver
from jbert_recipes.training.compiling import is_worth_compiling
from jbert_recipes.training.hardware import Hardware
from jbert_recipes.training.optim.lamb import Lamb
from jbert_recipes.training.optim.param_groups import make_optimizer
from jbert_recipes.training.options import TrainerOptions
from jbert_recipes.training.plan import Progress, TrainingPlan
from jbert_recipes.training.signals import SignalHandler, StopRequested
from jbert_recipes.training.trainer import train

_VALIDATIONS, _VALIDATION_TOKENS = 20, 24_000


class Pretraining:
    """Trains a model in place, phase by phase, and scores it.

    Args:
        hf_model: The transformers model to train.
        recipe: The resolved recipe. When the clock or a callback changes a phase's steps, the
            attribute `recipe` is replaced with a recipe that has the change.
        state: What the run has done so far, which is kept up to date.
        data: The tokenized corpora.
        hardware: What the run trains on.
        folder: The run's folder, where its checkpoints and snapshots go.
        options: The user's settings and callbacks for Trainer.
    """

    def __init__(
        self,
        hf_model: Any,
        recipe: ResolvedPretrainRecipe,
        state: PretrainingState,
        data: PretrainingData,
        hardware: Hardware,
        folder: OutputDir,
        options: TrainerOptions,
    ) -> None:
        self.recipe, self._state, self._data = recipe, state, data
        self._hardware, self._options = hardware, options
        self._model = wrap_masked_lm(hf_model).to(hardware.device)
        set_dropout(hf_model, recipe.model.dropout, recipe.model.attention_dropout)
        self._optimizer = make_optimizer(
            hf_model,
            recipe.optimizer.name,
            peak_learning_rate(recipe, 0),
            recipe.optimizer.weight_decay,
            hardware.dtype,
            recipe.optimizer.embedding_factor,
            recipe.optimizer.beta2,
        )
        can_validate = len(data.streams.validation.token_ids) > 0
        self._best = BestWeights() if recipe.keep_best and can_validate else None
        self._signals = SignalHandler(hardware)
        self._backup: str | None = None  # where the checkpoint of the last step is
        self._saver = CheckpointSaver(folder.checkpoints, recipe.checkpoint, self._write, hardware)
        write = partial(save_model, hf_model=hf_model, vocabulary=data.vocabulary)
        self._snapshots = CheckpointSaver(
            folder.snapshots, Checkpointing(keep="all"), write, hardware
        )
        self._scorer = Scorer(
            self._model,
            data.vocabulary.special,
            hardware,
            recipe.negatives if recipe.nsp else None,
            recipe.instances,
            self._signals.check,
        )

    @property
    def phases_with_steps(self) -> list[int]:
        """The numbers of the phases that have any steps, counted from 0."""
        return [number for number, phase in enumerate(self.recipe.phases) if phase.steps]

    def resume(self, checkpoint: Path) -> None:
        """Load the optimiser's state and the best weights so far from `checkpoint`."""
        self._best = restore_optimizer(checkpoint, self._optimizer)

    def run(self) -> dict[str, Any]:
        """Train what is left to train, and return the scores."""
        with self._signals.listening():
            try:
                for index, number in enumerate(self.phases_with_steps):
                    if self.recipe.phases[number].steps:  # unless a callback has ended the run
                        self._run_phase(index, number)
                return self._final_scores()
            except StopRequested as stop:
                if not (steps := self._state.steps):
                    raise Interrupted("stopped before the first step", stop.signal) from None
                say(f"Stopping at step {steps:,}, and saving.")
                where = self._saver.save(steps)
                message = f"saved {where}; the same command resumes from it"
                raise Interrupted(message, stop.signal) from None
            except Exception:
                if self._backup:
                    say(
                        f"The trained weights are safe in {self._backup}; the same command resumes."
                    )
                raise

    def _run_phase(self, index: int, number: int) -> None:
        """Train and score phase `number`, whose `index` counts only the phases that have steps."""
        recipe, state, phase = self.recipe, self._state, self.recipe.phases[number]
        if len(state.phases) == index:
            record: dict[str, Any] = {"length": phase.length}
            if index or recipe.init:
                record["test_at_start"] = self._test(phase.length)
            state.phases.append(record)
            state.done.append(Progress(scaler=state.done[-1].scaler if index else None))
        if "test" in (record := state.phases[index]):
            return
        restarts = recipe.optimizer.schedule == "square_root"
        if restarts and isinstance(self._optimizer, Lamb) and not state.done[index].steps:
            self._optimizer.restart()
        self._train(number, record, state.done[index])
        steps = self.recipe.phases[number].steps  # which the clock or a callback may have changed
        record |= {"steps": steps, "test": self._test(phase.length)}

    def _train(self, number: int, record: dict[str, Any], done: Progress) -> None:
        recipe, state, streams = self.recipe, self._state, self._data.streams
        phase = recipe.phases[number]
        instances = Instances.for_training(
            recipe,
            phase.length,
            phase.max_masks,
            streams.train_without_validation if self._best else streams.train,
            self._data.vocabulary.special,
            recipe.seed + (number + 1) * 2**33,
        )
        objectives = [MLM, replace(NSP, weight=recipe.nsp_weight)]
        if recipe.topic_weight:
            size, hidden = instances.special.size, self._model.hf_model.config.hidden_size
            instances.topics = find_topics(streams.train, size, hidden, streams.sha256)
            objectives.append(replace(TOPIC, weight=recipe.topic_weight))
        candidates = None
        if isinstance(phase.candidates, int):
            frequencies = instances.stream.frequencies(instances.special.size)
            device = self._hardware.device
            candidates = SampledSoftmax(frequencies, phase.candidates, instances.seed, device)
        self._model.candidates = candidates
        pacer = None
        if state.budget:
            end = sum(earlier.share for earlier in recipe.phases[: number + 1])
            pacer = Pacer(state.budget * end, state.budget)
        began = time.perf_counter() - state.seconds

        def after_step(step: int) -> dict[str, float]:
            state.seconds = time.perf_counter() - began
            if pacer:
                plan.steps = self._keep_on_time(pacer, number, step)
            self._snapshot(run_progress(self.recipe, number, step))
            if step >= plan.steps and number == self.phases_with_steps[-1]:
                plan.catch_up()
                self._back_up()
            scores = self._score_if_due(number, record, step)
            if self._saver.is_due(state.steps):
                plan.catch_up()
                self._saver.save(state.steps)
            self._signals.check()
            return scores

        plan = TrainingPlan(
            name=f"Phase {number + 1} ({phase.length} tokens)",
            make_batch=instances.batch,
            objectives=objectives,
            length=instances.longest,
            batch_size=phase.batch_size,
            steps=phase.steps,
            learning_rate_factor=lambda step: learning_rate_factor(self.recipe, number, step),
            after_step=after_step,
            before_step=candidates.draw if candidates else lambda step: None,
            within_step=self._signals.check,
            fraction_of_run=phase.share,
            steps_before=state.steps - done.steps,
            compiles=self._compiles(phase.steps - done.steps, phase),
            metric="eval_mlm_loss" if self._best else None,
            steps_per_epoch=instances.per_epoch / phase.batch_size,
            progress=done,
        )
        if done.steps:  # the run may have been stopped while it was scoring
            self._score_if_due(number, record, done.steps)
        if train(self._model, self._optimizer, plan, self._hardware, recipe.seed, self._options):
            self._end_early(number, record, done.steps)

    def _end_early(self, number: int, record: dict[str, Any], step: int) -> None:
        """Make this step of phase `number` the run's last, because a callback asked to stop.

        The recipe records that, so neither resuming nor repeating the run trains any further.
        The exception is a checkpoint that was already saved at this step, which is not replaced.
        """
        phases = self.recipe.phases
        was_last_step = step == phases[number].steps  # which has been validated already
        last = phases[number] if was_last_step else with_steps(phases[number], step, step)
        later = [phase.replace(steps=0, pace=[]) for phase in phases[number + 1 :]]
        self.recipe = self.recipe.replace(phases=[*phases[:number], last, *later])
        say(f"A callback stopped the training at step {self._state.steps:,}.")
        if not self._backup:
            self._back_up()
        if not was_last_step:
            self._score_if_due(number, record, step)

    def _keep_on_time(self, pacer: Pacer, number: int, step: int) -> int:
        """Let `pacer` change the steps of phase `number` in the recipe, and return them."""
        if pacer.is_due(self.recipe.phases[number], step):
            phases, now = [*self.recipe.phases], self._hardware.broadcast(self._state.seconds)
            phases[number] = pacer.replan(phases[number], step, now)
            self.recipe = self.recipe.replace(phases=phases)
        return self.recipe.phases[number].steps

    def _back_up(self) -> None:
        """Save the last step before it is scored, so that a failure there loses no training."""
        self._check_weights()
        if self.recipe.checkpoint.keep != "all":
            self._optimizer.state.clear()  # most of a checkpoint's size, and no longer needed
        try:
            self._backup = self._saver.save(self._state.steps)
        except JbertError as error:  # there may still be room for the model folder
            warn(f"Going on without a backup: {error}")

    def _compiles(self, steps: int, phase: ResolvedPhase) -> bool:
        if (asked := self.recipe.compile) != "auto":
            return asked
        tokens = phase.batch_size * phase.length
        is_unpadded = isinstance(self._model, UnpaddedMaskedLM)
        return is_unpadded and is_worth_compiling(self._model, steps, tokens, self._hardware)

    def _snapshot(self, progress: float) -> None:
        """Save a snapshot if one is due at this fraction of the run."""
        state, wanted = self._state, self.recipe.snapshots
        if progress < 1 - 1e-6 and int(progress * (wanted + 1) + 1e-9) > len(state.snapshots):
            self._snapshots.save(state.steps)
            state.snapshots.append({"step": state.steps, "seconds": round(state.seconds, 1)})

    def _score_if_due(self, number: int, record: dict[str, Any], step: int) -> dict[str, float]:
        """Take whichever held-out scores are due, and return them for the trackers."""
        recipe, state, phase = self.recipe, self._state, self.recipe.phases[number]
        reported: dict[str, float] = {}
        at_end = step >= phase.steps
        due = math.floor(run_progress(recipe, number, step) * _VALIDATIONS)
        if self._best and (due > state.validations or at_end):
            # Always at the final length, so that every score is of the same instances. A small
            # validation split is scored several times, with different masks.
            length, validation = recipe.phases[-1].length, self._data.streams.validation
            scores = self._scorer.score(validation, length, _VALIDATION_TOKENS, epochs=4)
            note = {"step": state.steps, "validation": scores}
            self._best.offer(self._model, (-scores["mlm_loss"],), note)
            state.validations = due
            reported |= {f"eval_{name}": score for name, score in scores.items()}

        along = record.get("test_along", [])
        parts, last = phase.tests_along + 1, along[-1]["step"] if along else 0
        crossed = int(phase_progress(phase, step) * parts) > int(
            phase_progress(phase, last) * parts
        )
        if crossed and not at_end:
            scores = self._test(phase.length)
            record["test_along"] = [*along, {"step": step, **scores}]
            reported |= {f"test_{name}": score for name, score in scores.items()}
        return reported

    def _final_scores(self) -> dict[str, Any]:
        recipe, state, streams = self.recipe, self._state, self._data.streams
        length, kept = state.phases[-1]["length"], self._best.note if self._best else None
        scores = {"test": state.phases[-1]["test"], "phases": state.phases, "kept": kept}
        if self._best and kept and kept["step"] < state.steps:
            say(f"Keeping step {kept['step']:,}, where validation loss was lowest.")
            self._best.restore(self._model)
            scores["test"] = self._test(length)
        if (count := len(streams.test.corpus_tokens)) > 1:
            scores["test_by_corpus"] = [
                self._scorer.score(streams.test.of_corpus(n), length, recipe.test_tokens)
                for n in range(count)
            ]
        if state.snapshots:
            scores["snapshots"] = state.snapshots
        if recipe.score_train:
            scores["train"] = self._scorer.score(streams.train, length, recipe.test_tokens)
        return scores

    def _test(self, length: int) -> dict[str, float]:
        return self._scorer.score(self._data.streams.test, length, self.recipe.test_tokens)

    def _check_weights(self) -> None:
        """Refuse weights that are not finite. The loss would show them only at the next step."""
        if first_not_finite(self._model):
            raise JbertError(
                f"the weights are not finite at step {self._state.steps}; lower the learning rate"
            )

    def _write(self, folder: Path) -> None:
        self._check_weights()
        write_checkpoint(
            folder,
            self._model.hf_model,
            self._data.vocabulary,
            self.recipe,
            self._state,
            self._optimizer,
            self._best,
        )
