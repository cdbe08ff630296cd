"""Write the manual's tables of recipe keys, from each key's type, default and docstring.

`make docs` runs this. It replaces what lies between `<!-- keys: NAME -->` and `<!-- end -->`.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import TypeAdapter

from jbert_recipes.config.base import Recipe, Section
from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.config.pretraining import Phase, PretrainRecipe
from jbert_recipes.studies.recipe import StudyRecipe
from jbert_recipes.tasks.registry import TASKS

PAGES = [Path(__file__).with_name(name) for name in ("recipes.md", "studies.md")]

_MARKED = re.compile(r"(<!-- keys: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_TYPES = {"string": "text", "boolean": "`true`, `false`", "array": "list", "object": "mapping"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class Key(NamedTuple):
    """A row of a table."""

    name: str
    takes: str
    default: str
    description: str


def keys_of(section: type[Section], prefix: str = "", items: Any = ()) -> Iterator[Key]:
    """Yield a row for each key of a section, and of the sections inside it.

    Args:
        section: The section's class.
        prefix: What the names of its keys start with.
        items: If the section is an item of a list, the list's default.
    """
    for name, field in section.model_fields.items():
        kind, default = field.annotation, field.get_default(call_default_factory=True)
        if isinstance(kind, type) and issubclass(kind, Section):
            yield from keys_of(kind, f"{prefix}{name}.")
        elif get_origin(kind) is list and get_args(kind) == (Phase,):
            yield from keys_of(Phase, f"{prefix}{name}.N.", default)
        else:
            defaults = [getattr(item, name) for item in items] or [default]
            yield Key(
                prefix + name,
                _describe_type(TypeAdapter(field.rebuild_annotation()).json_schema()),
                ", ".join(dict.fromkeys(map(_show, defaults))),
                _description(section, name),
            )


def updated(page: Path) -> str:
    """Return the text of `page` with its tables of keys written afresh."""
    tables = {
        "common": _table(Recipe),
        "pretraining": _table(PretrainRecipe, Recipe),
        "finetuning": _table(FineTuningRecipe, Recipe),
        "tasks": "\n".join(
            f"### Keys of `{name}`\n\n{_table(task.Recipe, FineTuningRecipe)}"
            for name, task in TASKS.items()
        ),
        "study": _table(StudyRecipe),
    }
    return _MARKED.sub(lambda m: f"{m[1]}\n{tables[m[2]]}\n{m[3]}", page.read_text("utf-8"))


def _table(recipe: type[Section], base: type[Section] | None = None) -> str:
    """Return a Markdown table of the keys that a recipe adds to its base class, or changes."""
    inherited = set(keys_of(base)) if base else set()
    lines = ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
    lines += [
        f"| `{key.name}` | {key.takes} | {key.default} | {key.description} |"
        for key in keys_of(recipe)
        if key not in inherited and not (base and key.name == "task")
    ]
    return "\n".join(lines) + "\n"


def _description(section: type[Section], name: str) -> str:
    """Return a key's docstring on one line. A key that is declared again may inherit it."""
    for owner in section.__mro__:
        if (field := getattr(owner, "model_fields", {}).get(name)) and field.description:
            return " ".join(field.description.split())
    return ""


def _describe_type(schema: dict[str, Any]) -> str:
    """Put a JSON schema into words."""
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return ", ".join(dict.fromkeys(map(_describe_type, options)))
    if "const" in schema or "enum" in schema:
        return ", ".join(map(_show, schema.get("enum") or [schema["const"]]))
    kind = schema.get("type", "object")
    if kind == "array" and schema.get("items", {}).get("type") in ("string", "number"):
        return f"list of {_describe_type(schema['items']).replace('number', 'numbers')}"
    bounds = [f"{sign} {schema[name]:,}" for name, sign in _BOUNDS.items() if name in schema]
    return f"{_TYPES.get(kind, kind)} {' and '.join(bounds)}".strip()


def _show(value: Any) -> str:
    """Return a value as it is written in a recipe, or nothing if it is empty."""
    if value in (None, "", [], {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(updated(page), "utf-8")
