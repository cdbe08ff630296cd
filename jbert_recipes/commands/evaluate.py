"""`jbert evaluate`."""

import os
from pathlib import Path
from typing import Any

from jbert_recipes.config.finetuning import task_of
from jbert_recipes.corpus.documents import Columns, Offsets, ReadOptions
from jbert_recipes.corpus.in_memory import DataInput
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.evaluation import file_scores, model_scores
from jbert_recipes.pretraining.evaluation.run import masked_scores
from jbert_recipes.tasks.error_page import is_error_page
from jbert_recipes.tokens.model_files import check_model, model_json


def evaluate(
    model: str | os.PathLike[str],
    data: DataInput,
    *,
    errors: str | os.PathLike[str] | None = None,
    offsets: Offsets = "auto",
    precision: str = "auto",
    tokens: int = 250_000,
    length: int = 512,
    text_column: Columns = None,
    label_column: Columns = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """The scores of a model on `data`, or those of a file of any system's predictions for it.

    A fine-tuned model is scored on every document of labelled files or rows, and `errors` is an
    HTML page of its mistakes to write.

    A pretrained model is scored on a fixed sample of about `tokens` tokens, in instances of
    `length` tokens or the model's limit if that is lower. Of its scores, only
    `whole_word_accuracy` can be compared between vocabularies.
    """
    model, page = os.fspath(model), None if errors is None else Path(errors)
    options = ReadOptions.of(
        text_column, label_column, group_column, skip_bad, encoding, offsets=offsets
    )
    if page and page.exists() and not is_error_page(page):
        raise JbertError(f"{page} exists and is not a page of errors; choose another --errors")
    if Path(model).is_file():
        return file_scores(model, data, options, page)
    check_model(model)
    if task_of(model_json(model, "config.json") or {}):
        return model_scores(model, data, options, precision, page)
    if page or not isinstance(data, str | os.PathLike):
        raise JbertError(f"{model} is not fine-tuned, so it takes a corpus's path and no --errors")
    return masked_scores(model, data, tokens, length, options, precision, workers)
