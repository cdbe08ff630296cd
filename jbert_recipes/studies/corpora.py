"""What a study measures on its unlabelled text."""

import json
from itertools import compress, islice
from pathlib import Path
from typing import Any

from jbert_recipes.commands.evaluate import evaluate
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import warn
from jbert_recipes.runs.seen_text import SeenText
from jbert_recipes.studies.arms import Corpus, Pretrained
from jbert_recipes.studies.store import write_rows
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.corpus_statistics import count_shard_words, inspect_documents, total
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.tokenize import to_words

_MOST_DOCUMENTS = 2000
_COUNTS = ("lines", "characters", "sentences_over_4096_bytes", "cut_anywhere")


def corpus_figures(
    corpus: Corpus, arm: Pretrained, folder: Path, workers: int | None
) -> dict[str, int]:
    """Under that arm's sentence rules and analyser, or MeCab if it has none."""
    handling = load_vocabulary(str(folder)).handling or Handling()
    documents, rules = corpus.documents, arm.keys.text.rules
    raw = inspect_documents(documents, rules, workers)
    return {
        "documents": sum(map(len, raw)),
        **count_shard_words(to_words(documents, rules, handling, workers)),
        **{name: total(raw, name) for name in _COUNTS},
    }


def domain_scores(
    model: str, corpus: Corpus, holder: Path, scratch: Path, tokens: int, workers: int | None
) -> dict[str, Any]:
    """MLM scores on the documents of `corpus` that the model in `holder` held out for its test."""
    test = set(json.loads((holder / "local/splits.json").read_bytes())["test"])
    rows = (row for table in corpus.documents for row in table.select(["id", "text"]).to_pylist())
    tested = list(islice((row for row in rows if row["id"] in test), 2 * _MOST_DOCUMENTS))
    is_seen = SeenText.of(holder).has_copy(row["text"] for row in tested)
    write_rows(scratch, islice(compress(tested, ~is_seen), _MOST_DOCUMENTS))
    try:
        return evaluate(model, scratch, tokens=tokens, length=128, workers=workers)
    except JbertError as error:  # an encoder need not be a masked LM
        warn(f"No whole-word accuracy for this arm: {error}")
        return {}
    finally:
        scratch.unlink()
