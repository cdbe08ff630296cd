"""Parsing XML to a tree with line numbers. No entity is expanded, and nothing is fetched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from jbert_recipes.corpus.files.file import File
from jbert_recipes.errors import JbertError

NO_ROOT = "jbert-lines"
_MAX_DEPTH = 100


@dataclass(slots=True)
class XmlElement:
    """An element of an XML file.

    Attributes:
        name: Its tag name, with any namespace prefix.
        attributes: Its attributes.
        line: The number of the line on which it starts.
        parts: The text and the elements directly inside it, in order.
    """

    name: str
    attributes: dict[str, str]
    line: int
    parts: list[str | XmlElement] = field(default_factory=list)

    @property
    def local_name(self) -> str:
        """The name without a namespace's prefix."""
        return self.name.rpartition(":")[2]

    @property
    def children(self) -> list[XmlElement]:
        """The elements directly inside this one."""
        return [part for part in self.parts if isinstance(part, XmlElement)]

    @property
    def has_text(self) -> bool:
        """Whether text other than whitespace is directly inside this element."""
        return any(isinstance(part, str) and part.strip() for part in self.parts)

    @property
    def text(self) -> str:
        """All the text inside this element."""
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)

    def descendants(self) -> Iterator[XmlElement]:
        """Yield every element below this one, in document order."""
        for child in self.children:
            yield child
            yield from child.descendants()

    def find(self, name: str) -> XmlElement | None:
        """Return the first element below this one whose local name is `name`, or None."""
        return next((element for element in self.descendants() if element.local_name == name), None)


def read_tree(file: File) -> XmlElement:
    """Parse `file`, and return its root. Tagged text with no root gets one, named `NO_ROOT`."""
    text = file.read_text().lstrip("\ufeff")
    if not re.match(r"\s*<[?!]", text):
        root = _parse(f"<{NO_ROOT}>{text}</{NO_ROOT}>", file, 0)
        return root if root.has_text or len(root.children) != 1 else root.children[0]
    return _parse(text.lstrip(), file, text[: text.index("<")].count("\n"))


def _parse(text: str, file: File, lines_above: int) -> XmlElement:
    parser, stack = expat.ParserCreate(), [XmlElement("", {}, 0)]
    parser.buffer_text = True

    def refuse(reason: str) -> JbertError:
        return JbertError(f"{file.name}, line {parser.CurrentLineNumber + lines_above}: {reason}")

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(stack) > _MAX_DEPTH:
            raise refuse(f"elements are nested over {_MAX_DEPTH} deep")
        element = XmlElement(name, attributes, parser.CurrentLineNumber + lines_above)
        stack[-1].parts.append(element)
        stack.append(element)

    def entity(name: str, *_: object) -> None:
        raise refuse(f"write out the XML entity &{name};, since only the standard ones are read")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    parser.CharacterDataHandler = lambda data: stack[-1].parts.append(data)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise refuse(f"not XML ({expat.ErrorString(error.code)})") from None
    return stack[0].children[0]
