"""Writing a model folder, for every training command."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.fingerprints import write_runs
from jbert_recipes.corpus.scripts import About
from jbert_recipes.corpus.shards import Shards
from jbert_recipes.corpus.sources import Source
from jbert_recipes.corpus.terms import about_of
from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.publishing.cards import write_model_card
from jbert_recipes.publishing.probe import record_probe
from jbert_recipes.publishing.stored import TEXT_RUNS, StoredModel
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.recipes import Reading, Recipe
from jbert_recipes.training.run_folder import write_json

TRAINING_TEXTS = "local/training_texts.npy"  # a pretrained model's, hashed
FINGERPRINTS = "local/fingerprints.npy"  # of a fine-tuned model's
_LIBRARIES = ("jbert-recipes", "torch", "transformers", "tokenizers", "accelerate", "datasets")


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its loading reports and bars would bury ours; what matters in them is checked in code."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@dataclass(frozen=True)
class Origins:
    """What a model was made from."""

    sources: list[Source]
    documents: Shards  # a folder for each source
    options: ReadOptions
    bases: list[str]  # the models that gave its weights or its vocabulary, the latter last
    first_learnt_id: int | None = None  # if this run learnt entries
    workers: int | None = None


def write_model_folder(
    folder: Path,
    stock: Any,
    vocabulary: Vocabulary,
    max_length: int | None,
    recipe: Recipe,
    origins: Origins,
    metrics: dict[str, Any],
    splits: dict[str, Any],
) -> None:
    """Write all but the curves, which come first, and complete `metrics` with the run's facts."""
    from jbert_recipes.training.stock import as_host

    versions = {name: version(name) for name in _LIBRARIES}
    versions |= vocabulary.handling.versions() if vocabulary.handling else {}
    recipe.reading, recipe.versions = Reading.model_validate(origins.options.chosen()), versions
    metrics |= {
        "versions": versions,
        **_provenance(origins),
        "probe": record_probe(stock, vocabulary),
    }
    try:
        stock.save_pretrained(folder)
    except SafetensorError as error:
        raise JbertError(f"cannot write the weights to {folder}: {first_line(error)}") from error
    vocabulary.save(folder, as_host(stock, max_length))
    (folder / "recipe.yaml").write_text(recipe.to_yaml(), "utf-8")
    write_json(folder / "metrics.json", metrics)
    write_model_card(folder, recipe.card, vocabulary.handling)
    write_json(folder / "local" / "splits.json", splits)
    write_runs(origins.documents, folder / TEXT_RUNS, origins.workers)


def inherited_sources(bases: list[str]) -> list[About]:
    stored = filter(None, map(StoredModel.find, bases))
    return list(dict.fromkeys(about for model in stored for about in model.lineage))


def _provenance(origins: Origins) -> dict[str, Any]:
    abouts = map(about_of, origins.sources, map(Shards, origins.documents.folders))
    giver = StoredModel.find(origins.bases[-1]) if origins.bases else None
    firsts = (origins.first_learnt_id, giver.first_learnt_id if giver else None)
    return {
        "synthetic": any(source.is_synthetic for source in origins.sources),
        "sources": [about and asdict(about) for about in abouts],
        "inherited_sources": list(map(asdict, inherited_sources(origins.bases))),
        "first_learnt_id": min((own for own in firsts if own is not None), default=None),
    }
