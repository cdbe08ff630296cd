"""The outputs of a layered tagger: from entities to its labels, and from its logits back.

A token's outputs fall into groups, each with a softmax: the tags of each layer, and then the
values of each attribute.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from jbert_recipes.corpus.labels.attributes import attribute_label, split_label
from jbert_recipes.storage.arrays import IGNORE, Ints, log_softmax, starts_of
from jbert_recipes.tasks.bio_decoding import LogProbabilities, best_tags, tag_names, to_runs
from jbert_recipes.tasks.layers import in_layers, without_attributes
from jbert_recipes.tasks.scores import Example, Prediction
from jbert_recipes.tasks.spans import ScoredTokens, entities_of, gold_tags
from jbert_recipes.tasks.windows import EncodedTexts
from jbert_recipes.tokens.offsets import NO_OFFSET

AttributeValues = dict[str, dict[str, list[str]]]  # by attribute, and then by class
_Run = tuple[int, int, str]  # an entity's first token, its end and its class

_LAYER, _ATTRIBUTE = "layer", "attribute:"
_SURE = 0.5


def group_bounds(outputs: Iterable[str]) -> list[int]:
    """Return where each group of the `outputs` starts, and then where the last one ends."""

    def group(name: str) -> str:
        if name.startswith(_ATTRIBUTE):
            return name.partition("=")[0]
        return name.partition(":")[0] if name.startswith(_LAYER) else ""

    sizes = np.array([len(list(names)) for _, names in groupby(outputs, group)])
    return list(starts_of(sizes).tolist())


@dataclass(frozen=True)
class LayeredTags:
    """The outputs for some `classes`, a number of `layers`, and some `attributes`."""

    classes: list[str]
    layers: int
    attributes: AttributeValues

    @cached_property
    def _values(self) -> dict[str, list[str]]:
        """Each attribute's values. The first is the empty one, of an entity that lacks it."""
        return {
            name: ["", *sorted({value for values in by_class.values() for value in values})]
            for name, by_class in self.attributes.items()
        }

    @property
    def outputs(self) -> list[str]:
        """The outputs' names. The first layer's are those of a flat tagger."""
        tags = tag_names(self.classes)
        inner = [f"{_LAYER}{n}:{tag}" for n in range(2, self.layers + 1) for tag in tags]
        pairs = [(name, value) for name, values in self._values.items() for value in values]
        return tags + inner + [_ATTRIBUTE + attribute_label(*pair) for pair in pairs]

    def labels(self, texts: EncodedTexts, gold: Sequence[Example]) -> Ints:
        """Return the `gold` label in each group for each token of `texts`, as (token, group)."""
        tokens = np.flatnonzero(texts.starts != NO_OFFSET)
        labels = np.full((len(texts.ids), self.layers + len(self.attributes)), IGNORE)
        for layer, rows in enumerate(in_layers(without_attributes(gold), self.layers)):
            labels[tokens, layer] = gold_tags(texts, rows, self.classes)
        bounds = pairwise(tokens.searchsorted(texts.bounds).tolist())
        for row, (first, end) in zip(gold, bounds, strict=True) if self.attributes else ():
            places, entities = tokens[first:end], row["entities"]
            firsts = texts.ends[places].searchsorted([e["start"] for e in entities], "right")
            afters = texts.starts[places].searchsorted([e["end"] for e in entities])
            parts = list(map(split_label, entities))
            runs = list(zip(firsts, afters, [name for name, _ in parts], strict=True))
            for group, (name, values) in enumerate(self._values.items(), self.layers):
                numbers = {value: number for number, value in enumerate(values)}
                ids = [numbers.get(given.get(name, ""), IGNORE) for _, given in parts]
                labels[places, group] = np.array([*ids, IGNORE])[self._owners(runs, name, places)]
        return labels

    def decode(
        self, texts: EncodedTexts, pieces: Iterable[ScoredTokens], word_cost: float
    ) -> list[Prediction]:
        """Return the entities of `texts`, in the order of their starts, and longer ones first.

        Args:
            texts: The documents.
            pieces: The model's scores for their tokens.
            word_cost: The log-probability that an entity's edge inside a word costs.
        """
        predictions: list[Prediction] = [{"entities": []} for _ in texts.lengths]
        bounds = group_bounds(self.outputs)
        for tokens, scores, opens in pieces:
            groups = [log_softmax(scores[:, first:end]) for first, end in pairwise(bounds)]
            costs = np.float32(word_cost) * texts.in_word[tokens]
            found: dict[_Run, tuple[int, Prediction]] = {}
            for layer, group in enumerate(groups[: self.layers]):
                tags = best_tags(group, opens, costs)
                probabilities = np.exp(group[np.arange(len(tags)), tags])
                firsts, afters, _ = to_runs(tags)
                entities = entities_of(texts, self.classes, tokens, tags, probabilities)
                for first, after, pair in zip(firsts, afters, entities, strict=True):
                    if not layer or _is_sure(probabilities, opens, first, after):
                        found.setdefault((first, after, pair[1]["label"]), pair)
            runs = sorted(found, key=lambda run: (run[0], -run[1]))
            for name, group in zip(self.attributes, groups[self.layers :], strict=True):
                self._add_attribute([found[run][1] for run in runs], runs, name, group)
            for document, entity in map(found.__getitem__, runs):
                predictions[document]["entities"].append(entity)
        return predictions

    def _owners(self, runs: Sequence[_Run], name: str, tokens: NDArray[np.generic]) -> Ints:
        """Return for each token the shortest of the runs that may have this attribute, or -1."""
        owners = np.full(len(tokens), -1)
        for number in sorted(range(len(runs)), key=lambda n: runs[n][0] - runs[n][1]):
            first, after, label = runs[number]
            if label in self.attributes[name]:
                owners[first:after] = number
        return owners

    def _add_attribute(
        self, entities: list[Prediction], runs: list[_Run], name: str, scores: LogProbabilities
    ) -> None:
        owners, values = self._owners(runs, name, scores), self._values[name]
        choices = {
            label: [0, *map(values.index, seen)] for label, seen in self.attributes[name].items()
        }
        for number, (entity, (first, after, label)) in enumerate(zip(entities, runs, strict=True)):
            entity.setdefault("attributes", {})
            entity.setdefault("attribute_scores", {})
            if label in choices:
                is_its = owners[first:after] == number
                rows = scores[first:after][is_its] if is_its.any() else scores[first:after]
                mean = log_softmax(rows[:, choices[label]].mean(0))
                entity["attribute_scores"][name] = round(float(np.exp(mean.max())), 6)
                if value := values[choices[label][mean.argmax()]]:
                    entity["attributes"][name] = value


def _is_sure(
    probabilities: NDArray[np.float32], opens: NDArray[np.bool_], first: int, after: int
) -> bool:
    """Return whether all tags of an entity are likely, and the tag that ends it too.

    Where two layers are unsure of one entity's edges, they would otherwise each give a guess.
    """
    end = after + (after < len(opens) and not opens[after])
    return bool(probabilities[first:end].min() >= _SURE)
