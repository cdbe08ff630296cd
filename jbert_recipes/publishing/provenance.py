"""What a model is made from. It is all found out before training, when failing costs nothing."""

from dataclasses import asdict, dataclass
from typing import Any

from jbert_recipes.config.base import Reading, Recipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.licences import about_of
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.sources.scripts import About
from jbert_recipes.corpus.splits.fingerprints import to_ngram_hashes
from jbert_recipes.publishing.allow_list import check_public_model
from jbert_recipes.publishing.entries import MAY_HOLD_NAMES, may_hold_names
from jbert_recipes.publishing.licences import base_licences
from jbert_recipes.runs.model_folder import StoredModel
from jbert_recipes.storage.shards import Shards


@dataclass(frozen=True)
class Provenance:
    facts: dict[str, Any]  # for metrics.json
    reading: Reading
    ngrams: Shards  # of the corpora's text, hashed


def trace_provenance(
    keys: Recipe,
    sources: list[Source],
    documents: Shards,
    options: ReadOptions,
    bases: list[str],
    workers: int | None,
    first_learnt_id: int | None = None,
) -> Provenance:
    """`bases` are the models that give the weights and the vocabulary, the latter last."""
    abouts = list(map(about_of, sources, map(Shards, documents.folders), strict=True))
    inherited = _inherited(bases)
    if keys.push.repo and keys.push.public:
        check_public_model([about for about in abouts if about] + inherited)
    giver = StoredModel.find(bases[-1]) if bases else None
    firsts = (first_learnt_id, giver.first_learnt_id if giver else None)
    facts = {
        "synthetic": any(source.is_synthetic for source in sources),
        "sources": [about and asdict(about) for about in abouts],
        "inherited_sources": list(map(asdict, inherited)),
        "base_licences": base_licences(bases),
        "first_learnt_id": min((own for own in firsts if own is not None), default=None),
        MAY_HOLD_NAMES: bool(bases) and may_hold_names(bases[-1]),
    }
    return Provenance(
        facts, Reading.model_validate(options.chosen()), to_ngram_hashes(documents, workers)
    )


def _inherited(bases: list[str]) -> list[About]:
    stored = filter(None, map(StoredModel.find, bases))
    return list(dict.fromkeys(about for model in stored for about in model.lineage))
