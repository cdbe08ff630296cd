"""`jbert tokenize`."""

import os
from pathlib import Path

from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.folder import check_free, write_dataset_folder
from jbert_recipes.corpus.reading import find_source, read_documents
from jbert_recipes.corpus.splits import key_of
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.statistics import count_tokens
from jbert_recipes.tokens.tokenize import to_ids, to_words


def tokenize(
    corpus: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    text_column: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, int]:
    """Write a dataset folder of `id` and `input_ids`, one list for each sentence; return counts."""
    source, vocabulary = find_source(corpus), load_vocabulary(os.fspath(model))
    options = ReadOptions(text_column, skip_bad=skip_bad)
    documents = read_documents(source, options, workers)
    words = to_words(documents, SentenceRules(), vocabulary.handling, workers)
    ids = to_ids(words, vocabulary, workers)
    counts = count_tokens(ids, vocabulary.special.unk)

    key = f"{key_of(ids.key):016x}"
    if check_free(Path(out), key):
        about = (
            "# Tokenized text\n\n"
            "`input_ids` has one list for each sentence, without special tokens. The ids give the "
            "text back, so they are as private as the text.\n\n"
            + "".join(f"- {name}: {count:,}\n" for name, count in counts.items())
            + f"- vocabulary's SHA-256: `{vocabulary.sha256}`"
        )
        write_dataset_folder(Path(out), key, ids, about)
    return counts
