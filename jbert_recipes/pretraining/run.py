"""A whole pretraining run: from a recipe and corpora to a model folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jbert_recipes.config.base import CorpusRecord, name_model
from jbert_recipes.config.loading import load_recipe, without_none
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.corpus.splits.seen import to_hashes
from jbert_recipes.errors import JbertError
from jbert_recipes.logs import quiet_transformers
from jbert_recipes.pretraining.data.prepare import PretrainingData, prepare_corpus
from jbert_recipes.progress import is_first_process
from jbert_recipes.publishing.entries import MAY_HOLD_NAMES, may_be_filed_by_person, may_hold_names
from jbert_recipes.publishing.provenance import trace_provenance
from jbert_recipes.publishing.release import check_push, release
from jbert_recipes.publishing.save_model import write_model_folder
from jbert_recipes.runs.model_folder import TRAINING_TEXTS
from jbert_recipes.runs.output_dir import OutputDir
from jbert_recipes.runs.reproduce import as_repeated, compare_model, folder_of, recorded_sources
from jbert_recipes.runs.seen_text import write_pretraining_text
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.vocabulary import Vocabulary

Place = str | os.PathLike[str]


def pretrain_model(
    recipe: Place | None,
    *,
    overrides: dict[str, Any],
    budget: dict[str, Any],
    corpora: Sequence[Place],
    exclude: Sequence[Place],
    out: Place,
    vocab: Place | None,
    options: ReadOptions,
    workers: int | None,
    callbacks: Sequence[Any] = (),
) -> dict[str, Any]:
    """Pretrain, write the model folder to `out`, and return its metrics."""
    keys, init = pretraining_recipe(recipe, overrides, budget), overrides.get("init")
    excluded = [find_source(each, True) for each in exclude]
    if keys.exclude and not excluded:
        raise JbertError(
            "this recipe left labelled text out: give it with --exclude, or --set exclude=[]"
        )
    keys.exclude = [CorpusRecord.of(source) for source in excluded]
    vocab = vocab or _recorded_vocabulary(keys, recipe)
    check_recipe(keys, len(corpora or keys.records), vocab)

    sources = [find_source(each) for each in corpora] or recorded_sources(keys)
    options = as_repeated(keys, recipe, sources, options)
    if init and keys.records and recipe:
        compare_model(load_recipe(PretrainRecipe, recipe, {}).init, keys.init)
    records = [CorpusRecord.of(source) for source in sources]
    keys.corpus = records if len(records) > 1 else records[0]
    model = keys.init
    own = load_vocabulary(model, keys.text.chosen) if model else None
    given = load_vocabulary(os.fspath(vocab), keys.text.chosen) if vocab else own
    keys.init = model and name_model(model)
    run = OutputDir(Path(out), keys, options.chosen(), given and given.sha256)
    if metrics := run.finished_metrics():
        release(keys, run.path, was_finished=True)
        return metrics

    bases = [os.fspath(each) for each in (model, vocab) if each]
    check_push(keys)
    keys.vocabulary.given = vocab is not None
    with run.hold():
        checkpoint = run.checkpoints.latest()
        data = prepare_corpus(keys, sources, excluded, options, given, workers, checkpoint)
        hashes = to_hashes(data.documents, workers)
        first = _first_learnt_id(keys, given)
        origins = trace_provenance(keys, sources, data.documents, options, bases, workers, first)
        with quiet_transformers():
            from jbert_recipes.pretraining.train import Start, run_pretraining
            from jbert_recipes.training.hardware import barrier

            earlier = _earlier_releases_ids(checkpoint)
            origins.facts[MAY_HOLD_NAMES] = _may_hold_names(keys, bases, data, bool(earlier))
            if is_first_process():
                # If the run began on other ids, what is held out now may have been trained on.
                has_moved = earlier not in (None, data.streams.sha256)
                trained = data.trained | has_moved
                is_exact = not (has_moved or data.cuts_documents)
                write_pretraining_text(run.staging, hashes, trained, is_exact, model)
            start = Start(model, own) if model and own else None
            outcome = run_pretraining(keys, data, start, run, callbacks)
            metrics = outcome.metrics | {"data": data.figures}
            if is_first_process():
                from jbert_recipes.publishing.curves import write_pretraining_curves

                write_pretraining_curves(run.staging, outcome.curve, origins.facts["synthetic"])
                write_model_folder(
                    run.staging,
                    outcome.hf_model,
                    data.vocabulary,
                    None,
                    outcome.recipe,
                    origins,
                    metrics,
                    data.splits,
                )
                np.save(run.staging / TRAINING_TEXTS, data.training_texts)
    if is_first_process() and keys.checkpoint.keep != "all":
        run.checkpoints.clear()
    barrier()
    release(keys, run.path, was_finished=False)
    return metrics


def _earlier_releases_ids(checkpoint: Path | None) -> str | None:
    """The hash of the run's ids, if it began under an earlier release's rules for data."""
    from jbert_recipes.pretraining.checkpointing import DATA_RULES, load_state

    state = load_state(checkpoint) if checkpoint else None
    return state.data if state and state.data_rules < DATA_RULES else None


def _may_hold_names(
    keys: PretrainRecipe, bases: list[str], data: PretrainingData, is_earlier: bool
) -> bool:
    """Whether any of the vocabulary was learnt in a way that lets one person's name in."""
    transfer = keys.vocabulary.transfer
    if bases and transfer != "replace" and may_hold_names(bases[-1]):
        return True
    if bases and transfer == "none":
        return False
    by_person = is_earlier and may_be_filed_by_person(data.splits["train"])
    return by_person or keys.vocabulary.min_groups == 1


def _recorded_vocabulary(keys: PretrainRecipe, recipe: Place | None) -> Path | None:
    """A run that was given its vocabulary is repeated with the copy beside its recipe."""
    if not keys.vocabulary.given:
        return None
    if (folder := folder_of(recipe)) and (folder / "tokenizer_config.json").is_file():
        return folder
    raise JbertError("this recipe did not learn its vocabulary: give it with --vocab MODEL")


def _first_learnt_id(keys: PretrainRecipe, given: Vocabulary | None) -> int | None:
    if given is None or keys.vocabulary.transfer == "replace":
        return 0
    return given.special.size if keys.vocabulary.transfer == "extend" else None


def pretraining_recipe(
    name: Place | None, overrides: dict[str, Any], budget: dict[str, Any]
) -> PretrainRecipe:
    """A budget that is asked for replaces the recipe's, and with it any steps of its phases."""
    budget = {key: overrides.get(key) for key in ("minutes", "steps", "epochs")} | budget
    overrides = overrides | budget if without_none(budget) else overrides
    is_further = overrides.get("init") or (name and load_recipe(PretrainRecipe, name, {}).init)
    defaults = "further" if is_further else None
    keys = load_recipe(PretrainRecipe, name or defaults or "fast", overrides, defaults)
    if without_none(budget):
        for phase in keys.phases:
            phase.steps, phase.pace = "auto", []
    return keys


def check_recipe(keys: PretrainRecipe, corpora: int, vocab: Place | None) -> None:
    if not corpora:
        raise JbertError("give at least one corpus, with --corpus")
    if keys.weights is not None and len(keys.weights) != corpora:
        raise JbertError(f"weights has {len(keys.weights)} number(s) for {corpora} corpora")
    if keys.init is not None and (keys.init in ("", "required") or keys.init.startswith("sha256:")):
        raise JbertError("this recipe continues from a trained model: give it with --init MODEL")
    if keys.vocabulary.transfer != "none" and not keys.init:
        raise JbertError("vocabulary.transfer needs a model to transfer: give it with --init MODEL")
    if keys.vocabulary.transfer != "none" and vocab:
        raise JbertError(
            "vocabulary.transfer learns a vocabulary, so leave out either it or --vocab"
        )
