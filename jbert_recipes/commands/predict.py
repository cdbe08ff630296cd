"""`jbert predict`."""

import os
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from jbert_recipes.commands.arguments import (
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
from jbert_recipes.inputs import as_list

type Format = Annotated[str, Argument("FORMAT", parsed_as=Literal["jsonl", "csv", "doccano"])]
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
        format: jsonl, csv or doccano. By default csv for a .csv file, and otherwise jsonl.
        with_text: Each result includes its document's text, unless that is turned off here.

    Returns:
        An iterator of the results, one for each document; or with `out`, how many were written.
    """
    from jbert_recipes.corpus.documents import ReadOptions
    from jbert_recipes.inference.batch import predict_documents

    return predict_documents(
        os.fspath(model),
        as_list(files),
        texts=texts,
        out=None if out is None else os.fspath(out),
        format=format,
        with_text=with_text,
        precision=precision,
        options=ReadOptions.of(text_column, None, group_column, skip_bad, encoding, verbatim=True),
    )
