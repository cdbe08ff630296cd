"""Overlapping entities as layers of flat ones, each of which IOB2 tags can hold."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

from jbert_recipes.corpus.documents import Entity
from jbert_recipes.corpus.labels.attributes import split_label
from jbert_recipes.tasks.scores import Example

MAX_LAYERS = 8
_STRAY_SPANS, _STRAY_FRACTION = 10, 0.01


def layers_of(entities: Sequence[Entity]) -> Iterator[list[Entity]]:
    """Yield layers of a document's `entities` without end. In a layer, no two of them overlap.

    The first takes the longest entities. Each later one takes the shortest that have no layer yet,
    and is then filled with any others that fit. So an inner entity is learnt from all the entities
    that look like it, and not only from the few that are nested.
    """
    length, placed = max((entity["end"] for entity in entities), default=0), set[int]()
    for layer in count():
        order = sorted(
            (n in placed, (e["end"] - e["start"]) * (1 if layer else -1), n)
            for n, e in enumerate(entities)
        )
        is_taken, chosen = bytearray(length), []
        for _, _, n in order:
            start, end = entities[n]["start"], entities[n]["end"]
            if is_taken.find(1, start, end) < 0:
                is_taken[start:end] = b"\1" * (end - start)
                chosen.append(n)
        placed.update(chosen)
        yield [entities[n] for n in sorted(chosen)]


def in_layers(gold: Sequence[Example], layers: int) -> list[list[Example]]:
    """Return the `gold` documents once for each of the `layers`, with that layer's entities."""
    by_row = [list(islice(layers_of(row["entities"]), layers)) for row in gold]
    return [
        [row | {"entities": found[layer]} for row, found in zip(gold, by_row, strict=True)]
        for layer in range(layers)
    ]


def count_layers(documents: Sequence[Sequence[Entity]]) -> int:
    """Return how many layers hold all the entities of `documents`, but for a few stray ones."""
    total, placed = sum(map(len, documents)), set[int]()
    sources = [layers_of(entities) for entities in documents if entities]
    for layers in range(1, MAX_LAYERS):
        placed.update(id(entity) for source in sources for entity in next(source))
        if total - len(placed) < max(_STRAY_SPANS, _STRAY_FRACTION * total):
            return layers
    return MAX_LAYERS


def without_attributes(rows: Sequence[Example]) -> list[Example]:
    """Return copies of `rows` in which each entity's label is only its class."""
    return [
        row | {"entities": [each | {"label": split_label(each)[0]} for each in row["entities"]]}
        for row in rows
    ]
