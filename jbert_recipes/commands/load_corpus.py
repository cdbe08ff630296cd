"""A corpus as a `datasets.Dataset`."""

import os
from typing import TYPE_CHECKING

from jbert_recipes.corpus.documents import Columns, ReadOptions, used_columns
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source

if TYPE_CHECKING:
    from datasets import Dataset


def load_corpus(
    corpus: str | os.PathLike[str],
    *,
    text_column: Columns = None,
    label_column: Columns = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> Dataset:
    """Every document of `corpus`, memory-mapped from the cache, as training would read it.

    Multi-label data has a `labels` column, and pairs of texts have a `text_pair` column.
    """
    options = ReadOptions.of(
        text_column, label_column, group_column, skip_bad, encoding, labelled=True
    )
    documents = read_documents(find_source(corpus), options, workers)
    optional = ("labels", "text_pair")
    unused = set(optional).difference(used_columns(documents, optional))
    return documents.dataset().remove_columns(["symbols", "notes", "owners", *sorted(unused)])
