"""Getting a model's curve for `--recall`: the one that it stores, or one from labelled data."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.report import not_reporting
from jbert_recipes.corpus.sources.resolve import find_source
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.predictor import Predictor
from jbert_recipes.inference.recall import CURVE, Curve, measure_curve
from jbert_recipes.inputs import CorpusInput
from jbert_recipes.progress import bar, say, warn
from jbert_recipes.runs.seen_text import SeenText
from jbert_recipes.tasks.scores import Example, Prediction
from jbert_recipes.tokens.model_files import model_json


def curve_of(predictor: Predictor, validation: CorpusInput | None) -> Curve:
    """Return the curve that the model of `predictor` stores, or measure it on `validation`."""
    model = predictor.model
    assert model
    if validation is None:
        if curve := (model_json(model, "metrics.json") or {}).get(CURVE):
            return dict(curve)
        raise JbertError(
            f"{model} has no saved curve for --recall; give --validation DATA, with the data that "
            "it was fine-tuned on or other labelled text"
        )
    documents = _held_out(predictor, validation)

    def predicted() -> Iterator[tuple[Example, Prediction]]:
        rows = (
            Document(**row) for batch in documents.to_batches(1000) for row in batch.to_pylist()
        )
        for chunk, _, predictions in predictor.chunks(rows, predictor.task.predict_with_tokens):
            yield from zip(map(vars, chunk), predictions, strict=True)

    with bar("Validating", len(documents), " documents", iterable=predicted()) as pairs:
        return measure_curve(pairs)


def _held_out(predictor: Predictor, data: CorpusInput) -> pa.Table:
    """Return the validation split of the model's data, or what it has not seen of other data."""
    model = predictor.model
    assert model
    source, recipe = find_source(data, labelled=True), predictor.task.recipe
    is_same = [record.sha256 for record in recipe.records] == [source.sha256]
    reading = ReadOptions(**recipe.reading.model_dump()) if is_same else ReadOptions()
    options = predictor.task.read_options(recipe, reading, predictor.takes_words)
    with not_reporting():  # whose lines name files
        documents = pa.concat_tables(
            read_documents(source, options if is_same else replace(options, offsets="auto"))
        )
    is_kept = predictor.task.select_examples(documents)
    if is_same and (splits := Path(model, "local/splits.json")).is_file():
        ids = set(json.loads(splits.read_bytes())["validation"])
        is_kept = is_kept & np.array([name in ids for name in documents["id"].to_pylist()])
    elif (seen := SeenText.of(model)).last_run:
        is_kept = is_kept & ~seen.has_sentences(documents["text"].to_pylist())
        is_kept = is_kept & ~seen.has_group(documents["group"].to_pylist())
    elif is_same:
        raise JbertError(
            f"{model} was trained on the data in --validation, and has no local/ folder to say on "
            "which part; give labelled text that it has not seen"
        )
    else:
        warn("The model has no record of its training text, so --validation must hold none.")
    if not is_kept.any():
        raise JbertError("the model has seen all of the text in --validation; give other text")
    say(f"Validating on the {is_kept.sum():,} of {len(is_kept):,} documents that are held out.")
    return documents.filter(is_kept)
