"""Attributes of an entity, such as negation, which join its label when they are chosen."""

from collections.abc import Mapping

from jbert_recipes.corpus.documents import ReadOptions

IGNORED, JOINED = "attributes ignored: ", "attributes joined to the label: "


def labelled(
    name: str, attributes: Mapping[str, str], options: ReadOptions, notes: list[str]
) -> str:
    """`d` with `certainty="negative"` becomes `d:negative`."""
    notes += [(JOINED if key in options.attributes else IGNORED) + key for key in attributes]
    return ":".join([name, *(attributes[k] for k in options.attributes if attributes.get(k))])
