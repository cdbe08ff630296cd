"""`jbert predict`."""

import os
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from jbert_recipes.commands.arguments import (
    Count,
    Documents,
    Encoding,
    File,
    GroupColumn,
    Model,
    Precision,
    SkipBad,
    TextColumns,
    Texts,
)
from jbert_recipes.commands.declaring import Argument, command
from jbert_recipes.commands.masking_arguments import Mask, Patterns, Recall, Validation
from jbert_recipes.inputs import as_list

type _Format = Literal["jsonl", "csv", "entities", "doccano", "label-studio"]
type Format = Annotated[str, Argument("FORMAT", parsed_as=_Format.__value__)]
type KeepColumns = Annotated[str | Sequence[str], Argument("NAME", parsed_as=list[str])]
type WithText = Annotated[bool, Argument(parsed_as=bool, flag="--no-text")]


@command
def predict(
    model: Model,
    files: Documents = (),
    *,
    texts: Texts | None = None,
    out: File | None = None,
    format: Format | None = None,
    with_text: WithText = True,
    keep_column: KeepColumns = (),
    mask: Mask = False,
    patterns: Patterns = (),
    recall: Recall | None = None,
    validation: Validation | None = None,
    unsure: Count | None = None,
    precision: Precision = "auto",
    text_column: TextColumns | None = None,
    group_column: GroupColumn | None = None,
    encoding: Encoding | None = None,
    skip_bad: SkipBad = False,
) -> Iterator[dict[str, Any]] | int:
    """Run a fine-tuned model over raw documents.

    Args:
        files: Files, folders or archives; - reads a text from each line of standard input. In
            Python, also a Dataset, DatasetDict or DataFrame.
        texts: Texts, which come after the files.
        out: The file to write; - is standard output, and is the command line's default.
        format: jsonl; csv, with a row for each document; entities, with a row for each entity;
            doccano; or label-studio. By default csv for a .csv file, entities for a tagger's .xlsx
            file, and otherwise jsonl.
        with_text: Each result includes its document's text, unless that is turned off here.
        keep_column: A column of the input to keep beside the results. By default a spreadsheet has
            all of them, except with --mask or --no-text.
        unsure: Give only the N documents that are most worth labelling, pre-filled for doccano, or
            in a .json file for Label Studio.

    Returns:
        An iterator of the results, one for each document; or with `out`, how many were written.
    """
    from jbert_recipes.corpus.documents import ReadOptions
    from jbert_recipes.inference.batch import predict_documents
    from jbert_recipes.inference.masking import MaskOptions

    kept = (keep_column,) if isinstance(keep_column, str) else tuple(keep_column)
    return predict_documents(
        os.fspath(model),
        as_list(files),
        texts=texts,
        out=None if out is None else os.fspath(out),
        format=format,
        with_text=with_text,
        masking=MaskOptions(mask, patterns, recall, validation),
        unsure=unsure,
        precision=precision,
        options=ReadOptions.of(
            text_column, None, group_column, skip_bad, encoding, verbatim=True, kept_columns=kept
        ),
    )
