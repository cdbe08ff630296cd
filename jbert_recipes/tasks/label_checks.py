"""What is doubtful about the labels. It is counted and said, and nothing is dropped for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from jbert_recipes.corpus.labels.warnings import Note
from jbert_recipes.progress import say
from jbert_recipes.storage.hashing import hash_text
from jbert_recipes.tasks.base import Prediction
from jbert_recipes.tasks.scores import items_of

OVERLAPPING = "overlapping spans, of which the longest is trained on and all are scored"
CONFLICTING = "documents whose text has other labels elsewhere"
UNREACHABLE = "spans that cut through a token, and so count as misses"
FEWEST_TO_SCORE = 5


def label_notes(task: str, rows: Sequence[Prediction]) -> Iterator[Note]:
    first: dict[int, tuple[set[tuple[int, int, str]], str]] = {}
    for row in rows:
        items = items_of(row, task)
        theirs, origin = first.setdefault(hash_text(row["text"].rstrip()), (items, row["origin"]))
        if theirs != items:
            yield CONFLICTING, f"{origin} and {row['origin']}"
        yield from [(OVERLAPPING, row["origin"])] * len(_overlapping(items))


def unreachable_notes(rows: Sequence[Prediction], ideal: Sequence[Prediction]) -> Iterator[Note]:
    for row, best in zip(rows, ideal, strict=True):
        items = items_of(row, "ner")
        lost = items - items_of(best, "ner") - _overlapping(items)
        yield from [(UNREACHABLE, row["origin"])] * len(lost)


def nested_spans(rows: Iterable[Prediction]) -> int:
    """Count the spans that begin inside another. A tagger cannot give both, so it misses these."""
    return sum(len(_overlapping(items_of(row, "ner"))) for row in rows)


def _overlapping(items: set[tuple[int, int, str]]) -> set[tuple[int, int, str]]:
    """Those that begin inside another."""
    found, reach = set(), 0
    for item in sorted(items, key=lambda item: (item[0], -item[1], item[2])):
        if item[0] < reach:
            found.add(item)
        reach = max(reach, item[1])
    return found


def class_counts(task: str, rows: Sequence[Prediction]) -> Counter[str]:
    return Counter(label for row in rows for _, _, label in items_of(row, task))


def rare_classes(counts: dict[str, dict[str, int]], scored: Sequence[str]) -> list[str]:
    """Those that are too rare in the `scored` splits for their own scores to mean much."""
    rare = [
        name for name, own in counts.items() if sum(map(own.__getitem__, scored)) < FEWEST_TO_SCORE
    ]
    unseen = [name for name, own in counts.items() if not own["train"]]
    for names, what in (
        (rare, f"too rare to score, with under {FEWEST_TO_SCORE} test examples"),
        (unseen, "with no training example"),
    ):
        if names:
            say(f"Classes {what}: {', '.join(names[:10])}{', …' if names[10:] else ''}")
    return rare
