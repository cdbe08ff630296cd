"""What a model folder says of itself."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from jbert_recipes.config.base import CorpusRecord, Recipe
from jbert_recipes.config.finetuning import ClassifyRecipe, NerRecipe, load_stored
from jbert_recipes.config.loading import load_recipe
from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.corpus.sources.scripts import About, Script, script_paths
from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.hub import HubId
from jbert_recipes.tokens.model_files import model_file

CORPUS_NGRAMS = "local/text_runs.u64"  # hashes by which the release check knows the corpus's text


@dataclass(frozen=True)
class StoredModel:
    recipe: Recipe
    metrics: dict[str, Any]

    @classmethod
    def open(cls, model: Path | str) -> StoredModel:
        if (found := cls.find(str(model))) is None:
            raise JbertError(f"{model} is not a finished model folder or a dataset folder")
        return found

    @classmethod
    def find(cls, model: str) -> StoredModel | None:
        """None if another program made it."""
        recipe, metrics = model_file(model, "recipe.yaml"), model_file(model, "metrics.json")
        if not (recipe and metrics):
            return None
        try:
            written, figures = yaml.safe_load(recipe.read_bytes()), json.loads(metrics.read_bytes())
        except (yaml.YAMLError, ValueError) as error:
            raise JbertError(f"the records of {model} are damaged: {first_line(error)}") from None
        task = written.get("task") if isinstance(written, dict) and "format" in written else None
        if task == "pretrain":
            return cls(load_recipe(PretrainRecipe, recipe, {}), figures)
        if task in ("classify", "ner"):
            return cls(
                load_stored(NerRecipe if task == "ner" else ClassifyRecipe, recipe, {}), figures
            )
        return None

    @property
    def base(self) -> str | None:
        """The Hub id or the hash of the model that it started from."""
        base: str | None = getattr(
            self.recipe, "init" if self.recipe.task == "pretrain" else "model"
        )
        return base

    @property
    def records(self) -> list[CorpusRecord]:
        return self.recipe.records

    @property
    def sources(self) -> list[About | None]:
        """For each corpus."""
        if "sources" in self.metrics:
            return [own and _about(own) for own in self.metrics["sources"]]
        paths = [script_paths().get(record.script or "") for record in self.records]
        return [Script(path).about if path else None for path in paths]

    @property
    def inherited(self) -> list[About]:
        """The corpora behind the weights or the vocabulary that it started from."""
        return [_about(own) for own in self.metrics.get("inherited_sources", [])]

    @property
    def base_licences(self) -> list[Any]:
        """As `licences.base_licences` gave them. A folder that has no record names its base."""
        if "base_licences" in self.metrics or not self.base:
            return list(self.metrics.get("base_licences", []))
        hub = HubId.parse(self.base)
        return [{"model": hub.repo, "licence": None, "link": None}] if hub else []

    @property
    def lineage(self) -> list[About]:
        return [about for about in (*self.sources, *self.inherited) if about]

    @property
    def first_learnt_id(self) -> int | None:
        """None if the vocabulary is another's. A folder that does not say may have learnt it."""
        first: int | None = self.metrics.get("first_learnt_id", 0)
        return first


def _about(values: dict[str, Any]) -> About:
    return About(**{own.name: values[own.name] for own in fields(About) if own.name in values})


TRAINING_TEXTS = "local/training_texts.npy"  # a pretrained model's, hashed


FINGERPRINTS = "local/fingerprints.npy"  # of a fine-tuned model's
