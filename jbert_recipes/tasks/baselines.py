"""What can be had without a BERT. One that does not beat these is not earning its cost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jbert_recipes.tasks.base import Prediction

_LONGEST_ENTRY = 100
NAMES = {"classify": "TF-IDF", "ner": "dictionary"}


def baseline_answers(
    task: str,
    train: Sequence[Prediction],
    test: Sequence[Prediction],
    terms: Callable[[Prediction], list[Any]],
) -> list[Prediction]:
    """`terms` gives a document's words or subwords."""
    if task == "classify":
        return _tfidf(train, test, terms)
    dictionary = _dictionary(train)
    return [{"entities": list(dictionary.find(row["text"]))} for row in test]


def _tfidf(
    train: Sequence[Prediction],
    test: Sequence[Prediction],
    terms: Callable[[Prediction], list[Any]],
) -> list[Prediction]:
    """A linear SVM on the TF-IDF of whole documents."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    labels = [row["label"] for row in train]
    if len(set(labels)) < 2:
        return [{"label": labels[0]}] * len(test)
    vectorizer = TfidfVectorizer(analyzer=terms, sublinear_tf=True)
    model = LinearSVC(random_state=0).fit(vectorizer.fit_transform(train), labels)
    return [{"label": own} for own in model.predict(vectorizer.transform(test)).tolist()]


class _Dictionary:
    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels
        sizes = defaultdict(set)
        for entry in labels:
            sizes[entry[0]].add(len(entry))
        self._sizes = {first: sorted(own, reverse=True) for first, own in sizes.items()}

    def find(self, text: str) -> Iterator[Prediction]:
        """The longest entry at each place, from left to right."""
        end = 0
        for start, first in enumerate(text):
            for size in self._sizes.get(first, ()) if start >= end else ():
                if start + size <= len(text) and (
                    label := self.labels.get(text[start : start + size])
                ):
                    end = start + size
                    yield {"start": start, "end": end, "label": label}
                    break


def _dictionary(rows: Sequence[Prediction]) -> _Dictionary:
    """Each entity with its commonest class, unless its string is more often not an entity."""
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for entity in row["entities"]:
            if entity["end"] - entity["start"] <= _LONGEST_ENTRY:
                classes[row["text"][entity["start"] : entity["end"]]][entity["label"]] += 1
    every = _Dictionary({entry: own.most_common(1)[0][0] for entry, own in classes.items()})
    found = Counter(
        row["text"][own["start"] : own["end"]] for row in rows for own in every.find(row["text"])
    )
    return _Dictionary(
        {e: label for e, label in every.labels.items() if 2 * classes[e].total() >= found[e]}
    )
