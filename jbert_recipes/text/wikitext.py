"""Wikipedia's markup as plain prose: a line for each paragraph, heading and list item."""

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
    return _COMMENT.sub("", wikitext)


def without_formulas(prose: str) -> str:
    """A formula on a line of its own goes, and one in a sentence becomes the word for it."""
    lines = prose.split("\n")
    kept = (line for line in lines if MATH not in line or any(map(str.isalpha, line)))
    return "\n".join(kept).replace(MATH, "数式")


def to_prose(wikitext: str) -> str:
    """Without tables, figures, notes, and all from the notes or the external links on.

    A formula becomes `MATH`. Templates that hold part of a sentence keep it.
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
    kept, place, unclosed = [], 0, set()
    while tag := _OPENS.search(text, place):
        name = tag[1].lower()
        kept.append(text[place : tag.start()])
        place = tag.end()
        if tag[0].endswith("/>") or name in unclosed:
            continue
        if not (close := re.compile(rf"</{name}\s*>", re.I).search(text, place)):
            unclosed.add(name)
            continue
        if name == "nowiki":
            kept += [
                f"&#{ord(c)};" if c in "[]{}|'*#=<>_" else c for c in text[place : close.start()]
            ]
        elif name in ("math", "chem", "ce"):
            kept.append(MATH)
        place = close.end()
    return "".join(kept) + text[place:]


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
    headings: list[tuple[int, str]] = []  # that have had no text yet
    skipped_level = 0
    for raw in text.replace("\v", "\n").split("\n"):
        if heading := _HEADING.fullmatch(raw):
            level, title = len(heading[1]), _tidy(heading[2])
            if not skipped_level or level <= skipped_level:
                skipped_level = level if title in _END_MATTER else 0
            headings = [*(own for own in headings if own[0] < level), (level, title)]
        # What starts so is a row of a table that a template opened.
        elif not skipped_level and not raw.lstrip().startswith(("|", "!")):
            line = _tidy(raw)
            if MATH in line or any(character.isalnum() for character in line):
                lines += [title for _, title in headings if title] + [line]
                headings = []
    return lines


def _tidy(line: str) -> str:
    line = html.unescape(_EMPTY_BRACKETS.sub("", _LEFT_OVER.sub("", line)))
    return " ".join(part for part in re.split("[ \t\xa0]", line) if part).strip()
