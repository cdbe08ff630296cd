"""Kyoto University's shogi NE corpus: tagged comments in game records. A game is a group."""

from typing import override

from jbert_recipes.corpus.builder import EntityBuilder
from jbert_recipes.corpus.formats.annotated import GAME_SUFFIXES
from jbert_recipes.corpus.sources.scripts import About


class ShogiNer(EntityBuilder):
    """Reads the user's copy of the corpus."""

    ABOUT = About(
        description="Shogi commentary with named entities, labelled at Kyoto University",
        homepage="http://www.lsta.media.kyoto-u.ac.jp/",
        terms="Commentary belongs to its writers and their papers, and may not be redistributed.",
        forbids="copies",
        citation="Mori et al. A Japanese Chess Commentary Corpus. LREC 2016.",
    )

    @override
    def wants(self, name: str) -> bool:
        return name.lower().endswith((*GAME_SUFFIXES, ".iob2", ".txt"))
