"""What a study measures on its unlabelled text."""

import json
from itertools import compress, islice
from pathlib import Path
from typing import Any

from jbert_recipes.commands.evaluate import evaluate
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import warn
from jbert_recipes.runs.seen_text import SeenText
from jbert_recipes.studies.arms import PretrainedArm, StudyCorpus
from jbert_recipes.studies.store import write_rows
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.corpus_statistics import (
    count_sentences_and_words,
    inspect_documents,
    sum_column,
)
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.tokenize import to_words

_MAX_DOCUMENTS = 2000
_COUNTS = ("lines", "characters", "sentences_over_4096_bytes", "cut_anywhere")


def count_corpus(
    corpus: StudyCorpus, arm: PretrainedArm, folder: Path, workers: int | None
) -> dict[str, int]:
    """Count a corpus's documents, sentences, words and characters.

    Args:
        corpus: The corpus to count.
        arm: The arm whose sentence rules apply.
        folder: That arm's model. Its analyser finds the words, or MeCab does if it has none.
        workers: The number of processes, or None for one on each core.
    """
    handling = load_vocabulary(str(folder)).handling or Handling()
    documents, rules = corpus.documents, arm.recipe.text.rules
    raw = inspect_documents(documents, rules, workers)
    return {
        "documents": sum(map(len, raw)),
        **count_sentences_and_words(to_words(documents, rules, handling, workers)),
        **{name: sum_column(raw, name) for name in _COUNTS},
    }


def domain_scores(
    model: str,
    corpus: StudyCorpus,
    pretrained: Path,
    scratch: Path,
    tokens: int,
    workers: int | None,
) -> dict[str, Any]:
    """Return a model's MLM scores on held-out domain text, or nothing if it cannot be scored.

    Args:
        model: The folder or Hub id of the model to score.
        corpus: The domain's corpus.
        pretrained: The folder of a model that was pretrained on it, whose test documents are used.
        scratch: A file for those documents, which is deleted afterwards.
        tokens: About how many tokens to score.
        workers: The number of processes, or None for one on each core.
    """
    test = set(json.loads((pretrained / "local/splits.json").read_bytes())["test"])
    rows = (row for table in corpus.documents for row in table.select(["id", "text"]).to_pylist())
    tested = list(islice((row for row in rows if row["id"] in test), 2 * _MAX_DOCUMENTS))
    is_seen = SeenText.of(pretrained).has_copy(row["text"] for row in tested)
    write_rows(scratch, islice(compress(tested, ~is_seen), _MAX_DOCUMENTS))
    try:
        return evaluate(model, scratch, tokens=tokens, length=128, workers=workers)
    except JbertError as error:  # an encoder need not be a masked LM
        warn(f"No whole-word accuracy for this arm: {error}")
        return {}
    finally:
        scratch.unlink()
