"""Cooking recipes: any ordinary files of them, or YouCook2-JP's captions, a document a video."""

from collections.abc import Iterator
from typing import Any, override

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.json_files import parse_json
from jbert_recipes.corpus.formats.registry import standard_parts
from jbert_recipes.corpus.read_tasks import Item, Part, parts_read_here
from jbert_recipes.corpus.sources.scripts import About
from jbert_recipes.errors import JbertError


def _is_youcook(file: File) -> bool:
    if not file.name.lower().endswith(".json"):
        return False
    with file.open() as stream:
        start = stream.peek().replace(b"\0", b"")[:1000]
    return b'"database"' in start and b'"annotations"' in start


def _videos(name: str, database: dict[str, Any]) -> Iterator[Item]:
    for key, video in database.items():
        try:
            text = "\n".join(step["sentence"] for step in video["annotations"])
        except KeyError, TypeError:
            yield JbertError(f"{name}, {key}: expected annotations, each with a sentence")
        else:
            yield Document(key, text, f"{name}, {key}")


class Recipes(CorpusBuilder):
    """Reads the user's files of recipes, and recognises YouCook2-JP among them."""

    ABOUT = About(
        description="Cooking recipes",
        homepage="https://www.nii.ac.jp/dsc/idr/",
        terms="Recipe sites lend their data for research, and it may not be redistributed.",
        forbids="copies",
    )

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterator[Part]:
        if _is_youcook(file):
            return parts_read_here(_videos(file.name, parse_json(file)["database"]))
        return standard_parts(file, options)
