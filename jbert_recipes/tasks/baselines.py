"""Baselines that need no neural model. A BERT that does not beat these is not worth its cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from jbert_recipes.corpus.documents import Entity
from jbert_recipes.tasks.base import Terms
from jbert_recipes.tasks.scores import Example, Prediction

_LONGEST_ENTRY = 100


def tfidf_baseline(
    train: Sequence[Example], test: Sequence[Example], terms: Terms
) -> list[Prediction]:
    """Classify `test` with a linear SVM, fitted on the TF-IDF of the `terms` of `train`."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    labels = [row["label"] for row in train]
    if len(set(labels)) < 2:
        return [{"label": labels[0]}] * len(test)
    vectorizer = TfidfVectorizer(analyzer=terms, sublinear_tf=True)
    model = LinearSVC(random_state=0).fit(vectorizer.fit_transform(train), labels)
    return [{"label": label} for label in model.predict(vectorizer.transform(test)).tolist()]


def dictionary_baseline(train: Sequence[Example], test: Sequence[Example]) -> list[Prediction]:
    """Find in `test` the entities of `train`, but for strings that are usually not entities."""
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in train:
        for entity in row["entities"]:
            if entity["end"] - entity["start"] <= _LONGEST_ENTRY:
                classes[row["text"][entity["start"] : entity["end"]]][entity["label"]] += 1
    every = _Dictionary({entry: counts.most_common(1)[0][0] for entry, counts in classes.items()})
    found = Counter(
        row["text"][span["start"] : span["end"]]
        for row in train
        for span in every.find(row["text"])
    )
    usual = _Dictionary(
        {e: label for e, label in every.labels.items() if 2 * classes[e].total() >= found[e]}
    )
    return [{"entities": list(usual.find(row["text"]))} for row in test]


class _Dictionary:
    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels
        sizes = defaultdict(set)
        for entry in labels:
            sizes[entry[0]].add(len(entry))
        self._sizes = {first: sorted(sizes[first], reverse=True) for first in sizes}

    def find(self, text: str) -> Iterator[Entity]:
        """Yield the longest entry at each place of `text`, from left to right."""
        end = 0
        for start, first in enumerate(text):
            for size in self._sizes.get(first, ()) if start >= end else ():
                if start + size <= len(text) and (
                    label := self.labels.get(text[start : start + size])
                ):
                    end = start + size
                    yield {"start": start, "end": end, "label": label}
                    break
