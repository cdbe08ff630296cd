"""Extracting the visible text of an HTML or Markdown page.

This uses the standard library's tokenizer, and no HTML5 tree builder. A tree does not show that an
element was never closed, and the time to build one grows with the square of the nesting depth.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from html import escape
from html.parser import HTMLParser
from typing import TYPE_CHECKING, Any, override

from jbert_recipes.corpus.formats.content import Content

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# No tag is recognised inside these, so one that is never closed hides the rest of the page.
_RAW_TEXT = ("script", "style", "title", "iframe", "noembed", "noframes")
_HIDDEN_ELEMENTS = {*_RAW_TEXT, "template", "noscript", "svg", "nav", "select"}
_BLOCKS = set(
    "address article aside blockquote body br caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option "
    "p pre section summary table tr ul".split()
)
# These control characters stand for layout until the source's whitespace has been collapsed.
_LINE_END, _CELL, _SPACE, _TAB = "\x1e", "\x1f", "\x1d", "\x1c"
_PREFORMATTED = str.maketrans({"\n": _LINE_END, " ": _SPACE, "\t": _TAB})
# Between Japanese characters, a line break in the source does not become a space.
_SOFT_BREAK = re.compile(r"\n(?<=[^\0-\x7f]\n)(?=[^\0-\x7f])")
_WHITESPACE = re.compile(r"[ \t\n]{2,}|\t")
_CELLS = re.compile(f" ?{_CELL}[ {_CELL}]*")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?:[\w-]+:.*\n)(?:.*\n){0,100}?---[ \t]*\n")
_TAG_TEMPLATE = r"(?i)<(/?)({}|textarea|xmp|plaintext)(?![^\s/>])"
_RAW_TAG = re.compile(_TAG_TEMPLATE.format("|".join(_RAW_TEXT)))
_HIDING_TAG = re.compile(_TAG_TEMPLATE.format("|".join(sorted(_HIDDEN_ELEMENTS - {"svg"}))))


class _PageParser(HTMLParser):
    """Collects all text, and removes the text of a hidden element when that element closes."""

    RCDATA_CONTENT_ELEMENTS = ("title",)  # type: ignore[misc]  # an open <textarea> is shown

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.pieces: list[str] = []
        self._starts: dict[str, list[int]] = defaultdict(list)  # of open elements, in `pieces`
        self._in_reading = self._preformatted = False

    @override
    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _HIDDEN_ELEMENTS:
            self._starts[tag].append(len(self.pieces))
        self._handle_layout(tag, opens=True)

    @override
    def handle_endtag(self, tag: str) -> None:
        if tag in _HIDDEN_ELEMENTS and self._starts[tag]:
            start = self._starts[tag].pop()
            if tag == "title" and not self._starts["svg"]:
                self.title = self.title or "".join(self.pieces[start:])
            del self.pieces[start:]
        self._handle_layout(tag, opens=False)

    def _handle_layout(self, tag: str, opens: bool) -> None:
        if tag in _BLOCKS:
            self.pieces.append(_LINE_END)
            self._in_reading = False
            if tag == "pre":
                self._preformatted = opens
        elif tag in ("td", "th"):
            self.pieces.append(_CELL)
            self._in_reading = False
        # Drop a ruby's reading, which would run into its word. Its end tag is optional.
        elif tag in ("rt", "rp", "rb", "ruby"):
            self._in_reading = opens and tag in ("rt", "rp")

    @override
    def handle_data(self, data: str) -> None:
        if not self._in_reading:
            self.pieces.append(data.translate(_PREFORMATTED) if self._preformatted else data)


def html_content(html: str) -> Content:
    """Return the visible text of the page `html`, with a line for each block, and its title.

    If unclosed markup hides the end of the page, the result's `left_out` says so.
    """
    page, left_out = _PageParser(), []
    page.feed(html)
    if page.cdata_elem in _RAW_TEXT or (not page.cdata_elem and page.rawdata.startswith("<")):
        opening = f"<{page.cdata_elem}>" if page.cdata_elem else page.rawdata[:20].split()[0]
        left_out.append(f"all after {opening}, which is never closed")
    else:
        page.close()
    text = "".join(page.pieces).replace("\xa0", " ")
    text = _WHITESPACE.sub(lambda run: "\n" if "\n" in run[0] else " ", text)
    text = _CELLS.sub(" ", _SOFT_BREAK.sub("", text).replace("\n", " "))
    lines = "\n".join(line.strip(" ") for line in text.split(_LINE_END) if line.strip())
    title = " ".join(page.title.split()) or None
    return Content(lines.replace(_SPACE, " ").replace(_TAB, "\t"), title, left_out)


def markdown_content(markdown: str) -> Content:
    """Return the text of the page `markdown`. Line breaks are kept, as in a text file."""
    html = _markdown_parser().render(_FRONT_MATTER.sub("", markdown))
    return html_content(html)._replace(title=None)


@cache
def _markdown_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"html": True, "breaks": True})
    parser.add_render_rule("html_inline", _inline_html)
    parser.add_render_rule("html_block", _html_block)
    return parser


def _inline_html(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Escape a tag such as <script> in a sentence, as GitHub does, so that it hides nothing."""
    return _HIDING_TAG.sub(r"&lt;\1\2", tokens[index].content)


def _html_block(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Escape a block that opens a tag such as <script> and does not close it."""
    block = tokens[index].content
    tags = _RAW_TAG.findall(block)
    return f"<pre>{escape(block)}</pre>" if tags and not tags[-1][0] else block
