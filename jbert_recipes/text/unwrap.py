"""Undo page layout: drop page numbers and join hard-wrapped lines."""

import re
from bisect import bisect_left
from collections import Counter
from itertools import accumulate

PAGE_NUMBER = re.compile(r"\s*[-‐‑–—―−－]\s*\d{1,4}\s*[-‐‑–—―−－]\s*")

_NUMBER = r"(?:\d{1,3}|[一二三四五六七八九十]{1,3})"
_ITEM = re.compile(
    rf"[●○■□◆◇▼▽▲△★☆※•【]|[-*#]+\s|[①-⒛]\s|\d{{1,3}}[.．](?!\d)"
    rf"|(?:第?{_NUMBER}[章節条]?|[ア-ン]|[(（](?:{_NUMBER}|[ア-ンa-zａ-ｚ])[)）])\s"
)
# These open list items but also stand inside sentences.
_POSSIBLE_ITEM = re.compile(rf"[・①-⒛]|[(（]{_NUMBER}[)）]|{_NUMBER}、")
_CONTINUATION = re.compile(r"[ぁ-んー、，。．）)」』]")
_STOP = re.compile("[。．｡]")
_FINAL = frozenset("。．｡.！？!?」』")

# Margins in half-width columns. Narrower text is verse or a list, wider text is paragraphs.
_MARGINS = range(28, 161)


def unwrap(lines: list[str]) -> list[str]:
    """Drop page numbers and blank `lines`, and join those that were broken at a fixed margin.

    If the text has no such margin, no lines are joined.
    """
    lines, widths = _measure_lines(lines)
    margin = _find_margin(lines, widths)
    if margin is None:
        return lines

    bodies = [line.lstrip() for line in lines]
    indents = [len(line) - len(body) for line, body in zip(lines, bodies, strict=True)]
    full_line_indents = Counter(
        n for n, width in zip(indents, widths, strict=True) if width >= 0.9 * margin
    )
    paragraph_indent = full_line_indents.most_common(1)[0][0] + 1

    pieces = [bodies[0]]
    for before, width, body, indent in zip(bodies, widths, bodies[1:], indents[1:], strict=False):
        opens_paragraph = indent == paragraph_indent and not _is_item(before)
        if opens_paragraph or not _continues(before, width / margin, body):
            pieces.append("\n")
        elif (edge := before[-1] + body[0]).isascii() and not edge.isdigit():
            pieces.append(" ")
        pieces.append(body)
    return "".join(pieces).split("\n")


def is_wrapped(lines: list[str]) -> bool:
    """Return whether `lines` are prose that was broken at a fixed margin."""
    return _find_margin(*_measure_lines(lines)) is not None


def _measure_lines(lines: list[str]) -> tuple[list[str], list[int]]:
    """Return the lines that hold text, and their widths in half-width columns."""
    lines = [kept for line in lines if (kept := line.rstrip()) and not PAGE_NUMBER.fullmatch(kept)]
    # UTF-8 spends three bytes on a full-width character, so this counts columns at C speed.
    return lines, [(len(line) + len(line.encode())) // 2 for line in lines]


def _find_margin(lines: list[str], widths: list[int]) -> int | None:
    """Return the column at which prose was broken, or None if it was not."""
    broken = sorted(
        (width, len(line) - line.count("\u3000") - line.count(" "))
        for line, width in zip(lines, widths, strict=True)
        if line[-1] not in _FINAL
    )
    if len(broken) < 2:
        return None
    # The median is weighted by characters, since headings and signatures are many but short.
    cumulative = list(accumulate(characters for _, characters in broken))
    margin = broken[bisect_left(cumulative, cumulative[-1] / 2)][0]
    if margin not in _MARGINS:
        return None

    full = [i for i, width in enumerate(widths) if 0.9 * margin <= width <= 1.1 * margin]
    cut = [i for i in full if lines[i][-1] not in _FINAL and not _is_item(lines[i].lstrip())]
    overlong = sum(width for width in widths if width > 1.25 * margin)
    if len(cut) < max(2, 0.4 * len(full)) or overlong > 0.1 * sum(widths):
        return None
    # Lists and headlines can be as even as wrapped prose, but no full stop follows them.
    reach_a_stop = sum(1 for i in cut if i + 1 < len(lines) and _STOP.search(lines[i + 1]))
    return margin if reach_a_stop >= 0.05 * len(cut) else None


def _is_item(line: str) -> bool:
    return bool(_ITEM.match(line) or _POSSIBLE_ITEM.match(line))


def _continues(before: str, fullness: float, after: str) -> bool:
    """Return whether `after` continues `before`, which fills `fullness` of the line."""
    if not 0.6 <= fullness <= 1.5 or _ITEM.match(after):
        return False
    if fullness >= 0.9:
        return not (_POSSIBLE_ITEM.match(after) and _POSSIBLE_ITEM.match(before))
    # Indented blocks lose their indent in PDF text, so their lines fall short of the margin.
    return not _is_item(after) and (before[-1] in "、，" or bool(_CONTINUATION.match(after)))
