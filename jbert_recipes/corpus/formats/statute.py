"""A statute in the XML of e-Gov, the Japanese government's law database."""

import re
from collections.abc import Iterator

from jbert_recipes.corpus.formats.content import Content
from jbert_recipes.corpus.formats.xml_tree import XmlElement

# An element that holds a statute or a part of one, and an element that must be inside it.
_REQUIRED_DESCENDANT = {
    "Law": "LawBody",
    **dict.fromkeys(("LawContents", "Article", "Paragraph"), "ParagraphSentence"),
}
# These stand inside a sentence. Every other element starts a line.
_INLINE = ("Ruby", "Sup", "Sub", "Line", "ArithFormula")
_INDENT = re.compile(r"\n[ \t\n]*")


def find_laws(root: XmlElement) -> list[XmlElement]:
    """Return the statutes under `root`. A response of e-Gov's API may hold only articles."""
    if (inside := _REQUIRED_DESCENDANT.get(root.local_name)) and root.find(inside):
        return [root]
    return [law for child in root.children for law in find_laws(child)]


def statute_content(laws: list[XmlElement]) -> Content:
    """Return the text of the `laws`: a line for each sentence, heading and number, without ruby."""
    title = laws[0].find("LawTitle")
    figures = ["figures"] if any(law.find("Fig") for law in laws) else []
    return Content("\n".join(map(_text, laws)), _text(title) if title else None, figures)


def _text(element: XmlElement) -> str:
    lines = "".join(_pieces(element)).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def _pieces(element: XmlElement) -> Iterator[str]:
    for part in element.parts:
        if isinstance(part, str):
            yield _INDENT.sub("", part)
        elif part.local_name in _INLINE:
            yield from _pieces(part)
        elif part.local_name != "Rt":
            yield from ("\n", *_pieces(part), "\n")
