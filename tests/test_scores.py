import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from sklearn import metrics as sklearn

from jbert_recipes.tasks.error_analysis import Mistakes
from jbert_recipes.tasks.scores import Scores

TAG = st.sampled_from(["O", "B-a", "I-a", "B-b"])


def answer(tags):
    found = seqeval.sequence_labeling.get_entities(tags)
    return {"entities": [{"start": a, "end": b + 1, "label": c} for c, a, b in found]}


@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1), min_size=1, max_size=5))
def test_span_scores_are_seqevals(sentences):
    gold, predicted = ([[pair[n] for pair in own] for own in sentences] for n in (0, 1))
    scores = Scores.of("ner", list(map(answer, gold)), map(answer, predicted)).overall()
    for name, score in scores.items():
        theirs = getattr(seqeval, f"{name}_score")(gold, predicted, zero_division=0)
        assert score == pytest.approx(theirs)


@pytest.mark.filterwarnings("ignore:A single label")
@pytest.mark.parametrize("seed", range(5))
def test_class_scores_are_scikit_learns(seed):
    gold, predicted = np.random.default_rng(seed).choice(list("abcd"), (2, 4 + seed * 9)).tolist()
    scores = Scores.of("classify", *([{"label": n} for n in own] for own in (gold, predicted)))
    assert scores.overall() == pytest.approx(
        {
            "accuracy": sklearn.accuracy_score(gold, predicted),
            "macro_f1": sklearn.f1_score(gold, predicted, average="macro"),
        }
    )
    matrix = scores.details()["confusion"]["matrix"]
    assert matrix == sklearn.confusion_matrix(gold, predicted).tolist()


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_the_binomials_over_groups(copies):
    gold = [{"label": "a", "group": str(n)} for n in range(400)] * copies
    predicted = [{"label": "a" if n % 5 else "b"} for n in range(400)] * copies
    reach = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    interval = Scores.of("classify", gold, predicted).intervals()["accuracy"]
    assert interval == pytest.approx([0.8 - reach, 0.8 + reach], abs=0.006)


def test_kinds_of_mistake():
    mistakes = Mistakes("ner")
    gold = answer(["B-a", "O", "B-a", "I-a", "B-b", "O", "O", "B-b"])
    predicted = answer(["B-b", "O", "B-a", "O", "O", "B-a", "O", "B-b"])
    mistakes.add(gold | {"id": "1", "text": "あいうえおかきく"}, predicted)
    kinds = ("Wrong class", "Wrong boundaries", "Missed", "Not an entity")
    assert mistakes.counts == dict.fromkeys(kinds, 1)
    [cut] = mistakes.shown["Wrong boundaries"]
    assert cut.predicted == [("あい", None), ("う", "a"), ("えおかきく", None)]
