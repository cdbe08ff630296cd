"""What a model is made from. It is all found out before training, when failing costs nothing."""

from dataclasses import asdict, dataclass
from typing import Any

from jbert_recipes.config.base import Reading, Recipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.licences import describe_source
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.sources.scripts import About
from jbert_recipes.corpus.splits.fingerprints import to_ngram_hashes
from jbert_recipes.publishing.allow_list import check_public_model
from jbert_recipes.publishing.licences import base_licences
from jbert_recipes.publishing.vocabulary_check import MAY_HOLD_NAMES, may_hold_names
from jbert_recipes.runs.model_folder import StoredModel
from jbert_recipes.storage.shards import Shards


@dataclass(frozen=True)
class Provenance:
    """What a model folder records of the data and the models behind it.

    Attributes:
        facts: Keys for metrics.json.
        reading: The options that the corpora were read with, for recipe.yaml.
        ngrams: Hashes of the corpora's text, for the release check.
    """

    facts: dict[str, Any]
    reading: Reading
    ngrams: Shards


def trace_provenance(
    recipe: Recipe,
    sources: list[Source],
    documents: Shards,
    options: ReadOptions,
    bases: list[str],
    workers: int | None,
    first_learnt_id: int | None = None,
) -> Provenance:
    """Collect a run's provenance, and fail if a licence forbids the public push that it asks for.

    Args:
        recipe: The run's recipe.
        sources: Its corpora.
        documents: Their documents, in one folder of shards for each.
        options: The options that they were read with.
        bases: The models that give the weights and the vocabulary, the latter last.
        workers: How many processes to use, or None for one on each core.
        first_learnt_id: The id of the first token that this run learns, if it learns any.
    """
    abouts = list(map(describe_source, sources, map(Shards, documents.folders), strict=True))
    inherited = _inherited(bases)
    if recipe.push.repo and recipe.push.public:
        check_public_model([about for about in abouts if about] + inherited)
    vocabulary_base = StoredModel.find(bases[-1]) if bases else None
    first_ids = (first_learnt_id, vocabulary_base.first_learnt_id if vocabulary_base else None)
    facts = {
        "synthetic": any(source.is_synthetic for source in sources),
        "sources": [about and asdict(about) for about in abouts],
        "inherited_sources": list(map(asdict, inherited)),
        "base_licences": base_licences(bases),
        "first_learnt_id": min((first for first in first_ids if first is not None), default=None),
        MAY_HOLD_NAMES: bool(bases) and may_hold_names(bases[-1]),
    }
    return Provenance(
        facts, Reading.model_validate(options.chosen()), to_ngram_hashes(documents, workers)
    )


def _inherited(bases: list[str]) -> list[About]:
    stored = filter(None, map(StoredModel.find, bases))
    return list(dict.fromkeys(about for model in stored for about in model.lineage))
