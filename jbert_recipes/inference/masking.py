"""A predictor that hides what it finds."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, override

from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.errors import JbertError
from jbert_recipes.inference.folded_text import StringFinder
from jbert_recipes.inference.hiding import Find, Hider, copies, finds_in, merged, replaced
from jbert_recipes.inference.patterns import Patterns, PatternSource
from jbert_recipes.inference.predictor import Predictor, load_predictor
from jbert_recipes.inference.recall import choose_threshold
from jbert_recipes.inference.validation import curve_of
from jbert_recipes.inputs import CorpusInput
from jbert_recipes.tasks.scores import Prediction

_NO_ENTITIES: Prediction = {"entities": []}


@dataclass(frozen=True)
class MaskOptions:
    """The arguments that `predict` and `load` have for masking."""

    mask: bool = False
    patterns: PatternSource | Sequence[PatternSource] = ()
    recall: float | None = None
    validation: CorpusInput | None = None

    def __post_init__(self) -> None:
        if self.recall is not None and not 0 < self.recall < 1:
            raise JbertError("--recall is a fraction above 0 and below 1, such as 0.98")
        if self.validation is not None and self.recall is None:
            raise JbertError("--validation is only for setting --recall; give that too")

    def load(self, model: str, precision: str) -> Predictor:
        """Load the folder or Hub id `model` in this `precision`, to mask if these options ask."""
        if not (self.mask or self.patterns or self.recall):
            return load_predictor(model, precision)
        sources = self.patterns
        patterns = Patterns(
            [sources] if isinstance(sources, str | os.PathLike | Mapping) else sources
        )
        predictor = load_predictor(model, precision)
        if not predictor.task.NEEDS_OFFSETS:
            raise JbertError(
                f"{model} finds no entities; --mask, --patterns and --recall need a model from "
                "`jbert ner`"
            )
        threshold = None
        if self.recall:
            threshold = choose_threshold(curve_of(predictor, self.validation), self.recall)
        return MaskingPredictor(predictor, patterns, threshold, self.mask)


class MaskingPredictor(Predictor):
    """Finds all that is to be hidden in a document, and replaces it or gives it as `entities`.

    Args:
        predictor: The tagger.
        patterns: What is hidden besides the tagger's entities.
        threshold: A token is hidden if it is this likely to be in an entity. With None, only the
            predicted entities are.
        replaces: Whether the results hold the masked text, or only show what would be masked.
    """

    def __init__(
        self, predictor: Predictor, patterns: Patterns, threshold: float | None, replaces: bool
    ) -> None:
        super().__init__(predictor.task, predictor.vocabulary, predictor.run_model, predictor.model)
        self._patterns, self._threshold, self._replaces = patterns, threshold, replaces

    @override
    def read_options(self, options: ReadOptions) -> ReadOptions:
        return replace(super().read_options(options), counts_only=self._replaces)

    @override
    def results(self, documents: Iterable[Document]) -> Iterator[Prediction]:
        if self._replaces:
            return self._masked(documents)
        return (
            self.result(document, {"entities": hider.spans()[0]})
            for document, hider in self._hiders(documents)
        )

    def _hiders(self, documents: Iterable[Document]) -> Iterator[tuple[Document, Hider]]:
        """The cells that are kept beside a masked text are read by the model too."""

        def cells(document: Document) -> list[Document]:
            return [Document("", cell) for cell in document.cells.values() if self._replaces]

        parts = (part for document in documents for part in (document, *cells(document)))
        found = (
            (part, finds_in(part.text, prediction, self._threshold, self._patterns))
            for chunk, _, predictions in self.chunks(parts, self.task.predict_with_tokens)
            for part, prediction in zip(chunk, predictions, strict=True)
        )
        for document, finds in found:
            whole = [(document, finds), *islice(found, len(cells(document)))]
            yield document, Hider([part.text for part, _ in whole], [each for _, each in whole])

    def _masked(self, documents: Iterable[Document]) -> Iterator[Prediction]:
        errors, strings, groups = list[Exception](), dict[str, Find](), dict[str, str]()

        def until_error[T](items: Iterable[T]) -> Iterator[T]:
            """An error may name a file or quote a row, so it waits until its names are known."""
            try:
                yield from items
            except (JbertError, OSError) as error:
                errors.append(error)

        hiders = until_error(self._hiders(until_error(documents)))
        for number, (document, hider) in enumerate(hiders, 1):
            spans, *cell_spans = hider.spans()
            is_named = bool(self._spans_in(document.id, hider.strings))
            row: Prediction = {"id": f"#{number}" if is_named else document.id}
            if document.group is not None:  # a patient's name or number, which other rows share
                row["group"] = groups.setdefault(document.group, str(len(groups) + 1))
            row["masked"] = dict(Counter(span["label"] for span in spans))
            if document.cells:
                cells = map(replaced, document.cells.values(), cell_spans, strict=True)
                row["columns"] = dict(zip(document.cells, cells, strict=True))
            yield row | {"text": replaced(document.text, spans)}
            strings.update(hider.hidden())
        if errors:
            # A lone letter or digit says nothing here, and hiding it would spoil the message.
            known = StringFinder(p for p in strings.items() if len(p[0]) > 1 or not p[0].isascii())
            message = str(errors[0])
            raise JbertError(replaced(message, self._spans_in(message, known)))

    def _spans_in(self, text: str, strings: StringFinder[Find]) -> list[dict[str, Any]]:
        return merged([*finds_in(text, _NO_ENTITIES, None, self._patterns), *copies(strings, text)])
