"""Stockmark's Wikipedia NER dataset. The sentences of a page are a group."""

from typing import override

from jbert_recipes.corpus.builder import EntityBuilder
from jbert_recipes.corpus.sources.scripts import About

_HOME = "stockmarkteam/ner-wikipedia-dataset"


class StockmarkNer(EntityBuilder):
    """Downloads and reads `ner.json`."""

    ABOUT = About(
        description="Wikipedia sentences with named entities, labelled by Stockmark",
        homepage=f"https://github.com/{_HOME}",
        terms="CC BY-SA 3.0",
        citation="近江崇宏. Wikipediaを用いた日本語の固有表現抽出のデータセットの構築. 2021.",
        licence="cc-by-sa-3.0",
    )

    @override
    def urls(self) -> list[str]:
        return [f"https://raw.githubusercontent.com/{_HOME}/main/ner.json"]

    @override
    def wants(self, name: str) -> bool:
        return name.lower().endswith((".json", ".jsonl"))
