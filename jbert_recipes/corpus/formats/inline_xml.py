"""Inline XML, in which each entity is an element around its text."""

import re
from collections.abc import Iterator

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.xml_tree import NO_ROOT, XmlElement, read_tree
from jbert_recipes.corpus.labels.attributes import label_with_attributes
from jbert_recipes.corpus.labels.spans import LabelledSpan, with_entities
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.errors import JbertError

INLINE_TAG = re.compile(r"<([^\W\d][\w.-]{0,80})(?: [^<>]{0,400})?>[^<]{1,400}</\1>")

# The class of these is in an attribute.
_GENERIC_ENTITIES = ("enamex", "timex", "numex", "ne", "entity", "span", "rs")
_TYPOGRAPHY = ("ruby", "rb", "sub", "sup")
_READINGS = ("rt", "rp")
# Usually layout, but not always: in MedTxt, <p> marks what is pending.
_BLOCKS = set(
    "p para paragraph s sent sentence div section sec li line body text h1 h2 h3 h4 段落 文".split()
)
_STOPS = tuple("。．｡")
_HIRAGANA_OR_STOP = re.compile(r"[ぁ-ゖ。．｡]|\w \w+\.")

_TagPath = tuple[str, ...]
_DocumentElement = tuple[XmlElement, XmlElement | None]  # and its nearest ancestor with attributes


def read_inline_xml(
    file: File, options: ReadOptions, root: XmlElement | None = None
) -> Iterator[Item]:
    """Yield a document for each element at a path where elements hold both text and entities.

    Args:
        file: The XML file, or a text file with tags.
        options: The reading options.
        root: The file's tree, if it has been parsed already.
    """
    root = root or read_tree(file)
    if root.name == NO_ROOT and not root.has_text and any(c.children for c in root.children):
        root.name = ""  # several documents, and no element around them
    blocks, entities = _block_and_entity_names(root)
    if options.spans != "unused":
        _check_roles(file, root, entities)
    holders = list(_text_holders(root, (), entities))
    paths = {
        path for path, element in holders if any(e.name in entities for e in element.descendants())
    }
    if not (paths := paths or _prose_paths(holders, options)):
        yield Skipped(f"{file.name} has no entity tags")
        return
    record_format("inline XML")
    elements = (
        _split_into_lines(root)
        if root.name == NO_ROOT
        else list(_elements_at_paths(root, (), None, paths))
    )
    for element, group in elements:
        try:
            yield _element_document(file, element, group, len(elements) == 1, blocks, options)
        except JbertError as error:
            yield error
    outside = [e.name for path, e in holders if not any(path[: len(k)] == k for k in paths)]
    if outside:
        yield Skipped(f"{file.name}: the text of <{'>, <'.join(dict.fromkeys(outside))}>")


def _prose_paths(holders: list[tuple[_TagPath, XmlElement]], options: ReadOptions) -> set[_TagPath]:
    """Return the paths of the documents in a file with no entity. A file of settings has none."""
    texts = [(path, element.text) for path, element in holders]
    if options.spans == "required":
        return {path for path, text in texts if _HIRAGANA_OR_STOP.search(text)}
    paths = {path for path, text in texts if any(stop in text for stop in _STOPS)}
    prose_length = sum(len(text) for path, text in texts if path in paths)
    return paths if prose_length > sum(len(text) for _, text in texts) / 2 else set()


def _block_and_entity_names(root: XmlElement) -> tuple[set[str], set[str]]:
    """Divide the names of the elements that occur inside text into blocks and entities.

    A name is a block's if most of its elements look like sentences or paragraphs.
    """
    votes: dict[str, list[bool]] = {}
    holders = [holder for _, holder in _text_holders(root, (), set())]
    for holder in holders:
        for element in holder.descendants():
            if element.parts and element.local_name.lower() not in _TYPOGRAPHY + _READINGS:
                votes.setdefault(element.name, []).append(_looks_like_block(element))
    blocks = {name for name, looks in votes.items() if sum(looks) >= len(looks) / 2}
    # A paragraph never stands inside text if each document has either paragraphs or bare text.
    blocks |= {
        holder.name
        for holder in holders
        if holder.name not in votes
        and (holder.local_name.lower() in _BLOCKS or _looks_like_block(holder))
    }
    return blocks | {"br", "BR", "lb"}, set(votes) - blocks


def _check_roles(file: File, root: XmlElement, entities: set[str]) -> None:
    """Raise an error if a name such as `p` is mostly an entity's, but holds other entities."""
    for element in root.descendants():
        is_doubtful = element.name in entities and element.local_name.lower() in _BLOCKS
        if is_doubtful and any(child.name in entities for child in element.children):
            raise ambiguous(
                f"{file.name}, line {element.line}",
                f"<{element.name}>",
                ["an entity", "a paragraph"],
                "rename it if it is an entity, and otherwise remove it",
            )


def _looks_like_block(element: XmlElement) -> bool:
    last = next((p for p in reversed(element.parts) if not isinstance(p, str) or p.strip()), "")
    ends_sentence = isinstance(last, str) and last.rstrip().endswith(_STOPS)
    if element.local_name.lower() in _BLOCKS:
        return ends_sentence or bool(element.children)
    return ends_sentence and bool(element.children)


def _text_holders(
    element: XmlElement, parent_path: _TagPath, entities: set[str]
) -> Iterator[tuple[_TagPath, XmlElement]]:
    """Yield the outermost elements that directly hold text or an entity, with their paths."""
    children = element.children
    if element.has_text or any(child.name in entities for child in children):
        yield (*parent_path, element.name), element
    else:
        for child in children:
            yield from _text_holders(child, (*parent_path, element.name), entities)


def _elements_at_paths(
    element: XmlElement, parent_path: _TagPath, group: XmlElement | None, paths: set[_TagPath]
) -> Iterator[_DocumentElement]:
    if (path := (*parent_path, element.name)) in paths:
        yield element, group
    else:
        for child in element.children:
            yield from _elements_at_paths(
                child, path, element if element.attributes else group, paths
            )


def _split_into_lines(root: XmlElement) -> list[_DocumentElement]:
    lines = [XmlElement("", {}, 1)]
    for part in root.parts:
        if isinstance(part, XmlElement):
            lines[-1].parts.append(part)
            continue
        first, *others = part.split("\n")
        lines[-1].parts.append(first)
        number = lines[-1].line
        lines += [XmlElement("", {}, number + n, [text]) for n, text in enumerate(others, 1)]
    return [(line, None) for line in lines if line.has_text or line.children]


def _element_document(
    file: File,
    element: XmlElement,
    ancestor: XmlElement | None,
    is_only_document: bool,
    blocks: set[str],
    options: ReadOptions,
) -> Document:
    attributes, inherited = _attributes(element), _attributes(ancestor) if ancestor else {}
    origin = f"{file.name}, line {element.line}"
    group = (inherited | attributes).get(options.group_column or "group")
    if options.group_column and group is None:
        raise JbertError(f"{origin}: <{element.name}> has no attribute {options.group_column}")
    if group is None and "id" in inherited:
        group = f"{file.name}#{inherited['id']}"
    text, spans, notes = _text_and_spans(element, blocks, options)
    indent = len(text) - len(text.lstrip())
    spans = [s._replace(start=max(0, s.start - indent), end=max(0, s.end - indent)) for s in spans]
    name = file.name.rpartition(".")[0] if is_only_document else f"{file.name}:{element.line}"
    label = attributes.get(options.label_column or "label")
    document = Document(
        attributes.get("id", name), text.strip(), origin, attributes.get("title"), group, label
    )
    document.notes = notes
    return with_entities(document, [s._replace(end=min(s.end, len(document.text))) for s in spans])


def _attributes(element: XmlElement) -> dict[str, str]:
    """Return the element's attributes, with `xml:id` as `id`."""
    return {key.removeprefix("xml:"): value for key, value in element.attributes.items()}


def _text_and_spans(
    element: XmlElement, blocks: set[str], options: ReadOptions
) -> tuple[str, list[LabelledSpan], list[str]]:
    pieces: list[str] = []
    spans: list[LabelledSpan] = []
    notes: list[str] = []

    def end_line(length: int) -> int:
        if pieces and not pieces[-1].endswith("\n"):
            pieces.append("\n")
            return length + 1
        return length

    def walk(parent: XmlElement, length: int) -> int:
        for part in parent.parts:
            start = length
            if isinstance(part, str):
                pieces.append(part)
                length += len(part)
            elif part.name in blocks:
                notes.append(f"<{part.name}> taken for layout, and not for an entity")
                length = end_line(walk(part, end_line(length)))
            elif part.local_name.lower() in _TYPOGRAPHY:
                length = walk(part, length)
            elif part.local_name.lower() in _READINGS:
                notes.append("ruby readings, left out")
            elif (length := walk(part, length)) > start:
                spans.append(LabelledSpan(start, length, _entity_label(part, options, notes)))
            else:
                notes.append(f"<{part.name}> with no text, left out")
        return length

    walk(element, 0)
    return "".join(pieces).replace("\r", "\n"), spans, notes


def _entity_label(element: XmlElement, options: ReadOptions, notes: list[str]) -> str:
    name, attributes = element.name, dict(element.attributes)
    if element.local_name.lower() in _GENERIC_ENTITIES:
        class_attributes = [key for key in attributes if key.lower() in ("type", "label", "class")]
        name = attributes.pop(class_attributes[0]) if class_attributes else name
    return label_with_attributes(name, attributes, options, notes)
