"""Aozora Bunko's text files, without their ruby readings, notes, legend and colophon."""

import re

from jbert_recipes.corpus.formats.content import Content

_RULE = r"-{10,}[ \t]*\n"
_LEGEND = re.compile(
    rf"^{_RULE}\s*[【《]テキスト中に現れる記号について[】》](?:.*\n){{1,100}}?{_RULE}", re.M
)
# It ends with Aozora Bunko's credit or, without one, at a blank line. Another work may follow.
_COLOPHON = re.compile(
    r"^底本[：:](?:(?:.*\n){1,100}?青空文庫作成ファイル.*(?:\n+このファイルは.*)?|.*(?:\n.+)*)",
    re.M,
)
_TYPIST = re.compile(r"^(?:入力[：:]|青空文庫作成ファイル)", re.M)
_RUBY = re.compile(r"(?:[｜|]([^｜|《》\n]{1,100}))?《[^《》\n]{1,100}》")
_MARKED_RUBY = re.compile(r"[｜|][^｜|《》\n]{1,20}《[ぁ-ゖ]+》")
_READING = re.compile(r"《(?<=[\u3400-\u9fff々]《)[ぁ-ゖ]+》")
_MIN_READINGS = 3
_LAYOUT_NOTE = re.compile(r"［＃[^［］\n]{0,100}(?:字下げ|見出し|傍点|改ページ|改丁|地付き|\d水準)")
_NOTE = re.compile(r"［＃[^［］\n]*］")
_RARE_CHARACTER = re.compile(f"※({_NOTE.pattern})")
_JIS_CODE = re.compile(r"(?<![\d-])([12])-(\d\d?)-(\d\d?)(?![\d-])")
_CODE_POINT = re.compile(r"U\+((?!D[89A-F])[0-9A-F]{4}|[1-3][0-9A-F]{4})\b")
_UNKNOWN_CHARACTER = "〓"
_MAX_HEADER_LINES = 8


def is_aozora(text: str) -> bool:
    """Return whether `text` is clearly in Aozora Bunko's format.

    《》 alone is not enough, because it also marks titles.
    """
    if ("《" in text and _has_ruby(text)) or ("＃" in text and _LAYOUT_NOTE.search(text)):
        return True
    if "底本" in text and _COLOPHON.search(text) and _TYPIST.search(text):
        return True
    return "テキスト中に現れる記号について" in text and bool(_LEGEND.search(text))


def aozora_content(text: str) -> Content:
    """Remove Aozora Bunko's markup from `text`. The lines above the legend become the title."""
    header, legend = "", _LEGEND.search(text)
    if legend and len(text[: legend.start()].strip().split("\n")) <= _MAX_HEADER_LINES:
        header, text = text[: legend.start()], text[legend.end() :]
    body = _strip_markup(_COLOPHON.sub("", _LEGEND.sub("", text)))
    body = "\n".join(line.rstrip() for line in body.split("\n"))
    return Content(body.strip(), " ".join(_strip_markup(header).split()) or None)


def _has_ruby(text: str) -> bool:
    if _RUBY.search(text) and (_NOTE.search(text) or _MARKED_RUBY.search(text)):
        return True
    # A few titles are in hiragana too, but most are not.
    return len(set(readings := _READING.findall(text))) >= _MIN_READINGS and (
        len(readings) > 0.8 * text.count("《")
    )


def _strip_markup(text: str) -> str:
    text = _RARE_CHARACTER.sub(_character_from_note, _RUBY.sub(r"\1", text))
    return _NOTE.sub("", _NOTE.sub("", text))  # a note may quote text that has a note


def _character_from_note(match: re.Match[str]) -> str:
    """Return the character that a note gives by its Unicode or JIS X 0213 code."""
    if code := _CODE_POINT.search(match[1]):
        return chr(int(code[1], 16))
    if code := _JIS_CODE.search(match[1]):
        plane, row, cell = map(int, code.groups())
        prefix = b"\x8f" if plane == 2 else b""
        try:
            return (prefix + bytes([0xA0 + row, 0xA0 + cell])).decode("euc_jis_2004")
        except ValueError:
            return _UNKNOWN_CHARACTER
    return _UNKNOWN_CHARACTER
