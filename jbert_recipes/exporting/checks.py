"""Comparing an exported model with its source."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jbert_recipes.corpus.documents import TEXT_COLUMNS, Document, ReadOptions
from jbert_recipes.corpus.in_memory import DataInput, documents_from
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.evaluation import labelled_documents
from jbert_recipes.inference.onnx_backend import OnnxBackend
from jbert_recipes.inference.predictor import Predictor
from jbert_recipes.progress import bar, warn
from jbert_recipes.runs.model_folder import PREDICTIONS
from jbert_recipes.tasks.scores import Prediction, Scores

# Without --data, this much text is enough to show a real loss, and is read in under a minute.
_CHARACTERS, _CHARACTERS_OF_A_DOCUMENT = 50_000, 500
_DOCUMENTS_AT_ONCE = 64
_GRAPH_TOLERANCE = 1e-3
# Without labels: most answers that change are doubtful ones, and about as many get better as worse.
_CHANGES_FOR_EACH_LOSS = 5


def check_graph(backend: OnnxBackend, hf_model: Any, source: Predictor) -> None:
    """Fail unless a float32 graph gives plain transformers' logits, at several lengths.

    Args:
        backend: Runs the graph.
        hf_model: The model that the graph was made from.
        source: Its predictor, for the vocabulary and the longest window.
    """
    special, rng = source.task.special, np.random.default_rng(0)
    for lengths in ([source.task.recipe.length], [3, 8, 6]):
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        batch = {
            "input_ids": np.where(mask, rng.choice(special.ordinary, mask.shape), special.pad),
            "attention_mask": mask.astype(np.int64),
        }
        if getattr(hf_model.config, "type_vocab_size", 0) > 1:
            batch["token_type_ids"] = rng.integers(2, size=mask.shape)
        with torch.no_grad():
            inputs = {name: torch.from_numpy(values) for name, values in batch.items()}
            expected = hf_model(**inputs).logits.numpy()
        found, where = backend.logits(batch), mask if expected.ndim == 3 else slice(None)
        if np.abs(found - expected)[where].max() > _GRAPH_TOLERANCE * (1 + np.abs(expected).max()):
            raise JbertError(
                f"cannot export this {hf_model.config.model_type} model: its graph does not give "
                "the model's outputs"
            )


def documents_to_check(
    model: str, source: Predictor, data: DataInput | None, options: ReadOptions
) -> tuple[list[Document], str]:
    """Return documents on which to compare, and their kind: labelled, unlabelled, test or sample.

    Args:
        model: The source's folder or Hub id. Its test documents are used if there is no `data`.
        source: Its predictor.
        data: The user's documents, with or without labels.
        options: How to read those.
    """
    if data is not None:
        if isinstance(data, Iterable) and iter(data) is data:
            data = list(data)
        reading = replace(source.read_options(options), spans="kept")
        if not (documents := [d for d in documents_from(data, reading) if d.text.strip()]):
            raise JbertError("the data holds no text")
        if any(getattr(document, source.task.Scores.COLUMN) for document in documents):
            return labelled_documents(source, data, options), "labelled"
        return documents, "unlabelled"
    if (path := Path(model, PREDICTIONS)).is_file():
        with path.open("rb") as file:
            return _starts_of(map(json.loads, file)), "test"
    warn(
        "The model has no test documents with it, so the export is checked on synthetic text. "
        "Give your own with --data."
    )
    texts = [document.text for document in documents_from("sample", ReadOptions())]
    pairs = zip(texts, cycle(texts[1:]))
    rows = (dict(zip(source.task.TEXTS, pair, strict=False)) for pair in pairs)
    return _starts_of(rows), "sample"


def _starts_of(rows: Iterable[dict[str, Any]]) -> list[Document]:
    documents, size = list[Document](), 0
    for row in rows:
        text, pair = (
            value and value[:_CHARACTERS_OF_A_DOCUMENT] for value in map(row.get, TEXT_COLUMNS)
        )
        documents.append(Document(str(len(documents)), text or "", text_pair=pair))
        if (size := size + len(text or "")) >= _CHARACTERS:
            break
    return documents


def answers_of(predictor: Predictor, documents: Sequence[Document], name: str) -> list[Prediction]:
    """Return the predictions of `predictor` for the `documents`. `name` is the progress bar's."""
    answers = list[Prediction]()
    with bar(name, len(documents), " documents") as progress:
        for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
            for *_, predictions in predictor.chunks(documents[start : start + _DOCUMENTS_AT_ONCE]):
                answers += predictions
                progress.update(len(predictions))
    return answers


def agreement(
    scores: type[Scores], source: Sequence[Prediction], exported: Sequence[Prediction]
) -> dict[str, Any]:
    """Compare the answers of the `source` and the `exported` model, which `scores` tells apart.

    Returns:
        `answers`, the source's number of entities or labels; `changed`, the mean of how many each
        model has that the other lacks; and `agreement`, the F1 of either against the other.
    """
    pairs = [
        (scores.mentions(theirs), scores.mentions(ours))
        for theirs, ours in zip(source, exported, strict=True)
    ]
    differing = sum(len(theirs ^ ours) for theirs, ours in pairs)
    total = sum(len(theirs) + len(ours) for theirs, ours in pairs)
    return {
        "answers": sum(len(theirs) for theirs, _ in pairs),
        "changed": differing / 2,
        "agreement": 1 - differing / max(1, total),
    }


def compare(
    source: Predictor, exported: Predictor, documents: list[Document], kind: str
) -> dict[str, Any]:
    """Run both models on the `documents`, whose `kind` is from `documents_to_check`.

    Returns:
        What `agreement` gives, and if there are labels, the scores of `source` and `exported`.
    """
    answers = {
        "source": answers_of(source, documents, "Running the source"),
        "exported": answers_of(exported, documents, "Running the export"),
    }
    task = source.task
    check = {"text": kind, "documents": len(documents), **agreement(task.Scores, *answers.values())}
    if kind == "labelled":
        gold = list(map(vars, documents))
        scores = {name: task.Scores.of(gold, rows).overall() for name, rows in answers.items()}
        check |= {"score": task.SCORE, **scores}
    elif not check["answers"]:
        warn("The source finds nothing in this text, so the check says little. Give --data.")
    return check


def loss_beyond(check: dict[str, Any], tolerance: float) -> str | None:
    """Say what the export has lost, if the `check` from `compare` shows more than `tolerance`.

    One changed answer is never too many, because it can be a tie.
    """
    if check["changed"] <= 1:
        return None
    if name := check.get("score"):
        before, after = check["source"][name], check["exported"][name]
        is_lost = before - after > tolerance
        return f"its {name} is {after:.4f}, and the source's is {before:.4f}" if is_lost else None
    if 1 - check["agreement"] > _CHANGES_FOR_EACH_LOSS * tolerance:
        return f"only {check['agreement']:.1%} of its answers agree with the source's"
    return None
