"""What can be had without a BERT. One that does not beat these is not earning its cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from jbert_recipes.tasks.labelled import Labelled
from jbert_recipes.tasks.task import Answer
from jbert_recipes.training.order import Ints

_LONGEST_ENTRY = 100


def baseline_answers(task: str, data: Labelled, train: Ints, test: Ints) -> list[Answer]:
    if task == "classify":
        return _tfidf(data, train, test)
    dictionary = _dictionary(data.rows(train))
    return [{"entities": list(dictionary.find(row["text"]))} for row in data.rows(test)]


def _tfidf(data: Labelled, train: Ints, test: Ints) -> list[Answer]:
    """A linear SVM on the TF-IDF of whole documents' subwords."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    def subwords(row: int) -> list[int]:
        return list(data.text.ids[data.text.bounds[row] : data.text.bounds[row + 1]].tolist())

    labels = data.documents["label"].take(train).to_pylist()
    if len(set(labels)) < 2:
        return [{"label": labels[0]}] * len(test)
    vectorizer = TfidfVectorizer(analyzer=subwords, sublinear_tf=True)
    model = LinearSVC(random_state=0).fit(vectorizer.fit_transform(train.tolist()), labels)
    return [{"label": own} for own in model.predict(vectorizer.transform(test.tolist())).tolist()]


class _Dictionary:
    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels
        sizes = defaultdict(set)
        for entry in labels:
            sizes[entry[0]].add(len(entry))
        self._sizes = {first: sorted(own, reverse=True) for first, own in sizes.items()}

    def find(self, text: str) -> Iterator[Answer]:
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


def _dictionary(rows: Sequence[Answer]) -> _Dictionary:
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
