"""The text of a Word document, as it reads with all tracked changes accepted.

The file's XML is read directly. python-docx's text has no tracked insertions, words with ruby,
text boxes or footnotes.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from jbert_recipes.corpus.files.archives import ARCHIVE_ERRORS
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.files.limits import MAX_WHOLE_BYTES, Expansion, check_size
from jbert_recipes.corpus.formats.content import Content
from jbert_recipes.errors import JbertError, first_line

type _LxmlElement = Any

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # starts an Office file that is encrypted or in the old format
_NOTE_PARTS = ("footnotes", "endnotes")
_NOT_READ = {
    "header": "page headers",
    "footer": "page footers",
    "comments": "comments",
    "diagramData": "diagrams",
    "chart": "charts",
}
_EMBEDDED = ("aFChunk", "oleObject", "package")
# Deleted and moved-away text, ruby readings, and the copy of a text box that old programs show.
_INVISIBLE = ("{*}del", "{*}moveFrom", "{*}rt", "{*}Fallback", "{*}pPr")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OFF = ("0", "false", "off")
# Older documents write ruby as an equation field: EQ … \o\ad(\s\up 9(reading),word).
_RUBY_FIELD = re.compile(r"\\o(?:\\a\w)?\(\\s\\(?:up|do) ?\d+\([^()]*\)[,;]([^()]*)\)")


def word_content(file: File) -> Content:
    """Return the paragraphs and tables of a Word `file` in order, then footnotes and endnotes."""
    from lxml import etree

    check_size(file.size, file.name, MAX_WHOLE_BYTES)
    with file.open() as stream:
        if stream.peek().startswith(OLE_SIGNATURE):
            raise JbertError(
                f"{file.name} has a password, or is in Word's old format; save it as plain .docx"
            )
        try:
            with zipfile.ZipFile(stream) as archive:
                return _content(_DocxPackage(archive, file))
        except (*ARCHIVE_ERRORS, KeyError, etree.XMLSyntaxError) as error:
            raise JbertError(
                f"{file.name} is not a readable Word file: {first_line(error)}"
            ) from None


class _DocxPackage:
    """The XML parts of a .docx file. Pictures and other parts are never unpacked."""

    def __init__(self, archive: zipfile.ZipFile, file: File) -> None:
        self._archive, self.name = archive, file.name
        self._expansion = Expansion(file.name, file.size)
        self._members = {member.filename.lower(): member for member in archive.infolist()}

    def xml(self, path: str) -> _LxmlElement:
        """Parse the part at `path`, and return its root element."""
        from lxml import etree

        member = self._members[path.lower()]
        check_size(member.file_size, f"{self.name}, unpacked,")
        self._expansion.add(member.file_size)
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
        with self._archive.open(member) as stream:
            tree = etree.parse(stream, parser)
        if tree.docinfo.doctype:
            raise JbertError(f"{self.name} has a DOCTYPE, which Word never writes; save it again")
        return tree.getroot()

    def related(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield the kind and the path of each part that the part at `path` refers to."""
        folder, name = posixpath.split(path)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")).lower() in self._members:
            for link in self.xml(listing):
                target = posixpath.normpath(posixpath.join(folder, link.get("Target", "")))
                if link.get("TargetMode") != "External":
                    yield link.get("Type", "").rpartition("/")[2], target.lstrip("/")


def _content(package: _DocxPackage) -> Content:
    main = dict(package.related(""))["officeDocument"]
    roots, left_out = [package.xml(main)], []
    if _local_name(roots[0]) != "document":
        raise JbertError(f"{package.name} is another kind of Office file, and not a Word document")
    for kind, path in sorted(set(package.related(main)), reverse=True):
        if kind in _NOTE_PARTS:
            roots.append(package.xml(path))
        elif kind in _EMBEDDED:
            left_out.append("embedded files")
        elif kind in _NOT_READ and _has_words(package.xml(path)):
            left_out.append(_NOT_READ[kind])
    lines = []
    for root in roots:
        if _remove_hidden(root):
            left_out.append("hidden text")
        _accept_changes(root)
        lines += _lines(root)
    return Content("\n".join(lines), None, sorted(set(left_out)))


def _local_name(element: _LxmlElement) -> str:
    return str(element.tag).rpartition("}")[2]


def _val_attribute(element: _LxmlElement) -> str | None:
    return next((value for key, value in element.items() if key.endswith("}val")), None)


def _has_words(element: _LxmlElement) -> bool:
    texts = (part.text or "" for part in element.iter("{*}t", "{*}v"))
    return any(character.isalpha() for text in texts for character in text)


def _remove_hidden(root: _LxmlElement) -> bool:
    """Empty the runs that are formatted as hidden. Return whether they held any words."""
    had_words = False
    for mark in list(root.iter("{*}vanish")):
        for run in mark.xpath("../parent::*[local-name()='r']"):
            if _val_attribute(mark) not in _OFF:
                had_words |= _has_words(run)
                run.clear()
    return had_words


def _accept_changes(root: _LxmlElement) -> None:
    """Leave only what Word shows. A paragraph whose end was deleted runs on into the next one."""
    from lxml import etree

    for mark in list(root.iter("{*}del", "{*}moveFrom")):
        if _local_name(mark.getparent()) == "rPr":
            for paragraph in mark.xpath("../parent::*[local-name()='pPr']/.."):
                paragraph.set("runs-on", "yes")
    etree.strip_elements(root, *_INVISIBLE)


def _lines(container: _LxmlElement) -> list[str]:
    """Return a line for each paragraph. The text boxes in a paragraph follow it."""
    lines: list[str] = []
    pieces: list[str] = []
    for element in container:
        name = _local_name(element)
        if name == "p":
            boxes: list[str] = []
            _add_text(element, pieces, boxes, [])
            if not element.get("runs-on"):
                lines += "".join(pieces).split("\n")
                pieces.clear()
            lines += boxes
        elif name == "tr":
            lines += _table_row_lines(element)
        else:
            lines += _lines(element)
    return [line for line in (*lines, *"".join(pieces).split("\n")) if line.strip()]


def _table_row_lines(row: _LxmlElement) -> list[str]:
    """Return one line, unless a cell has several. A merged cell is read once, where it starts."""
    cells = []
    for cell in row:
        merge = cell.find("{*}tcPr/{*}vMerge")
        if merge is None or _val_attribute(merge) == "restart":
            cells.append(_lines(cell))
    lines = [line for cell in cells for line in cell]
    return lines if any(len(cell) > 1 for cell in cells) else [" ".join(lines)]


def _add_text(parent: _LxmlElement, pieces: list[str], boxes: list[str], field: list[str]) -> None:
    for element in parent:
        name = _local_name(element)
        if name == "t":
            pieces.append(element.text or "")
        elif name in _CHARACTERS:
            pieces.append(_CHARACTERS[name])
        elif name == "instrText":
            field.append(element.text or "")
        elif name == "fldChar":
            pieces += _RUBY_FIELD.findall("".join(field))
            field.clear()
        elif name == "txbxContent":
            boxes += _lines(element)
        elif name != "rPr":
            _add_text(element, pieces, boxes, field)
