"""Reading the text layer of a PDF. PDFium reads the older court judgments that pypdf garbles."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from ctypes import c_double, c_float
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.files.limits import MAX_WHOLE_BYTES, check_size
from jbert_recipes.corpus.formats.content import Content
from jbert_recipes.corpus.formats.vertical import (
    WIDEST_SPACING,
    Glyph,
    PageLine,
    is_below,
    join_lines,
    page_lines,
)
from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.text.compatibility import replace_look_alikes

_JAPANESE = "[\u2e80-\u2fdf\u3041-\u30ff\u3400-\u9fff]"
_NEIGHBOURS = re.compile(rf"{_JAPANESE}\s{{0,2}}({_JAPANESE})")
_ONE_CHARACTER_LINES = re.compile(rf"\n{_JAPANESE}\r\n.\r\n.\r")
# Each call into PDFium costs time, so a page is examined in full only if these samples say so.
_SAMPLED_PLACES, _SAMPLED_OBJECTS = 6, 3
_MIN_WIDTH = 0.01  # of a text object that PDFium reads, in points
_CENTRE_HEIGHT = 0.38  # of a character above its baseline, in ems


def pdf_content(file: File) -> Content:
    """Return the text of the PDF `file`. Vertical text is put into reading order, without ruby."""
    check_size(file.size, file.name, MAX_WHOLE_BYTES)
    lines: list[PageLine] = []
    size = scanned_pages = 0
    try:
        with pypdfium2.PdfDocument(file.read_bytes()) as document:
            for number, page in enumerate(document, 1):
                found = _page_lines(page)
                for line in found:
                    # PDFium marks a hyphen at the end of a line with U+FFFE.
                    plain = line.text.replace("\r\n", "\n").replace("\ufffe", "")
                    lines.append(line._replace(text=plain, page=number))
                text = "".join(line.text for line in found)
                # A scanner may stamp a page number, which is not the page's text.
                if not any(map(str.isalpha, text)):
                    scanned_pages += any(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
                page.close()
                check_size(size := size + len(text.encode()), file.name)
    except pypdfium2.PdfiumError as error:
        raise JbertError(f"{file.name} is not a readable PDF: {first_line(error)}") from None
    text, pages = join_lines(lines)
    if not any(map(str.isalpha, text)):
        raise JbertError(f"{file.name} has no text layer; if it is a scan, run OCR on it first")
    scans = [f"{scanned_pages:,} page(s) with pictures and no text layer"] if scanned_pages else []
    return Content(text, None, scans, pages)


def _page_lines(page: Any) -> list[PageLine]:
    if _lacks_font(page):
        _reveal_single_characters(page)
    text_page = page.get_textpage()
    text = text_page.get_text_range()
    if _seems_vertical(text_page.raw, text) and (lines := page_lines(_glyphs(text_page.raw))):
        record_format("vertical PDF")
        return lines
    return [PageLine(replace_look_alikes(text))]


def _lacks_font(page: Any) -> bool:
    """Return whether a page may have text in a font that is neither embedded nor installed."""
    count = pdfium.FPDFPage_CountObjects(page)
    for index in {count * n // (_SAMPLED_OBJECTS + 1) for n in range(1, _SAMPLED_OBJECTS + 1)}:
        font = pdfium.FPDFTextObj_GetFont(pdfium.FPDFPage_GetObject(page, index))
        if not font or not pdfium.FPDFFont_GetIsEmbedded(font):
            return True
    return False


def _reveal_single_characters(page: Any) -> None:
    """Give a width to the text objects that have none, because PDFium leaves those out.

    A character that is placed by itself has no width when its font is missing, as Japanese fonts
    are on most servers. An outline gives it one. All text in missing fonts is then outlined,
    because PDFium finds line breaks by comparing the objects' heights.
    """
    left, right, unused = c_float(), c_float(), c_float()

    def has_no_width(item: Any) -> bool:
        pdfium.FPDFPageObj_GetBounds(item, left, unused, right, unused)
        return right.value - left.value < _MIN_WIDTH

    items = list(_text_objects(page.raw, pdfium.FPDFPage_CountObjects, pdfium.FPDFPage_GetObject))
    if not any(map(has_no_width, items)):
        return
    for item in items:
        if not pdfium.FPDFFont_GetIsEmbedded(pdfium.FPDFTextObj_GetFont(item)):
            pdfium.FPDFTextObj_SetTextRenderMode(item, pdfium.FPDF_TEXTRENDERMODE_STROKE)
            pdfium.FPDFPageObj_SetStrokeWidth(item, 1)
            pdfium.FPDFPageObj_Transform(item, 1, 0, 0, 1, 0, 0)  # which measures it again


def _text_objects(holder: Any, count: Any, get: Any) -> Iterator[Any]:
    for index in range(count(holder)):
        item = get(holder, index)
        kind = pdfium.FPDFPageObj_GetType(item)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            yield item
        elif kind == pdfium.FPDF_PAGEOBJ_FORM:  # PDFium limits how deeply these nest
            yield from _text_objects(
                item, pdfium.FPDFFormObj_CountObjects, pdfium.FPDFFormObj_GetObject
            )


def _seems_vertical(text_page: Any, text: str) -> bool:
    """Return whether, at any sampled place, a Japanese character is below the one before it."""
    if _ONE_CHARACTER_LINES.search(text):
        return True
    for sample in range(_SAMPLED_PLACES):
        if not (pair := _NEIGHBOURS.search(text, len(text) * sample // _SAMPLED_PLACES)):
            break
        first, second = pair.start(), pair.start(1)
        angle = pdfium.FPDFText_GetCharAngle(text_page, first)
        if angle == 0 and _origin(text_page, first)[1] == _origin(text_page, second)[1]:
            continue
        upper, lower = _glyph(text_page, first, angle), _glyph(text_page, second, angle)
        if is_below(upper, lower, WIDEST_SPACING):
            return True
    return False


def _glyphs(text_page: Any) -> list[Glyph]:
    """Return the page's characters, with the page rotated so that the Japanese ones are upright."""
    count = pdfium.FPDFText_CountChars(text_page)
    angles = Counter(
        round(pdfium.FPDFText_GetCharAngle(text_page, index), 2)
        for index in range(count)
        if 0x3041 <= pdfium.FPDFText_GetUnicode(text_page, index) <= 0x9FFF
    )
    angle = max(angles, key=angles.__getitem__, default=0.0)
    glyphs: list[Glyph] = []
    for index in range(count):
        if pdfium.FPDFText_IsGenerated(text_page, index):
            glyphs[-1:] = [glyph._replace(ends_word=True) for glyph in glyphs[-1:]]
        elif (glyph := _glyph(text_page, index, angle)).text and glyph.size > 0:
            glyphs.append(glyph)
    return glyphs


def _origin(text_page: Any, index: int) -> tuple[float, float]:
    x, y = c_double(), c_double()
    pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
    return x.value, y.value


def _glyph(text_page: Any, index: int, angle: float) -> Glyph:
    """Return a character and its centre, on a page that is rotated back by `angle`."""
    text = _character(text_page, index)
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    em = pdfium.FPDFText_GetFontSize(text_page, index)
    half = 0.25 if text.isascii() else 0.5
    x, y = _origin(text_page, index)
    x += em * (half * matrix.a + _CENTRE_HEIGHT * matrix.c)
    y += em * (half * matrix.b + _CENTRE_HEIGHT * matrix.d)
    cos, sin = math.cos(angle), math.sin(angle)
    size = abs(em) * math.hypot(matrix.c, matrix.d)
    return Glyph(text, x * cos - y * sin, x * sin + y * cos, size)


def _character(text_page: Any, index: int) -> str:
    """Return the character at `index`, or "" if it is not text.

    PDFium may give a character such as 𠮷 as two surrogates. The first then stands for both.
    """
    code = pdfium.FPDFText_GetUnicode(text_page, index)
    if 0xD800 <= code < 0xDC00:
        pair = chr(code) + chr(pdfium.FPDFText_GetUnicode(text_page, index + 1))
        return pair.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    is_text = 0x20 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
    return replace_look_alikes(chr(code)) if is_text else ""
