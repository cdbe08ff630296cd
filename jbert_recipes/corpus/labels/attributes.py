"""Attributes of an entity, such as negation, which `--attribute` adds to its label."""

from collections.abc import Mapping

from jbert_recipes.corpus.documents import ReadOptions

IGNORED_ATTRIBUTE, JOINED_ATTRIBUTE = "attributes ignored: ", "attributes joined to the label: "


def label_with_attributes(
    name: str, attributes: Mapping[str, str], options: ReadOptions, notes: list[str]
) -> str:
    """Return an entity's label, with the values of the chosen attributes appended.

    For example, `d` with `certainty="negative"` becomes `d:negative`.

    Args:
        name: The entity's class.
        attributes: All of the entity's attributes.
        options: The reading options, whose `attributes` are the ones to append.
        notes: Gets a note for each attribute, which says whether it was used.
    """
    for key in attributes:
        notes.append((JOINED_ATTRIBUTE if key in options.attributes else IGNORED_ATTRIBUTE) + key)
    return ":".join([name, *(attributes[k] for k in options.attributes if attributes.get(k))])
