"""The keys of a study's recipe. docs/studies.md describes each."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, model_validator

from jbert_recipes.config.base import Section, Seed
from jbert_recipes.config.finetuning import Names
from jbert_recipes.config.loading import read_recipe, validate
from jbert_recipes.corpus.sources.scripts import script_paths
from jbert_recipes.errors import JbertError, suggestion

Settings = dict[str, Any]

UNTRAINED, NON_NEURAL = "no pretraining", "non-neural"  # the arms that every study has
_INPUT = re.compile(r"\$(\w+)")
_PLACES = {"corpus", "data", "model", "init", "vocab", "predictions", "recipe", "domain"}
_PLACES |= {"dictionary", "text.dictionary", "user_dictionary", "text.user_dictionary"}
_MOST = 100


class _Open(Section):
    """Its other keys are those of the recipe that it runs, and are checked with that."""

    model_config = ConfigDict(extra="allow")

    recipe: str | None = None

    @property
    def settings(self) -> Settings:
        return dict(dotted(self.model_extra or {}))


class Arm(_Open):
    corpus: Names = Field(default_factory=list)
    init: str | None = None
    vocab: str | None = None
    model: str | Settings | None = None  # a checkpoint, or else the pretraining keys of that name
    predictions: Names | dict[str, Names] | None = None
    fine_tuning: Settings = Field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        own = {"model": self.model} if isinstance(self.model, dict) else {}
        return dict(dotted(own)) | super().settings

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.corpus, isinstance(self.model, str), self.predictions))) != 1:
            known = "".join(f", and it has {name}" for name in list(self.settings)[:1])
            raise ValueError(f"an arm has exactly one of corpus, model and predictions{known}")
        others = [name for name in ("init", "vocab", "recipe") if getattr(self, name)]
        if not self.corpus and (stray := [*others, *self.settings]):
            raise ValueError(f"{stray[0]} is for an arm that has a corpus to pretrain on")
        return self


class TaskConfig(_Open):
    data: str
    task: str = "auto"


class StudyRecipe(Section):
    format: Literal[1] = 1
    task: Literal["study"] = "study"
    title: str = "Did domain pretraining help?"
    description: str = ""
    inputs: Settings = Field(default_factory=dict)
    arms: dict[str, Arm] = Field(default_factory=dict, max_length=_MOST)
    tasks: dict[str, TaskConfig] = Field(default_factory=dict, max_length=_MOST)
    baseline: str | None = None
    comparisons: list[tuple[str, str]] = Field(default_factory=list)
    no_pretraining: str | bool = True
    seed: Seed = 0
    seeds: int = Field(default=3, ge=1, le=_MOST)
    pretraining: Settings = Field(default_factory=dict)
    fine_tuning: Settings = Field(default_factory=dict)
    domain: Names = Field(default_factory=list)
    domain_tokens: PositiveInt = 50_000
    published: dict[str, dict[str, dict[str, int | float]]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.arms or not self.tasks:
            raise ValueError("a study needs at least one of each of arms and tasks")
        if taken := {UNTRAINED, NON_NEURAL} & set(self.arms):
            raise ValueError(f"every study has an arm named {taken.pop()}; choose another name")
        self.baseline = self.baseline or next(iter(self.arms))
        named = [self.baseline, *(name for pair in self.comparisons for name in pair)]
        named += [self.no_pretraining] if isinstance(self.no_pretraining, str) else []
        for name in named:
            if name not in (known := [*self.arms, UNTRAINED, NON_NEURAL]):
                raise ValueError(f"there is no arm {name}: {suggestion(name, known)}")
        return self


def load_study(
    name: str | os.PathLike[str], inputs: Mapping[str, Any], overrides: Mapping[str, Any]
) -> StudyRecipe:
    path, written = read_recipe(name, "study")
    arms = set(map(str, own)) if isinstance(own := written.get("arms"), dict) else set()
    values = _located(written, path.parent, arms)
    for key, value in overrides.items():
        _set(values, key, value)
    for section in ("arms", "tasks"):  # `null` takes one out
        if isinstance(own := values.get(section), dict):
            values[section] = {name: keys for name, keys in own.items() if keys is not None}
    declared = values.get("inputs") or {}
    if not isinstance(declared, dict):
        raise JbertError(f"{name}: inputs should hold names and their defaults")
    for given in inputs:
        if given not in declared:
            hint = suggestion(given, declared) if declared else "it has none"
            raise JbertError(f"{name} has no input {given}: {hint}")
    known = declared | dict(inputs)
    return validate(StudyRecipe, _filled(values, known, str(name)) | {"inputs": known}, f"{name}: ")


def dotted(section: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _located(value: Any, folder: Path, arms: set[str], key: str = "") -> Any:
    """With every key a string, and the paths that exist beside the recipe pointing there."""
    if isinstance(value, dict):
        holds_places = key in ("inputs", "predictions")
        return {
            str(name): _located(own, folder, arms, "data" if holds_places else str(name))
            for name, own in value.items()
        }
    if isinstance(value, list):
        return [_located(own, folder, arms, key) for own in value]
    if key not in _PLACES or not isinstance(value, str):
        return value
    if (key in ("init", "vocab") and value in arms) or (key == "recipe" and "." not in value):
        return value
    script, colon, place = value.partition(":")
    prefix, place = (script + colon, place) if script in script_paths() else ("", value)
    return f"{prefix}{folder / place}" if place and os.path.lexists(folder / place) else value


def _set(values: Settings, key: str, value: Any) -> None:
    section: Any = values
    *parents, last = key.split(".")
    try:
        for part in parents:
            is_list = isinstance(section, list)
            section = section[int(part)] if is_list else section.setdefault(part, {})
        section[int(last) if isinstance(section, list) else last] = value
    except AttributeError, IndexError, TypeError, ValueError:
        raise JbertError(f"there is no key {key}") from None


def _filled(value: Any, inputs: Settings, recipe: str) -> Any:
    if isinstance(value, dict):
        return {key: _filled(own, inputs, recipe) for key, own in value.items()}
    if isinstance(value, list):  # an input that is a list joins this one
        parts = [(own, _filled(own, inputs, recipe)) for own in value]
        lists = [b if isinstance(a, str) and isinstance(b, list) else [b] for a, b in parts]
        return [item for own in lists for item in own]
    if not (isinstance(value, str) and (match := _INPUT.fullmatch(value))):
        return value
    if (name := match[1]) not in inputs:
        raise JbertError(f"{recipe} uses {value}, which is not among its inputs")
    if inputs[name] is None:
        how = f"--{name} PATH" if name in ("corpus", "data") else f"--input {name}=PATH"
        raise JbertError(f"{recipe} needs its input {name}: give it with {how}")
    return inputs[name]
