"""A page that shows a model's mistakes in context. It holds text, so it is private."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from jbert_recipes.storage.disk import replacing
from jbert_recipes.tasks.error_analysis import Mistakes

_MARK = b'<meta name="generator" content="jbert-recipes">'


def write_error_page(
    path: Path, overall: dict[str, float], details: dict[str, Any], mistakes: Mistakes
) -> None:
    """Write the page at `path`, with the `overall` scores, their `details` and the `mistakes`."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["score"] = "{:.4f}".format
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    with replacing(path) as file:
        file.writelines(template.generate(overall=overall, details=details, mistakes=mistakes))


def is_error_page(path: Path) -> bool:
    """Return whether the file at `path` is such a page, and so may be replaced."""
    with path.open("rb") as file:
        return _MARK in file.read(1000)
