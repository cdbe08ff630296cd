"""`jbert tokenize`."""

import os
from pathlib import Path
from typing import Any

from jbert_recipes.config.base import CardConfig
from jbert_recipes.corpus.dataset_folder import check_out, write_dataset_folder
from jbert_recipes.corpus.documents import Columns, ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.licences import about_of
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.publishing.cards import dataset_card
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.statistics import count_tokens
from jbert_recipes.tokens.tokenize import to_ids, to_words


def tokenize(
    corpus: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    text_column: Columns = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, int]:
    """Write a dataset folder of `id` and `input_ids`, one list for each sentence; return counts."""
    source, vocabulary = find_source(corpus), load_vocabulary(os.fspath(model))
    check_out(Path(out), None)
    options = ReadOptions.of(text_column, skip_bad=skip_bad, encoding=encoding)
    documents = read_documents(source, options, workers)
    words = to_words(documents, SentenceRules(), vocabulary.handling, workers)
    ids = to_ids(words, vocabulary, workers)
    counts = count_tokens(ids, vocabulary.special.unk)

    facts: dict[str, Any] = {
        **counts,
        "columns": ["id", "input_ids"],
        "vocabulary": vocabulary.sha256,
    }
    facts |= {
        "sha256": source.sha256,
        **dict.fromkeys(("name", "config", "seed", "labels", "entities")),
    }
    card = dataset_card(about_of(source, documents), facts, CardConfig())
    tables = (a.append_column("split", b["split"]) for a, b in zip(ids, documents, strict=True))
    write_dataset_folder(Path(out), tables, card, {})
    return counts
