"""Peers with no neural model. Each reads splits from `data`, and writes predictions to `out`."""

import json
from pathlib import Path
from typing import Any

from jbert_recipes import load_corpus
from jbert_recipes.tasks.baselines.tfidf import classify_features, tfidf_features
from jbert_recipes.tasks.registry import TASKS
from jbert_recipes.tasks.scores import ClassScores

_DIMENSIONS, _MIN_DOCUMENTS = 256, 5


def baseline(task: str, data: str, out: str) -> None:
    """The baseline that every run of this `task` prints."""
    splits = json.loads(Path(data).read_bytes())
    Path(out).write_text(json.dumps(TASKS[task].baseline(splits["train"], splits["test"])))


def lsa(corpora: list[str], data: str, out: str) -> None:
    """An SVM on TF-IDF and on LSA vectors of the `corpora`, whose weight is chosen on validation.

    It reads all of the corpora, though our pretraining leaves out the held-out documents.
    """
    from scipy import sparse
    from sklearn.decomposition import TruncatedSVD
    from sklearn.preprocessing import normalize

    splits = json.loads(Path(data).read_bytes())
    train, validation = splits["train"], splits["validation"]
    texts = [row["text"] for row in (*train, *validation, *splits["test"])]
    corpus = [text for place in corpora for text in load_corpus(place)["text"]]
    terms = tfidf_features(corpus + texts, len(corpus))
    terms = terms[:, terms.getnnz(0) >= _MIN_DOCUMENTS]
    svd = TruncatedSVD(min(_DIMENSIONS, *terms.shape), n_iter=2, random_state=0)
    topics = normalize(svd.fit(terms[: len(corpus)]).transform(terms[len(corpus) :]))
    words, labels = tfidf_features(texts, len(train)), [row["label"] for row in train]

    def accuracy(predictions: list[Any]) -> float:
        return ClassScores.of(validation, predictions[: len(validation)]).overall()["accuracy"]

    trials = (
        classify_features(sparse.hstack([words, sparse.csr_matrix(weight * topics)], "csr"), labels)
        for weight in (1, 0.5, 2)
    )
    Path(out).write_text(json.dumps(max(trials, key=accuracy)[len(validation) :]))
