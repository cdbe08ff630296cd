"""A whole pretraining run: from a recipe and corpora to a model folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jbert_recipes.config.base import CorpusRecord, name_model
from jbert_recipes.config.loading import RecipeName, load_recipe, without_none
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import Source, find_source
from jbert_recipes.corpus.splits.fingerprints import to_hashes
from jbert_recipes.errors import JbertError
from jbert_recipes.inputs import CorpusInput
from jbert_recipes.logs import quiet_transformers
from jbert_recipes.pretraining.data.prepare import PretrainingData, prepare_corpus
from jbert_recipes.progress import is_first_process
from jbert_recipes.publishing.provenance import Provenance, trace_provenance
from jbert_recipes.publishing.release import check_push, release
from jbert_recipes.publishing.save_model import write_model_folder
from jbert_recipes.publishing.vocabulary_check import (
    MAY_HOLD_NAMES,
    may_be_filed_by_person,
    may_hold_names,
)
from jbert_recipes.runs.output_dir import OutputDir
from jbert_recipes.runs.reproduce import compare_model, folder_of, recorded_sources, repeat_run
from jbert_recipes.runs.seen_text import write_pretraining_text
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.vocabulary import Vocabulary


@dataclass(frozen=True)
class _Inputs:
    """What a run is made from, once it has all been found."""

    sources: list[Source]
    excluded: list[Source]
    options: ReadOptions
    init: str | None  # the starting model's path or Hub id
    vocab: str | None  # likewise, for the model that `--vocab` names
    init_vocabulary: Vocabulary | None
    vocabulary: Vocabulary | None  # that of `vocab`, or else that of `init`

    @property
    def base_models(self) -> list[str]:
        """The models that give the weights and the vocabulary, the latter last."""
        return [model for model in (self.init, self.vocab) if model]


def pretrain_model(
    recipe: RecipeName | None,
    *,
    overrides: dict[str, Any],
    budget: dict[str, Any],
    corpora: Sequence[CorpusInput],
    exclude: Sequence[CorpusInput],
    out: str | os.PathLike[str],
    vocab: str | os.PathLike[str] | None,
    options: ReadOptions,
    workers: int | None,
    callbacks: Sequence[Any] = (),
) -> dict[str, Any]:
    """Pretrain a model, write its folder, and return its metrics.

    A run that was stopped in `out` is resumed, and one that has finished there is not repeated.

    Args:
        recipe: A bundled recipe's name or a YAML file, or None for the default.
        overrides: Dotted recipe keys, with the values that replace the recipe's.
        budget: At most one of `minutes`, `steps` and `epochs`, in place of the recipe's budget.
        corpora: The text to train on. If there is none, the corpora that the recipe records.
        exclude: Labelled data. Documents that overlap it are left out.
        out: The model folder to write.
        vocab: A model whose tokenizer to use, instead of learning one or keeping that of `init`.
        options: How the corpora are read.
        workers: How many processes prepare the text, or None to choose.
        callbacks: `TrainerCallback`s for each phase's Trainer.
    """
    config = pretraining_recipe(recipe, overrides, budget)
    config, inputs = _find_inputs(config, recipe, corpora, exclude, vocab, options)
    vocabulary_hash = inputs.vocabulary and inputs.vocabulary.sha256
    folder = OutputDir(Path(out), config, inputs.options.chosen(), vocabulary_hash)
    if metrics := folder.finished_metrics():
        release(config, folder.path, was_finished=True)
        return metrics

    check_push(config)
    with folder.hold():
        config, data, provenance = _prepare(config, inputs, folder, workers)
        with quiet_transformers():
            metrics = _train_and_save(config, inputs, data, provenance, folder, callbacks)
    if is_first_process() and config.checkpoint.keep != "all":
        folder.checkpoints.clear()

    from jbert_recipes.training.hardware import barrier

    barrier()
    release(config, folder.path, was_finished=False)
    return metrics


def pretraining_recipe(
    name: RecipeName | None, overrides: dict[str, Any], budget: dict[str, Any]
) -> PretrainRecipe:
    """Load a pretraining recipe. One that starts from a model has the defaults of `further`.

    Args:
        name: A bundled recipe's name or a YAML file, or None for the default.
        overrides: Dotted recipe keys, with the values that replace the recipe's.
        budget: At most one of `minutes`, `steps` and `epochs`. A budget here or in `overrides`
            replaces the recipe's, and with it any steps of its phases.
    """
    budget = {key: overrides.get(key) for key in ("minutes", "steps", "epochs")} | budget
    overrides = overrides | budget if without_none(budget) else overrides
    is_further = overrides.get("init") or (name and load_recipe(PretrainRecipe, name, {}).init)
    defaults = "further" if is_further else None
    recipe = load_recipe(PretrainRecipe, name or defaults or "fast", overrides, defaults)
    if not without_none(budget):
        return recipe
    return recipe.replace(phases=[phase.replace(steps="auto", pace=[]) for phase in recipe.phases])


def check_recipe(
    recipe: PretrainRecipe, corpora: int, vocab: str | os.PathLike[str] | None
) -> None:
    """Refuse a recipe that does not fit the run's other inputs.

    Args:
        recipe: The recipe as it was read.
        corpora: The number of corpora.
        vocab: The model that `--vocab` names, if any.
    """
    init, transfer = recipe.init, recipe.vocabulary.transfer
    if not corpora:
        raise JbertError("give at least one corpus, with --corpus")
    if recipe.weights is not None and len(recipe.weights) != corpora:
        raise JbertError(f"weights has {len(recipe.weights)} number(s) for {corpora} corpora")
    if init is not None and (init in ("", "required") or init.startswith("sha256:")):
        raise JbertError("this recipe continues from a trained model: give it with --init MODEL")
    if transfer != "none" and not init:
        raise JbertError("vocabulary.transfer needs a model to transfer: give it with --init MODEL")
    if transfer != "none" and vocab:
        raise JbertError(
            "vocabulary.transfer learns a vocabulary, so leave out either it or --vocab"
        )


def _find_inputs(
    recipe: PretrainRecipe,
    name: RecipeName | None,
    corpora: Sequence[CorpusInput],
    exclude: Sequence[CorpusInput],
    vocab: str | os.PathLike[str] | None,
    options: ReadOptions,
) -> tuple[PretrainRecipe, _Inputs]:
    """Find the corpora and models. Return them after the recipe, which records them by hash."""
    excluded = [find_source(labelled, True) for labelled in exclude]
    if recipe.exclude and not excluded:
        raise JbertError(
            "this recipe left labelled text out: give it with --exclude, or --set exclude=[]"
        )
    vocab = os.fspath(vocab) if vocab else _recorded_vocabulary(recipe, name)
    check_recipe(recipe, len(corpora or recipe.records), vocab)

    sources = [find_source(corpus) for corpus in corpora] or recorded_sources(recipe)
    recipe, options = repeat_run(recipe, name, sources, options)
    init = recipe.init
    if name and recipe.records and (recorded := load_recipe(PretrainRecipe, name, {}).init) != init:
        compare_model(recorded, init)
    init_vocabulary = load_vocabulary(init, recipe.text.chosen) if init else None
    vocabulary = load_vocabulary(vocab, recipe.text.chosen) if vocab else init_vocabulary

    records = [CorpusRecord.of(source) for source in sources]
    recipe = recipe.replace(
        corpus=records if len(records) > 1 else records[0],
        exclude=[CorpusRecord.of(source) for source in excluded],
        init=init and name_model(init),
    )
    return recipe, _Inputs(sources, excluded, options, init, vocab, init_vocabulary, vocabulary)


def _prepare(
    recipe: PretrainRecipe, inputs: _Inputs, folder: OutputDir, workers: int | None
) -> tuple[PretrainRecipe, PretrainingData, Provenance]:
    """Tokenize the corpora, and record the text that the model will see and where it is from.

    The recipe that is returned records the vocabulary and the text handling.
    """
    sources, options, checkpoint = inputs.sources, inputs.options, folder.checkpoints.latest()
    data = prepare_corpus(
        recipe, sources, inputs.excluded, options, inputs.vocabulary, workers, checkpoint
    )
    vocabulary = recipe.vocabulary.replace(sha256=data.vocabulary.sha256, given=bool(inputs.vocab))
    recipe = recipe.replace(vocabulary=vocabulary, text=data.text_config)

    hashes = to_hashes(data.documents, workers)
    first_learnt_id = _first_learnt_id(recipe, inputs.vocabulary)
    provenance = trace_provenance(
        recipe, sources, data.documents, options, inputs.base_models, workers, first_learnt_id
    )
    earlier_ids = _ids_under_earlier_rules(checkpoint) if checkpoint else None
    provenance.facts[MAY_HOLD_NAMES] = _may_hold_names(recipe, inputs, data, bool(earlier_ids))
    if is_first_process():
        # If the run began on other ids, what is held out now may have been trained on.
        ids_changed = earlier_ids not in (None, data.streams.sha256)
        is_exact = not (ids_changed or data.cuts_documents)
        trained = data.trained | ids_changed
        write_pretraining_text(folder.staging, hashes, trained, is_exact, inputs.init)
    return recipe, data, provenance


def _train_and_save(
    recipe: PretrainRecipe,
    inputs: _Inputs,
    data: PretrainingData,
    provenance: Provenance,
    folder: OutputDir,
    callbacks: Sequence[Any],
) -> dict[str, Any]:
    """Train, write the model folder's files to `folder.staging`, and return the metrics."""
    from jbert_recipes.pretraining.train import StartingModel, run_pretraining

    start = None
    if inputs.init and inputs.init_vocabulary:
        start = StartingModel(inputs.init, inputs.init_vocabulary)
    result = run_pretraining(recipe, data, start, folder, callbacks)
    metrics = result.metrics | {"data": data.figures}
    if is_first_process():
        from jbert_recipes.publishing.curves import write_pretraining_curves

        write_pretraining_curves(folder.staging, result.curve, provenance.facts["synthetic"])
        write_model_folder(
            folder.staging,
            result.hf_model,
            data.vocabulary,
            None,
            result.recipe,
            provenance,
            metrics,
            data.splits,
        )
    return metrics


def _ids_under_earlier_rules(checkpoint: Path) -> str | None:
    """Return the hash of the run's ids, if it began under an earlier release's rules for data."""
    with quiet_transformers():
        from jbert_recipes.pretraining.checkpointing import DATA_RULES, load_state

    state = load_state(checkpoint)
    return state.data if state.data_rules < DATA_RULES else None


def _may_hold_names(
    recipe: PretrainRecipe, inputs: _Inputs, data: PretrainingData, has_earlier_rules: bool
) -> bool:
    """Whether any of the vocabulary was learnt in a way that lets one person's name in."""
    transfer, base_models = recipe.vocabulary.transfer, inputs.base_models
    if base_models and transfer != "replace" and may_hold_names(base_models[-1]):
        return True
    if base_models and transfer == "none":
        return False
    by_person = has_earlier_rules and may_be_filed_by_person(data.splits["train"])
    return by_person or recipe.vocabulary.min_groups == 1


def _recorded_vocabulary(recipe: PretrainRecipe, name: RecipeName | None) -> str | None:
    """A run that was given its vocabulary is repeated with the copy beside its recipe."""
    if not recipe.vocabulary.given:
        return None
    if (folder := folder_of(name)) and (folder / "tokenizer_config.json").is_file():
        return str(folder)
    raise JbertError("this recipe did not learn its vocabulary: give it with --vocab MODEL")


def _first_learnt_id(recipe: PretrainRecipe, base_vocabulary: Vocabulary | None) -> int | None:
    """Return the first id that this run learns from its corpus, or None if it learns none."""
    if base_vocabulary is None or recipe.vocabulary.transfer == "replace":
        return 0
    return base_vocabulary.special.size if recipe.vocabulary.transfer == "extend" else None
