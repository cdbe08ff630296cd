"""brat's standoff format: an `.ann` file beside each `.txt`."""

import re
from collections import defaultdict
from dataclasses import replace

from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.registry import file_document
from jbert_recipes.corpus.labels.attributes import label_with_attributes
from jbert_recipes.corpus.labels.spans import LabelledSpan, convert_offsets, with_entities
from jbert_recipes.corpus.read_tasks import Item
from jbert_recipes.errors import JbertError

_ENTITY = re.compile(r"(T\S+)\s+(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:[\t ](.*))?")
_ATTRIBUTE = re.compile(r"[AM]\S+\s+(\S+) (\S+)(?: (\S+))?\s*")
_EVENT = re.compile(r"(E\S+)\s+\S+?:(T\S+).*")
_OTHER = re.compile(r"(?:[RN#]\S*|\*)\s.*")


def read_brat(text_file: File, ann_file: File, options: ReadOptions) -> list[Item]:
    """Read a text and its brat annotations as one document.

    Args:
        text_file: The `.txt` file.
        ann_file: The `.ann` file with the same name.
        options: The reading options.
    """
    record_format("brat")
    raw = replace(text_file, keeps_cr=True).read_text()
    document = file_document(text_file, raw, by_folder=options.group_column == "folder")
    entities: list[tuple[str, re.Match[str]]] = []
    attributes: dict[str, dict[str, str]] = defaultdict(dict)
    triggers = {}
    for number, line in enumerate(ann_file.read_text().split("\n"), 1):
        origin, line = f"{ann_file.name}, line {number}", line.lstrip("\ufeff \t")
        if match := _ENTITY.fullmatch(line):
            entities.append((origin, match))
        elif match := _ATTRIBUTE.fullmatch(line):
            attributes[match[2]][match[1]] = match[3] or match[1]
        elif match := _EVENT.fullmatch(line):
            triggers[match[1]] = match[2]
            document.notes.append("brat events, of which only the triggers are used")
        elif _OTHER.fullmatch(line):
            document.notes.append("brat relations and notes, not used")
        elif line.strip():
            raise JbertError(f"{origin}: expected a brat line such as `T1<tab>NAME 0 4<tab>text`")
    for event, trigger in triggers.items():
        attributes[trigger] |= attributes.pop(event, {})
    names = {match[1] for _, match in entities}
    unattached = [key for name, values in attributes.items() if name not in names for key in values]
    document.notes += ["brat attributes of no entity, not used"] * len(unattached)

    spans = []
    for origin, match in entities:
        label = label_with_attributes(match[2], attributes[match[1]], options, document.notes)
        spans += _fragments(match[3], match[4], label, origin)
    placed = next(iter(convert_offsets(document, spans, options.offsets).values()))
    return [with_entities(document, _join_fragments(placed, document))]


def _fragments(offsets: str, quote: str | None, label: str, origin: str) -> list[LabelledSpan]:
    """Return a span for each fragment of an entity. Its `quote` joins the fragments with spaces."""
    pairs = [(int(a), int(b)) for a, b in map(str.split, offsets.split(";"))]
    if len(pairs) == 1:
        return [LabelledSpan(*pairs[0], label, quote, origin)]
    spans, position = [], 0
    for start, end in pairs:
        fragment = quote and quote[position : position + end - start]
        spans.append(LabelledSpan(start, end, label, fragment, origin))
        position += end - start + 1
    return spans


def _join_fragments(spans: list[LabelledSpan], document: Document) -> list[LabelledSpan]:
    """Join the fragments that only whitespace separates, since brat splits at every line break."""
    text, joined = document.text.replace("\r\n", "\n"), spans[:1]
    for span in spans[1:]:
        last = joined[-1]
        if span.origin != last.origin:
            joined.append(span)
        elif last.end <= span.start and not text[last.end : span.start].strip():
            joined[-1] = last._replace(end=span.end)
        else:
            document.notes.append("fragments of discontinuous entities, each taken for an entity")
            joined.append(span)
    return joined
