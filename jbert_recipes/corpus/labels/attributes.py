"""Attributes of an entity, such as negation.

A document's entity keeps them in its label, as `d:certainty=negative`. In that form they pass
through dataset folders and annotation tools, which have only one string for each span.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from jbert_recipes.corpus.documents import ReadOptions

IGNORED_ATTRIBUTE, JOINED_ATTRIBUTE = "attributes ignored: ", "attributes used: "

_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", "=": "%3D"})


def label_with_attributes(
    name: str, attributes: Mapping[str, str], options: ReadOptions, notes: list[str]
) -> str:
    """Return an entity's label, with the chosen attributes in it.

    Args:
        name: The entity's class.
        attributes: All of the entity's attributes.
        options: The reading options, whose `attributes` are the ones to keep.
        notes: Gets a note for each attribute, which says whether it was used.
    """
    for key in attributes:
        notes.append((JOINED_ATTRIBUTE if key in options.attributes else IGNORED_ATTRIBUTE) + key)
    if not (chosen := {key: attributes[key] for key in options.attributes if attributes.get(key)}):
        return name
    if options.attributes_as_classes:
        return ":".join([name, *chosen.values()])
    return full_label({"label": name, "attributes": chosen})


def split_label(entity: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """Return an `entity`'s class and attributes, from its label and from its `attributes`."""
    parts, attributes = entity["label"].split(":"), {}
    while parts[1:] and len(pair := parts[-1].split("=")) == 2 and all(pair):
        attributes[unquote(pair[0])] = unquote(pair[1])
        parts.pop()
    return ":".join(parts), attributes | entity.get("attributes", {})


def full_label(entity: Mapping[str, Any]) -> str:
    """Return one string for an `entity`'s class and attributes."""
    if not entity.get("attributes"):
        return str(entity["label"])
    name, attributes = split_label(entity)
    return ":".join([name, *(attribute_label(*pair) for pair in sorted(attributes.items()))])


def attribute_label(name: str, value: str) -> str:
    """Return an attribute's `name` and `value` as they are written in a label."""
    return f"{name.translate(_ESCAPES)}={value.translate(_ESCAPES)}"


def attribute_names(documents: pa.Table) -> set[str]:
    """Return the names of the attributes that the entities of `documents` have."""
    labels = pc.unique(pc.struct_field(pc.list_flatten(documents["entities"]), "label").drop_null())
    return {name for label in labels.to_pylist() for name in split_label({"label": label})[1]}
