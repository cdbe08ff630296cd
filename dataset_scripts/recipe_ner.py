"""Kyoto University's recipe NE corpus: a sentence of `word/TAG` on each line."""

from typing import override

from jbert_recipes.corpus.builder import EntityBuilder
from jbert_recipes.corpus.sources.scripts import About


class RecipeNer(EntityBuilder):
    """Reads the user's copy of the corpus."""

    ABOUT = About(
        description="Recipe sentences with named entities, labelled at Kyoto University",
        homepage="http://www.lsta.media.kyoto-u.ac.jp/",
        terms="The recipes are lent for research, and may not be redistributed.",
        forbids="copies",
        citation="Mori et al. Flow Graph Corpus from Recipe Texts. LREC 2014.",
    )

    @override
    def wants(self, name: str) -> bool:
        return name.lower().endswith((".iob2", ".txt"))
