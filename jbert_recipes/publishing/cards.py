"""Model cards. Every figure in one comes from the run's metrics and recipe."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from jbert_recipes.bundled import bundled
from jbert_recipes.corpus.scripts import About
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.saving import has_own_code
from jbert_recipes.training.recipes import Recipe

_PIPELINES = {
    "pretrain": "fill-mask",
    "classify": "text-classification",
    "ner": "token-classification",
}
_LIBRARIES = ("jbert-recipes", "torch", "transformers", "tokenizers")
_PACKAGES = {"mecab": ["fugashi"], "jumanpp": ["pyknp", '"setuptools<81"'], "kytea": ["vaporetto"]}


def library_versions(handling: Handling | None) -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | (handling.versions() if handling else {})


def write_card(
    folder: Path,
    recipe: Recipe,
    metrics: dict[str, Any],
    scripts: list[About | None],
    handling: Handling | None,
) -> None:
    from huggingface_hub import ModelCardData

    header = ModelCardData(
        language="ja",
        library_name="transformers",
        pipeline_tag=_PIPELINES[recipe.task],
        tags=["jbert-recipes"],
    )
    records = recipe.corpus if isinstance(recipe.corpus, list) else [recipe.corpus]
    card = _template(recipe.task).render(
        header=header.to_yaml(),
        recipe=recipe,
        metrics=metrics,
        corpora=list(zip(scripts, records, strict=True)),
        handling=handling,
        packages=_packages(handling),
        trust=", trust_remote_code=True" if has_own_code(folder) else "",
    )
    (folder / "README.md").write_text(card, "utf-8")


def dataset_card(name: str, about: About | None, figures: dict[str, Any]) -> str:
    return _template("dataset").render(name=name, script=about, **figures)


def _template(name: str) -> Template:
    environment = Environment(
        loader=FileSystemLoader(bundled("model_cards")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        text=_as_text, count="{:,.0f}".format, score="{:.4f}".format, percent="{:.3%}".format
    )
    return environment.get_template(f"{name}.md")


def _packages(handling: Handling | None) -> list[str]:
    if handling is None:
        return []
    dictionary = [] if handling.has_files or not handling.dictionary else [handling.dictionary]
    return _PACKAGES.get(handling.analyser, []) + dictionary


def _as_text(value: str) -> str:
    """A user's string as Markdown that shows exactly that string, even in a table."""
    return re.sub(r"[!-,./:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", " ".join(value.split()))
