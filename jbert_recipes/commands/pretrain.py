"""`jbert pretrain`."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from jbert_recipes.commands.model_folder import quiet_transformers, write_model_folder
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import Source, find_source, read_documents
from jbert_recipes.corpus.splits import Split
from jbert_recipes.pretraining.recipe import MAX_LENGTH, PretrainRecipe
from jbert_recipes.progress import is_first_process, say
from jbert_recipes.tokens.bpe import learn_vocabulary
from jbert_recipes.tokens.selection import select
from jbert_recipes.tokens.statistics import check_unknown_rate
from jbert_recipes.tokens.stream import Streams, to_streams
from jbert_recipes.tokens.tokenize import to_ids, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary, load_vocabulary
from jbert_recipes.training.recipes import CorpusRecord, load_recipe
from jbert_recipes.training.run_folder import RunFolder


def pretrain(
    recipe: str | os.PathLike[str] = "fast",
    *,
    corpus: str | os.PathLike[str],
    out: str | os.PathLike[str],
    vocab: str | os.PathLike[str] | None = None,
    size: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    text_column: str | None = None,
    group_column: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Pretrain a BERT on `corpus`, write its model folder to `out`, and return its metrics.

    `recipe` is a bundled name or a YAML file, and `settings` overrides its dotted keys. `vocab` is
    a model whose tokenizer to use, instead of learning one. Give at most one of `minutes`, `steps`
    and `epochs`. A run that has already finished in `out` is not repeated.
    """
    overrides = dict(settings or {})
    overrides |= {
        key: value for key, value in (("size", size), ("seed", seed)) if value is not None
    }
    budget = {"minutes": minutes, "steps": steps, "epochs": epochs}
    budget = {key: overrides.get(key) if value is None else value for key, value in budget.items()}
    has_budget = any(value is not None for value in budget.values())
    keys = load_recipe(PretrainRecipe, recipe, overrides | budget if has_budget else overrides)
    if has_budget:
        for phase in keys.phases:
            phase.steps, phase.pace = "auto", []

    source = find_source(corpus)
    keys.corpus = CorpusRecord.of(source)
    given = load_vocabulary(os.fspath(vocab)) if vocab else None
    options = ReadOptions(text_column, None, group_column, skip_bad)
    run = RunFolder(Path(out), [keys.choices(), asdict(options), given and given.sha256])
    if metrics := run.finished_metrics():
        return metrics

    with run.hold():
        vocabulary, streams, data, splits = _prepare(keys, source, options, given, workers)
        with quiet_transformers():
            stock, metrics, curve = _train(keys, vocabulary, streams)
            metrics["data"] = data
            if is_first_process():
                from jbert_recipes.publishing.curves import write_curves

                write_curves(run.staging, curve, source.is_synthetic)
                write_model_folder(
                    run.staging, stock, vocabulary, MAX_LENGTH, keys, source, metrics, splits
                )
    return metrics


def _prepare(
    recipe: PretrainRecipe,
    source: Source,
    options: ReadOptions,
    given: Vocabulary | None,
    workers: int | None,
) -> tuple[Vocabulary, Streams, dict[str, Any], dict[str, list[str]]]:
    """Runs before the processes meet, since a large corpus would outlast their timeout."""
    documents = read_documents(source, options, workers)
    words = to_words(documents, recipe.text.rules, workers, given is None or given.takes_words)
    selection = select(words, recipe.split.test, recipe.split.seed)
    keys = recipe.vocabulary
    vocabulary = given or learn_vocabulary(words, selection, keys.size, keys.min_groups)
    keys.sha256 = vocabulary.sha256
    special = vocabulary.special
    ids = to_ids(words, vocabulary, workers)
    check_unknown_rate(ids, special.unk, recipe.max_unknown_rate)
    streams = to_streams(ids, selection)

    data: dict[str, Any] = {"vocabulary": special.size, "duplicates": selection.duplicates}
    data |= {"train": streams.train.statistics(special), "test": streams.test.statistics(special)}
    say(
        f"Tokens: {data['train']['tokens']:,} to train on, {data['test']['tokens']:,} held out. "
        f"Vocabulary: {special.size:,}. Duplicate documents left out: {selection.duplicates:,}."
    )

    names = words.columns("id")["id"]
    splits = {
        split.name.lower(): names.take(
            np.unique(selection.documents[selection.splits == split])
        ).to_pylist()
        for split in Split
    }
    return vocabulary, streams, data, splits


def _train(
    recipe: PretrainRecipe, vocabulary: Vocabulary, streams: Streams
) -> tuple[Any, dict[str, Any], list[dict[str, float]]]:
    from jbert_recipes.pretraining.initial import initial_model
    from jbert_recipes.pretraining.phases import Pretraining
    from jbert_recipes.pretraining.plan import settle
    from jbert_recipes.training.hardware import start_hardware

    hardware = start_hardware(recipe)
    deadline = 60 * recipe.minutes if recipe.minutes and not recipe.is_planned else None
    passes = settle(recipe, streams.train, vocabulary.special, hardware)
    say(
        f"BERT-{recipe.size} in {recipe.precision} on {hardware.describe()['device']}: "
        f"{' + '.join(f'{phase.steps:,}' for phase in recipe.phases)} steps, "
        f"about {passes:,.2f} passes over the corpus."
    )
    seen = streams.train_less_validation if recipe.keep_best else streams.train
    stock = initial_model(recipe, vocabulary.special, seen)
    outcome = Pretraining(stock, recipe, streams, vocabulary.special, hardware).run(deadline)
    metrics = {
        "test": outcome.test,
        "phases": outcome.phases,
        "kept": outcome.kept,
        "training": {
            "seconds": round(outcome.seconds, 1),
            "steps": sum(int(phase.steps) for phase in recipe.phases),
            "tokens": outcome.tokens,
            "parameters": stock.num_parameters(),
            **hardware.describe(),
        },
    }
    return stock, metrics, outcome.curve
