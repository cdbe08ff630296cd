"""`jbert evaluate` for a pretrained model."""

import math
from typing import Any

from jbert_recipes.config.base import Recipe
from jbert_recipes.config.loading import validate
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.errors import JbertError
from jbert_recipes.inputs import CorpusInput
from jbert_recipes.logs import quiet_transformers
from jbert_recipes.pretraining.evaluation.passages import PASSAGE_CHARACTERS, choose_passages
from jbert_recipes.progress import warn
from jbert_recipes.runs.seen_text import SeenText
from jbert_recipes.storage.shards import Shards
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.selection import select_all_as_test
from jbert_recipes.tokens.stream import TokenStream, to_streams
from jbert_recipes.tokens.tokenize import to_ids, to_words
from jbert_recipes.tokens.vocabulary import Vocabulary


def masked_scores(
    model: str,
    data: CorpusInput,
    tokens: int,
    length: int,
    options: ReadOptions,
    precision: str,
    workers: int | None,
) -> dict[str, Any]:
    """Score a masked language model on a fixed sample of a corpus.

    Args:
        model: The model's folder or Hub id.
        data: The corpus.
        tokens: About how many tokens to score.
        length: The tokens in an instance, unless the model's limit is lower.
        options: How the corpus is read.
        precision: A value for the recipe key `precision`.
        workers: How many processes prepare the text, or None to choose.

    Returns:
        The scores, and figures that describe the corpus.
    """
    if length < 8 or tokens < 1:
        raise JbertError("the length must be at least 8, and the tokens at least 1")
    source, recipe = find_source(data), validate(Recipe, {"precision": precision})
    vocabulary = load_vocabulary(model)
    documents = read_documents(source, options, workers)
    words = to_words(documents, SentenceRules(), vocabulary.handling, workers)
    stream = to_streams(to_ids(words, vocabulary, workers), select_all_as_test(words)).test
    if not len(stream.token_ids):
        raise JbertError(f"{model}'s tokenizer finds no tokens in {source.name}")

    figures: dict[str, Any] = stream.statistics(vocabulary.special)
    figures["tokens_per_sentence"] = figures["tokens"] / figures["sentences"]
    if (seen := SeenText.of(model)).last_run:
        texts = (text for table in documents for text in table["text"].to_pylist())
        overlap = int(seen.has_copy(texts).sum())
        figures["trained_on_documents"] = overlap
        if overlap:
            warn(
                f"The model was trained on {overlap:,} of these documents, so scores are too high."
            )
    with quiet_transformers():
        scores = _score(model, recipe, vocabulary, documents, stream, tokens, length, workers)
    return scores | figures | {"synthetic": source.is_synthetic}


def _score(
    model: str,
    recipe: Recipe,
    vocabulary: Vocabulary,
    documents: Shards,
    stream: TokenStream,
    tokens: int,
    length: int,
    workers: int | None,
) -> dict[str, Any]:
    from jbert_recipes.modeling.loading import context_length
    from jbert_recipes.modeling.masked_lm import wrap_masked_lm
    from jbert_recipes.pretraining.evaluation.mlm import Scorer
    from jbert_recipes.pretraining.evaluation.whole_words import whole_word_scores
    from jbert_recipes.pretraining.init.from_pretrained import load_masked_lm
    from jbert_recipes.training.hardware import start_hardware

    hf_model, nsp = load_masked_lm(model, vocabulary.special)
    passages = choose_passages(documents, math.ceil(tokens / PASSAGE_CHARACTERS), workers)
    hardware = start_hardware(recipe)
    network, limit = wrap_masked_lm(hf_model).to(hardware.device), context_length(hf_model)
    scorer = Scorer(network, vocabulary.special, hardware, "other_document" if nsp else None)
    length = min(length, limit)
    with hardware.tuned():
        return {
            **scorer.score(stream, length, tokens),
            **whole_word_scores(network, vocabulary, passages, limit, hardware),
            "length": length,
        }
