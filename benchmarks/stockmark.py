"""Stockmark's sentences, split as `jbert ner` splits them."""

from pathlib import Path

from jbert_recipes.config.loading import load_recipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.tasks.dataset import SPLITS, read_labelled
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.scores import Example


def stockmark(data: Path) -> str:
    """Return the name by which commands read Stockmark from the folder `data`."""
    return f"stockmark_ner:{data / 'labelled/stockmark_ner.json'}"


def stockmark_splits(data: Path) -> dict[str, list[Example]]:
    """Return the sentences of each split, from the folder `data`."""
    source, recipe = find_source(stockmark(data), labelled=True), load_recipe(Ner.Recipe, None, {})
    dataset = read_labelled(Ner, recipe, source, ReadOptions(), None)
    return {name: dataset.rows(dataset.folds[0] == split) for name, split in SPLITS.items()}
