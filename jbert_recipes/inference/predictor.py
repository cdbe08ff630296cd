"""A fine-tuned model at work on raw documents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

import numpy as np
import torch
import yaml
from numpy.typing import NDArray

from jbert_recipes.config.finetuning import (
    ClassifyRecipe,
    FineTuningRecipe,
    NerRecipe,
    load_stored,
    task_of,
)
from jbert_recipes.config.loading import load_recipe
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.in_memory import documents_from
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.long_documents import encode_in_pieces
from jbert_recipes.modeling.loading import context_length, load_config, load_model
from jbert_recipes.modeling.task_heads import NETWORKS
from jbert_recipes.storage.arrays import Ints
from jbert_recipes.tasks.base import Prediction, Task
from jbert_recipes.tasks.bio_decoding import tag_names
from jbert_recipes.tasks.classification import Classification
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.windows import EncodedTexts, Windows
from jbert_recipes.tokens.loading import load_vocabulary
from jbert_recipes.tokens.model_files import model_file
from jbert_recipes.tokens.offsets import places_of
from jbert_recipes.tokens.tokenize import ids_of
from jbert_recipes.training.hardware import start_hardware

Row = str | Mapping[str, Any]

# Enough to fill batches with windows of like length, and little enough to answer soon.
_CHUNK_CHARACTERS, _CHUNK_DOCUMENTS = 200_000, 4096


class Predictor:
    """Call it with a text, or with several. Offsets are code points of the text as it was given."""

    def __init__(self, model: str, precision: str = "auto") -> None:
        self._vocabulary = load_vocabulary(model)
        config = load_config(model)
        if (name := task_of(config.to_dict())) is None:
            raise JbertError(
                f"{model} is not fine-tuned; `jbert ner` or `jbert classify` does that"
            )
        self.keys = _keys(model, name, precision)
        self._hardware = start_hardware(self.keys)
        kind = NETWORKS[name]
        hf_model, fresh = load_model(kind.STOCK, model, config)
        if fresh:
            raise JbertError(f"{model} lacks weights that its config calls for, such as {fresh[0]}")
        self.keys.length = min(self.keys.length, context_length(hf_model))
        outputs = [config.id2label[number] for number in range(config.num_labels)]
        special = self._vocabulary.special
        if name == "ner":
            self.task: Task = Ner(_in_our_order(hf_model, outputs, model), self.keys, special)
        elif config.problem_type in (None, "single_label_classification") and outputs[1:]:
            self.task = Classification(outputs, self.keys, special)
        else:
            raise JbertError(f"{model} does not give one class to each document")
        self._model, self._network = model, kind(hf_model).to(self._hardware.device)
        self.takes_words = getattr(self._vocabulary.handling, "analyser", None) == "spaces"

    @overload
    def __call__(self, texts: Row) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, texts: os.PathLike[str] | Iterable[Row]) -> list[Prediction]: ...
    def __call__(self, texts: Any) -> Prediction | list[Prediction]:
        """A string is a text, a mapping a row with `text` and maybe `id`, and a `Path` is read."""
        results = list(self.stream(texts))
        return results[0] if isinstance(texts, str | Mapping) else results

    predict = __call__

    def stream(self, texts: Row | os.PathLike[str] | Iterable[Row]) -> Iterator[Prediction]:
        """The same results one by one, for any amount of text."""
        rows = [texts] if isinstance(texts, str | Mapping) else texts
        return self.results(
            documents_from(rows, ReadOptions(verbatim=True, spaced=self.takes_words))
        )

    def results(self, documents: Iterable[Document]) -> Iterator[Prediction]:
        for chunk, _, answers in self.chunks(documents):
            for document, answer in zip(chunk, answers, strict=True):
                yield _result(document, answer)

    def chunks(
        self, documents: Iterable[Document]
    ) -> Iterator[tuple[list[Document], EncodedTexts, list[Prediction]]]:
        for chunk in _chunked(documents):
            text = self._encode([document.text for document in chunk])
            yield chunk, text, self.task.answers(text, self._read)

    def _encode(self, texts: list[str]) -> EncodedTexts:
        rules = self.keys.text.rules
        if len(texts[0]) > _CHUNK_CHARACTERS:
            return encode_in_pieces(texts[0], rules, self._vocabulary, _CHUNK_CHARACTERS)
        encode = places_of if self.keys.task == "ner" else ids_of
        return EncodedTexts.of([encode(texts, rules, self._vocabulary)])

    def _read(
        self, text: EncodedTexts, windows: Windows
    ) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        batches = self._network.read(self._vocabulary.special, self._hardware, text, windows)
        for chosen, logits in batches:
            if not np.isfinite(logits).all():
                remedy = "its weights are damaged"
                if self.keys.precision != "fp32":
                    remedy += ", or it needs --precision fp32"
                raise JbertError(f"{self._model} gives outputs that are not finite: {remedy}")
            yield chosen, logits


def _chunked(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """A document that is longer than a chunk comes alone."""
    chunk, size = list[Document](), 0
    for document in documents:
        if chunk and len(document.text) > _CHUNK_CHARACTERS:
            yield chunk
            chunk = []
        chunk.append(document)
        size += len(document.text)
        if size >= _CHUNK_CHARACTERS or len(chunk) == _CHUNK_DOCUMENTS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _result(document: Document, answer: Prediction) -> Prediction:
    text = document.text
    if "entities" in answer:
        for entity in answer["entities"]:
            entity["text"] = text[entity["start"] : entity["end"]]
            entity["score"] = entity.pop("score")  # last in the row
    elif not text.strip():
        answer = {"label": None, "scores": {}}
    group = {} if document.group is None else {"group": document.group}
    return {"id": document.id, **group, **answer, "text": text}


def _keys(model: str, task: str, precision: str) -> FineTuningRecipe:
    """How the model was trained to read. Another's model gets the defaults."""
    kind: type[FineTuningRecipe] = NerRecipe if task == "ner" else ClassifyRecipe
    here = {"precision": precision, "micro_batch_tokens": "auto"}
    path = model_file(model, "recipe.yaml")
    try:
        written = path and yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise JbertError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    if not (path and isinstance(written, dict) and written.get("task") == task):
        return load_recipe(kind, task, here)
    return load_stored(kind, path, here)


def _in_our_order(hf_model: Any, outputs: list[str], model: str) -> list[str]:
    """The classes, with the head's rows put in the order of `tag_names`."""
    classes = list(dict.fromkeys(name[2:] for name in outputs if name != "O"))
    if sorted(outputs) != sorted(tag_names(classes)):
        raise JbertError(f"{model}'s tags are not O, and B- and I- for each class")
    if outputs != tag_names(classes):
        order = torch.tensor([outputs.index(name) for name in tag_names(classes)])
        for weight in hf_model.classifier.parameters():
            weight.data = weight.data[order]
    return classes
