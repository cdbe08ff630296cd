"""Dataset scripts: each holds only what is particular to one corpus."""

import runpy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jbert_recipes.bundled import bundled
from jbert_recipes.corpus.documents import Document


@dataclass(frozen=True)
class DatasetScript:
    """What a file in dataset_scripts/ assigns to `SCRIPT`."""

    description: str
    terms: str
    homepage: str | None = None
    citation: str | None = None
    clean: Callable[[Document], Document] | None = None
    generate: Callable[[], Iterable[Document]] | None = None  # for synthetic text, with no source


def script_paths() -> dict[str, Path]:
    return {path.stem: path for path in bundled("dataset_scripts").glob("[!_]*.py")}


@cache
def load_script(name: str) -> DatasetScript:
    script: DatasetScript = runpy.run_path(str(script_paths()[name]))["SCRIPT"]
    return script
