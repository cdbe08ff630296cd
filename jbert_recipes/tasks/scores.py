"""Classification scores, and the baseline that stands beside them."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.svm import LinearSVC

from jbert_recipes.corpus.splits import Split
from jbert_recipes.tasks.labelled import Labelled
from jbert_recipes.training.order import Ints


def class_scores(gold: Ints, predicted: Ints) -> dict[str, float]:
    return {
        "accuracy": float(accuracy_score(gold, predicted)),
        "macro_f1": float(f1_score(gold, predicted, average="macro", zero_division=0)),
    }


def tfidf_scores(data: Labelled) -> dict[str, float]:
    """Test scores of a linear SVM on the TF-IDF of whole documents' subwords."""

    def subwords(row: int) -> list[int]:
        return list(data.tokens[row].values.to_numpy().tolist())

    train, test = data.rows(Split.TRAIN), data.rows(Split.TEST)
    vectorizer = TfidfVectorizer(analyzer=subwords, sublinear_tf=True)
    model = LinearSVC(random_state=0).fit(
        vectorizer.fit_transform(train.tolist()), data.labels[train]
    )
    return class_scores(data.labels[test], model.predict(vectorizer.transform(test.tolist())))
