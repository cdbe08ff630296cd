import evaluate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2
from sklearn import metrics as sklearn

from jbert_recipes.tasks.error_analysis import Mistakes
from jbert_recipes.tasks.metrics import Accuracy, SeqevalStrict, SpanF1
from jbert_recipes.tasks.ner import Ner
from jbert_recipes.tasks.scores import ClassScores, SpanScores
from jbert_recipes.tasks.spans import tag_sequences

TAG = st.sampled_from(["O", "B-a", "I-a", "B-b"])


def answer(tags):
    found = seqeval.sequence_labeling.get_entities(tags)
    return {"entities": [{"start": a, "end": b + 1, "label": c} for c, a, b in found]}


@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1), min_size=1, max_size=5))
def test_span_scores_are_seqevals(sentences):
    gold, predicted = ([[pair[n] for pair in own] for own in sentences] for n in (0, 1))
    scores = SpanScores.of(list(map(answer, gold)), map(answer, predicted)).overall()
    for name, score in scores.items():
        theirs = getattr(seqeval, f"{name}_score")(gold, predicted, zero_division=0)
        assert score == pytest.approx(theirs)


@pytest.mark.filterwarnings("ignore:A single label")
@pytest.mark.parametrize("seed", range(5))
def test_class_scores_are_scikit_learns(seed):
    gold, predicted = np.random.default_rng(seed).choice(list("abcd"), (2, 4 + seed * 9)).tolist()
    scores = ClassScores.of(*([{"label": n} for n in own] for own in (gold, predicted)))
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
    interval = ClassScores.of(gold, predicted).details()["intervals"]["accuracy"]
    assert interval == pytest.approx([0.8 - reach, 0.8 + reach], abs=0.006)


def test_kinds_of_mistake():
    mistakes = Mistakes()
    gold = answer(["B-a", "O", "B-a", "I-a", "B-b", "O", "O", "B-b"])
    predicted = answer(["B-b", "O", "B-a", "O", "O", "B-a", "O", "B-b"])
    mistakes.add(Ner.mistakes(gold | {"id": "1", "text": "あいうえおかきく"}, predicted))
    kinds = ("Wrong class", "Wrong boundaries", "Missed", "Not an entity")
    assert mistakes.counts == dict.fromkeys(kinds, 1)
    [cut] = mistakes.shown["Wrong boundaries"]
    assert cut.predicted == [("あい", None), ("う", "a"), ("えおかきく", None)]


def test_the_metrics_are_evaluates_and_keep_no_predictions_on_disk(tmp_path):
    accuracy, spans = Accuracy(cache_dir=tmp_path), SpanF1(cache_dir=tmp_path)
    assert isinstance(accuracy, evaluate.Metric)
    accuracy.add_batch(predictions=[0, 1], references=[0, 0])
    accuracy.add(prediction=2, reference=2)
    assert accuracy.compute() == pytest.approx({"accuracy": 2 / 3, "macro_f1": (2 / 3 + 1) / 3})
    gold, found = answer(["B-a", "I-a", "B-b"]), answer(["B-a", "O", "B-b", "B-a"])
    spans.add_batch(
        predictions=[[], [span | {"score": 1} for span in found["entities"]]],
        references=[[], gold["entities"]],
    )
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert spans.compute() == pytest.approx({"f1": 0.4, "precision": 1 / 3, "recall": 0.5})


@pytest.mark.parametrize("seed", range(5))
def test_merged_tags_give_the_strict_scores_of_whole_sentences(seed):
    tags = np.random.default_rng(seed).choice(["O", "B-a", "I-a", "B-b"], (2, 30, 6))
    tags[1, :15] = tags[0, :15]
    gold, predicted = ([answer(row) for row in side] for side in tags.tolist())

    def iob2(row):
        tags = ["O"] * 6
        for span in row["entities"]:
            for place in range(span["start"], span["end"]):
                tags[place] = ("B-" if place == span["start"] else "I-") + span["label"]
        return tags

    whole = [list(map(iob2, side)) for side in (gold, predicted)]
    references, predictions = tag_sequences(gold, predicted)
    for name, score in (
        SeqevalStrict().compute(predictions=predictions, references=references).items()
    ):
        assert (
            0 < score == getattr(seqeval, f"{name}_score")(*whole, mode="strict", scheme=IOB2) < 1
        )
