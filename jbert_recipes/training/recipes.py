"""Loading a recipe: YAML, then overrides, then strict validation."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from jbert_recipes.bundled import bundled
from jbert_recipes.corpus.files import File
from jbert_recipes.corpus.reading import Source
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.text.sentences import SentenceRules

FORMAT_VERSION = 1

Auto = Literal["auto"]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Text(Section):
    unwrap: bool = True
    split_at_stops: bool = True

    @property
    def rules(self) -> SentenceRules:
        return SentenceRules(self.unwrap, self.split_at_stops)


class CorpusRecord(Section):
    """Names a corpus without giving away where it is."""

    script: str | None
    sha256: str

    @classmethod
    def of(cls, source: Source) -> "CorpusRecord":
        return cls(script=source.script_name, sha256=source.sha256)


def name_model(model: str) -> str:
    """A Hub id as it is, and a folder by the hash of its weights, since its path is private."""
    if not Path(model).is_dir():
        return model
    total = hashlib.sha256()
    for path in sorted(Path(model).iterdir()):
        if path.suffix in (".safetensors", ".bin"):
            with path.open("rb") as weights:
                total.update(hashlib.file_digest(weights, "sha256").digest())
    return f"sha256:{total.hexdigest()}"


class Recipe(Section):
    """The keys that every task has. docs/recipes.md describes them all."""

    format: Literal[1] = 1
    task: str = ""
    seed: Seed = 0
    precision: Auto | Literal["bf16", "fp32"] = "auto"
    micro_batch_tokens: Auto | PositiveInt = "auto"
    max_unknown_rate: float = Field(default=0.05, ge=0, le=1)
    text: Text = Text()
    corpus: CorpusRecord | None = None

    def choices(self) -> dict[str, Any]:
        """What differs from the defaults, which a release that adds keys leaves as it is."""
        return {"task": self.task, **self.model_dump(exclude_defaults=True)}

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), allow_unicode=True, sort_keys=False)


R = TypeVar("R", bound=Recipe)


def load_recipe(kind: type[R], name: str | os.PathLike[str], overrides: Mapping[str, Any]) -> R:
    """A bundled recipe or a YAML file, with dotted keys such as `phases.0.length` overridden."""
    task = kind.model_fields["task"].default
    recipes = {path.stem: path for path in bundled("recipes").glob("*.yaml")}
    path = recipes.get(name, Path(name)) if isinstance(name, str) else Path(name)
    if not path.is_file():
        fitting = [stem for stem, file in recipes.items() if _read(file)["task"] == task]
        raise JbertError(f"no such recipe or file, {name}: {suggestion(path.name, fitting)}")
    written = _read(path)
    if written.get("task", task) != task:
        raise JbertError(f"{name} is a recipe for `jbert {written['task']}`, not `jbert {task}`")
    if written.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise JbertError(f"{name} has format {written['format']}, which needs a later release")

    values = _validate(kind, written, f"{name}: ").model_dump()
    for key, value in overrides.items():
        *parents, last = (int(part) if part.isdecimal() else part for part in key.split("."))
        try:
            section = values
            for part in parents:
                section = section[part]  # type: ignore[index]
            section[last]  # type: ignore[index]
        except (KeyError, IndexError, TypeError):
            raise JbertError(_unknown_key(key, values)) from None
        section[last] = value  # type: ignore[index]
    return _validate(kind, values, "")


def _read(path: Path) -> dict[str, Any]:
    try:
        written = yaml.safe_load("".join(File(str(path), path, 0, path.stat().st_size).lines()))
    except yaml.YAMLError as error:
        raise JbertError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(written, dict):
        raise JbertError(f"{path} should hold keys and values, such as `seed: 1`")
    return written


def _validate(kind: type[R], values: dict[str, Any], where: str) -> R:
    try:
        return kind.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors()
    first = errors[0]
    if first["type"] == "extra_forbidden":
        raise JbertError(
            where + _unknown_key(".".join(map(str, first["loc"])), kind().model_dump())
        )
    # A value that fits no member of a union has an error for each, under the member's name.
    key = _key_at(first["loc"], values)
    reasons = [error["msg"] for error in errors if _key_at(error["loc"], values) == key]
    reason = " or ".join(r.removeprefix("Input should be ") for r in dict.fromkeys(reasons))
    if first["type"] in ("value_error", "missing"):
        raise JbertError(
            f"{where}{reason.removeprefix('Value error, ')}" + (f" ({key})" if key else "")
        )
    raise JbertError(f"{where}{key} cannot be {first['input']!r}; expected {reason}")


def _key_at(location: tuple[Any, ...], values: Any) -> str:
    parts = []
    for part in location:
        if not isinstance(values, dict if isinstance(part, str) else list | tuple):
            break
        parts.append(str(part))
        values = values.get(part) if isinstance(values, dict) else values[part]
    return ".".join(parts)


def _unknown_key(key: str, values: dict[str, Any]) -> str:
    known = list(_keys(values))
    # A right name in the wrong section is likelier than a misspelling of something else.
    misplaced = [k for k in known if k.rpartition(".")[2] == key.rpartition(".")[2]]
    return f"there is no key {key}: {suggestion(key, misplaced or known)}"


def _keys(section: Any, prefix: str = "") -> Iterator[str]:
    for name, value in section.items() if isinstance(section, dict) else enumerate(section):
        yield f"{prefix}{name}"
        if isinstance(value, dict | list):
            yield from _keys(value, f"{prefix}{name}.")
