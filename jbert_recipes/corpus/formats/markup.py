"""The text that a reader of an HTML or Markdown page sees."""

import re
from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "select", "iframe", "textarea"}
_BLOCKS = set(
    "address article aside blockquote body br caption dd details div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table tr "
    "ul".split()
)
_CELL = "\x1f"  # marks a cell's start until the spaces around it are settled
# A line break in the source is no space between Japanese characters.
_SOFT_BREAK = re.compile(r"(?<=[^\0-\x7f]) ?\n ?(?=[^\0-\x7f])")
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n)(?:.*\n){0,100}?---\n")


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.lines: list[str] = []
        self._line: list[str] = []
        self._unseen: list[str] = []
        self._in_title = self._in_reading = self._preformatted = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
        self._mark(tag, opens=True)

    def handle_endtag(self, tag: str) -> None:
        if tag in _UNSEEN:
            del self._unseen[-1:]
        self._mark(tag, opens=False)

    def _mark(self, tag: str, opens: bool) -> None:
        if self._unseen:
            return
        if tag in _BLOCKS:
            self.end_line()
        elif tag in ("td", "th"):
            self._line.append(_CELL)
        # A ruby's reading would be glued to its word. Its end tag may be left out.
        if tag in ("rt", "rp", "rb", "ruby") or tag in _BLOCKS:
            self._in_reading = opens and tag in ("rt", "rp")
        self._in_title = opens and tag == "title"
        if tag == "pre":
            self._preformatted = opens

    def handle_data(self, data: str) -> None:
        if self._in_title:
            self.title += data
        elif not (self._unseen or self._in_reading):
            self._line.append(data)

    def end_line(self) -> None:
        text, self._line = "".join(self._line).replace("\xa0", " "), []
        if not self._preformatted:
            spaced = re.sub(r"[ \t\n]+", lambda run: "\n" if "\n" in run[0] else " ", text)
            text = _SOFT_BREAK.sub("", spaced).replace("\n", " ")
            text = re.sub(f" *{_CELL}[ {_CELL}]*", " ", text).strip(" ")
        self.lines += [line for line in text.split("\n") if line.strip()]


def html_text(html: str) -> tuple[str, str | None]:
    """A line for each block, and the title."""
    page = _Page()
    page.feed(html)
    page.close()
    page.end_line()
    return "\n".join(page.lines), " ".join(page.title.split()) or None


def markdown_text(markdown: str) -> str:
    """Line breaks are kept, as in a text file, for the sentence rules to judge."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"html": True, "breaks": True})
    return html_text(parser.render(_FRONT_MATTER.sub("", markdown)))[0]
