"""A corpus as a `datasets.Dataset`."""

from typing import TYPE_CHECKING

from jbert_recipes.commands.arguments import (
    Corpus,
    Encoding,
    GroupColumn,
    LabelColumns,
    SkipBad,
    TextColumns,
    Workers,
)
from jbert_recipes.commands.declaring import command

if TYPE_CHECKING:
    import datasets

type Dataset = datasets.Dataset


@command
def load_corpus(
    corpus: Corpus,
    *,
    text_column: TextColumns | None = None,
    label_column: LabelColumns | None = None,
    group_column: GroupColumn | None = None,
    encoding: Encoding | None = None,
    skip_bad: SkipBad = False,
    workers: Workers | None = None,
) -> Dataset:
    """Read every document of a corpus, as training would read it.

    Returns:
        A Dataset that is memory-mapped from the cache. Multi-label data has a `labels` column,
        and pairs of texts have a `text_pair` column.
    """
    from jbert_recipes.corpus.documents import ReadOptions, used_columns
    from jbert_recipes.corpus.reading import read_documents
    from jbert_recipes.corpus.sources.resolve import find_source

    options = ReadOptions.of(
        text_column, label_column, group_column, skip_bad, encoding, labelled=True, spans="kept"
    )
    documents = read_documents(find_source(corpus), options, workers)
    optional = ("labels", "text_pair")
    unused = set(optional).difference(used_columns(documents, optional))
    return documents.dataset().remove_columns(["symbols", "notes", "owners", *sorted(unused)])
