"""Attributes of an entity, such as negation, which join its label when they are chosen."""

from collections.abc import Mapping

from jbert_recipes.corpus.documents import ReadOptions

IGNORED_ATTRIBUTE, JOINED_ATTRIBUTE = "attributes ignored: ", "attributes joined to the label: "


def label_with_attributes(
    name: str, attributes: Mapping[str, str], options: ReadOptions, notes: list[str]
) -> str:
    """`d` with `certainty="negative"` becomes `d:negative`."""
    notes += [
        (JOINED_ATTRIBUTE if key in options.attributes else IGNORED_ATTRIBUTE) + key
        for key in attributes
    ]
    return ":".join([name, *(attributes[k] for k in options.attributes if attributes.get(k))])
