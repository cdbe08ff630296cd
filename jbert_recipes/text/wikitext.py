"""Converting Wikipedia markup to prose: a line for each paragraph, heading and list item."""

import html
import re
from typing import Any

from jbert_recipes.text.templates import MATH, template_text

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_HIDDEN_TAGS = (
    "ref|references|gallery|imagemap|timeline|score|syntaxhighlight|source|graph|mapframe"
)
_HIDDEN_TAGS += "|templatestyles|templatedata|includeonly|hiero|inputbox|categorytree|table|rt|rp"
_OPENS = re.compile(rf"<({_HIDDEN_TAGS}|math|chem|ce|nowiki)(?=[\s/>])[^<>]*>", re.I)
_TAG = re.compile(r"</?([a-zA-Z][a-zA-Z0-9]*)(?:[\s/][^<>]*)?>")
_BREAKS = {"br", "p", "div", "li", "dd", "dt", "blockquote", "hr", "poem", "pre", "center"}
_INLINE = set(
    "a abbr b bdi big cite code del dfn dl em font i ins kbd mark noinclude ol onlyinclude q rb "
    "ruby s samp section small span strike strong sub sup td th time tr tt u ul var wbr".split()
) | set(_HIDDEN_TAGS.split("|"))
_NOT_A_LINK = re.compile(r"\s*(?:file|image|media|category|ファイル|画像|カテゴリ)\s*:", re.I)
_OTHER_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*:")
_HEADING = re.compile(r"(={1,6})(.+?)\1\s*")
_END_MATTER = {"脚注", "注釈", "出典", "外部リンク"}
_LEFT_OVER = re.compile(r"\A\s*[*#:;]+|'{2,}|__[A-Z]+__|\{\{+|\}\}+|\[\[|\]\]")
_EMPTY_BRACKETS = re.compile(
    r"[（(][\s、，,;；:：/／]*[）)]|(?<=[（(])[\s、，,;；]+|[\s、，,;；]+(?=[）)])"
)
_REDIRECT = re.compile(r"\s*#(?:redirect|転送|リダイレクト)", re.I)


def without_comments(wikitext: str) -> str:
    """Return `wikitext` without its HTML comments."""
    return _COMMENT.sub("", wikitext)


def without_formulas(prose: str) -> str:
    """Remove the lines of `prose` that are only a formula, and write 数式 for other formulas."""
    lines = prose.split("\n")
    kept = (line for line in lines if MATH not in line or any(map(str.isalpha, line)))
    return "\n".join(kept).replace(MATH, "数式")


def to_prose(wikitext: str) -> str:
    """Convert an article's `wikitext` to plain text. A redirect gives an empty string.

    Tables, figures and footnotes are dropped, and so is everything after the heading of the notes
    or the external links. A formula becomes `MATH`. The text of inline templates is kept.
    """
    import mwparserfromhell

    if _REDIRECT.match(wikitext):
        return ""
    text = _without_tables(_before_end_matter(_without_hidden_tags(without_comments(wikitext))))
    # The parser would pair tags and quotes up across paragraphs, where MediaWiki does not.
    text = _TAG.sub(_replace_tag, text)
    rendered = _render(mwparserfromhell.parse(text, skip_style_tags=True))
    return "\n".join(_prose_lines(rendered))


def _without_hidden_tags(text: str) -> str:
    kept, position, unclosed = [], 0, set()
    while tag := _OPENS.search(text, position):
        name = tag[1].lower()
        kept.append(text[position : tag.start()])
        position = tag.end()
        if tag[0].endswith("/>") or name in unclosed:
            continue
        if not (close := re.compile(rf"</{name}\s*>", re.I).search(text, position)):
            unclosed.add(name)
            continue
        if name == "nowiki":
            kept += [
                f"&#{ord(c)};" if c in "[]{}|'*#=<>_" else c for c in text[position : close.start()]
            ]
        elif name in ("math", "chem", "ce"):
            kept.append(MATH)
        position = close.end()
    return "".join(kept) + text[position:]


def _before_end_matter(text: str) -> str:
    for heading in re.finditer(r"^==([^=\n]+)==[ \t]*$", text, re.MULTILINE):
        if _END_MATTER & set(re.split("[・、と]|および|及び", heading[1].strip())):
            return text[: heading.start()]
    return text


def _without_tables(text: str) -> str:
    kept, depth = [], 0
    for line in text.split("\n"):
        start = line.lstrip(": \t")
        if start.startswith("{|"):
            depth += 1
        elif depth and start.startswith("|}") and not start.startswith("|}}"):
            depth -= 1
            kept.append("" if depth else start[2:])  # which may close a template
        elif not depth or line.startswith("=="):  # a table that is never closed ends at a heading
            depth = 0
            kept.append(line)
    return "\n".join(kept)


def _replace_tag(tag: re.Match[str]) -> str:
    name = tag[1].lower()
    return "\v" if name in _BREAKS else "" if name in _INLINE else html.escape(tag[0])


def _render(code: Any) -> str:
    pieces = []
    for node in code.nodes:
        kind = type(node).__name__
        if kind == "Template":
            values = {str(p.name).strip(): p.value for p in node.params}
            pieces.append(template_text(_render(node.name), values, _render))
        elif kind == "Wikilink":
            target = _render(node.title).strip()
            if not (_NOT_A_LINK.match(target) or (_OTHER_LANGUAGE.match(target) and not node.text)):
                pieces.append(_render(node.text) if node.text else target.lstrip(":"))
        elif kind == "ExternalLink":
            pieces.append(_render(node.title) if node.title else "" if node.brackets else str(node))
        elif kind == "Heading":
            pieces.append(f"{'=' * node.level}{_render(node.title)}{'=' * node.level}")
        elif kind == "Tag":  # by now only list marks, rules, and tables that templates wrap
            pieces.append("\v" if node.wiki_markup in (":", ";", "*", "#") else "")
        elif kind != "Argument":
            pieces.append(str(node))
    return "".join(pieces)


def _prose_lines(text: str) -> list[str]:
    lines: list[str] = []
    headings: list[tuple[int, str]] = []  # those with no text under them yet
    skipped_level = 0
    for raw in text.replace("\v", "\n").split("\n"):
        if heading := _HEADING.fullmatch(raw):
            level, title = len(heading[1]), _tidy(heading[2])
            if not skipped_level or level <= skipped_level:
                skipped_level = level if title in _END_MATTER else 0
            headings = [*(outer for outer in headings if outer[0] < level), (level, title)]
        # A line that starts with | or ! is a row of a table that a template opened.
        elif not skipped_level and not raw.lstrip().startswith(("|", "!")):
            line = _tidy(raw)
            if MATH in line or any(character.isalnum() for character in line):
                lines += [title for _, title in headings if title] + [line]
                headings = []
    return lines


def _tidy(line: str) -> str:
    line = html.unescape(_EMPTY_BRACKETS.sub("", _LEFT_OVER.sub("", line)))
    return " ".join(part for part in re.split("[ \t\xa0]", line) if part).strip()
