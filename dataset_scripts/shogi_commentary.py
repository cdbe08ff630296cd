"""Commentary on shogi games: the comments in KIF and KI2 records, a document for each game."""

import re
from collections.abc import Iterator
from functools import partial
from typing import override

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.annotated import GAME_SUFFIXES
from jbert_recipes.corpus.read_tasks import Item, Part, Skipped
from jbert_recipes.corpus.sources.scripts import About

# `**`, `*#` and `*<analysis>` lines are what engines and their front ends write.
_COMMENT = re.compile(r"^\*(?![*#]|<analysis>)(.*\S.*)$", re.MULTILINE)
_EVENT = re.compile(r"^(?:表題|棋戦)[：:](.+)$", re.MULTILINE)


def _read_game(file: File) -> list[Item]:
    record = file.read_text()
    text = "\n".join(comment.strip() for comment in _COMMENT.findall(record))
    if not text:
        return [Skipped(f"{file.name} has no comments")]
    title = event[1].strip() if (event := _EVENT.search(record)) else None
    return [Document(file.name.rpartition(".")[0], text, file.name, title)]


class ShogiCommentary(CorpusBuilder):
    """Reads people's comments from game records, and leaves out engines' analysis."""

    ABOUT = About(
        description="Commentary on shogi games",
        homepage="http://www.lsta.media.kyoto-u.ac.jp/",
        terms="Commentary belongs to its writers and their papers, and may not be redistributed.",
        forbids="copies",
        citation="Mori et al. A Japanese Chess Commentary Corpus. LREC 2016.",
    )
    COLUMNS = ("title",)

    @override
    def wants(self, name: str) -> bool:
        return name.lower().endswith(GAME_SUFFIXES)

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterator[Part]:
        yield Part(file.size, partial(_read_game, file))
