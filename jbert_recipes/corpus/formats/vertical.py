"""Put the characters of a page with vertical text into reading order, by their positions.

Columns are read from right to left, and tiers of columns from top to bottom. Distances are in ems,
and y grows upwards.
"""

import math
import re
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

_SAME_COLUMN = 0.65  # the most that a character's centre is off its column's
_NEXT_CHARACTER = 1.35  # the longest step inside a word
WIDEST_SPACING = 2.2  # the longest such step where all characters are spaced out
_NEXT_COLUMN = 2.5  # the longest step between columns
_TIER_GAP = 1.2  # the shortest step between tiers
_RUBY_SIZE = 0.7
_SHORTEST_WRAPPED = 6  # characters in a column that was broken only because the tier ended
_KANA_OR_DOT = re.compile("[ぁ-ヿ﹅﹆●○•]")
_STOP = re.compile("[。．]")
_OPENING = re.compile(r"(?:第?[\d一二三四五六七八九十百]+[条章節]?(?:の\w{1,3})?)?\u3000")
_SENTENCE_END = re.compile(r"[。．！？][」』）]*\s*\Z")


class Glyph(NamedTuple):
    """A character, the position of its centre, and its font size."""

    text: str
    x: float
    y: float
    size: float
    ends_word: bool = False  # in horizontal text, whether a gap follows it


class PageLine(NamedTuple):
    """A horizontal line of a page, or a column of vertical text."""

    text: str
    size: float | None = None  # the font size, if this is a column
    runs_on: bool = False  # whether its sentence goes on in the next column
    page: int = 0


_GlyphRun = list[Glyph]
_height = attrgetter("y")


def is_below(first: Glyph, second: Glyph, max_step: float = _NEXT_CHARACTER) -> bool:
    """Return whether one character follows another in a column.

    Args:
        first: The upper character.
        second: The character that may follow it.
        max_step: The longest distance between their centres, in ems.
    """
    em = max(first.size, second.size)
    is_aligned = abs(second.x - first.x) < _SAME_COLUMN * em
    return is_aligned and 0.3 * em < first.y - second.y < max_step * em


def page_lines(glyphs: list[Glyph]) -> list[PageLine]:
    """Return a page's lines in reading order, or none if it has no vertical text.

    `glyphs` are in the order in which the PDF draws them.
    """
    glyphs = _normalise_spacing(list(_without_overprinting(glyphs)))
    runs = list(_runs(_without_ruby(_order_downwards(glyphs))))
    certain = [run for is_row, run in runs if not is_row and _is_column(run)]
    if not certain:
        return []
    # A short run, such as the last word of a paragraph, is a column if it stands among columns.
    top = max(run[0].y + run[0].size for run in certain)
    bottom = min(run[-1].y - run[-1].size / 2 for run in certain)
    left = min(run[0].x - _NEXT_COLUMN * run[0].size for run in certain)
    right = max(run[0].x + _NEXT_COLUMN * run[0].size for run in certain)
    is_mostly_vertical = sum(map(len, certain)) > len(glyphs) / 2
    columns, others = [], []
    for is_row, run in runs:
        is_among = bottom < run[0].y < top and (is_mostly_vertical or left < run[0].x < right)
        if is_among and not is_row:
            columns.append(run)
        else:
            others += run
    rows = list(_rows(others, max_rise=0.6, max_step=math.inf))
    if is_mostly_vertical:  # the rows are page headers and the like
        rows.sort(key=lambda row: -row[0].y)
    above = next((n for n, row in enumerate(rows) if row[0].y < top), len(rows))
    is_prose = any(_STOP.match(glyph.text) for run in columns for glyph in run)
    vertical = [_column_line(column, end, is_prose) for column, end in _in_reading_order(columns)]
    return [*map(_row_line, rows[:above]), *vertical, *map(_row_line, rows[above:])]


def join_lines(lines: Iterable[PageLine]) -> tuple[str, list[tuple[int, int]]]:
    """Join the `lines` of all pages, and rejoin each sentence that the end of a column broke.

    Horizontal lines between the parts of a sentence, such as page numbers, come after it.

    Returns:
        The text, and each offset at which another page's text starts, with that page's number.
    """
    paragraphs: list[list[PageLine]] = []
    broken: tuple[list[PageLine], float] | None = None
    for line in lines:
        if line.size is None:
            paragraphs.append([line])
            continue
        if broken and abs(broken[1] / line.size - 1) < 0.1 and not _OPENING.match(line.text):
            paragraph = broken[0]
        else:
            paragraphs.append(paragraph := [])
        paragraph.append(line)
        broken = (paragraph, line.size) if line.runs_on else None
    pages, offset = list[tuple[int, int]](), 0
    for paragraph in paragraphs:
        for line in paragraph:
            if not pages or pages[-1][1] != line.page:
                pages.append((offset, line.page))
            offset += len(line.text)
        offset += 1
    return "\n".join("".join(line.text for line in each) for each in paragraphs), pages


def _without_overprinting(glyphs: list[Glyph]) -> Iterator[Glyph]:
    """Drop characters that are drawn again at nearly the same place, as bold type or a shadow."""
    drawn: dict[str, list[Glyph]] = defaultdict(list)
    for glyph in glyphs:
        others, tolerance = drawn[glyph.text], 0.1 * glyph.size
        # In order of height, so that a page with many of one character is not searched in full.
        start = bisect_left(others, glyph.y - tolerance, key=_height)
        end = bisect_right(others, glyph.y + tolerance, key=_height)
        if not any(abs(other.x - glyph.x) < tolerance for other in others[start:end]):
            insort(others, glyph, key=_height)
            yield glyph


def _normalise_spacing(glyphs: list[Glyph]) -> list[Glyph]:
    """Shrink a page whose characters are spaced out, as on manuscript paper, to the usual step."""
    pairs = [pair for pair in pairwise(glyphs) if is_below(*pair, WIDEST_SPACING)]
    if len(pairs) <= 0.7 * len(glyphs) or not any(_KANA_OR_DOT.match(a.text) for a, _ in pairs):
        return glyphs
    step = median((a.y - b.y) / a.size for a, b in pairs)
    return [glyph._replace(y=glyph.y / step) for glyph in glyphs] if step > _TIER_GAP else glyphs


def _order_downwards(glyphs: list[Glyph]) -> list[Glyph]:
    """Reverse each column that comes from the bottom up, as those of a sideways page may."""
    rising: list[_GlyphRun] = []
    for glyph in glyphs:
        if rising and is_below(glyph, rising[-1][-1]):
            rising[-1].append(glyph)
        else:
            rising.append([glyph])
    return [glyph for run in rising for glyph in (run[::-1] if len(run) > 2 else run)]


def _without_ruby(glyphs: list[Glyph]) -> list[Glyph]:
    """Ruby and emphasis dots are small, and stand just to the right of a column."""
    in_columns = {glyph for pair in pairwise(glyphs) if is_below(*pair) for glyph in pair}
    bases = sorted(in_columns, key=_height)
    heights = [glyph.y for glyph in bases]

    def is_ruby(glyph: Glyph) -> bool:
        reach = 4 * glyph.size
        near = bases[bisect_left(heights, glyph.y - reach) : bisect_right(heights, glyph.y + reach)]
        return any(
            glyph.size <= _RUBY_SIZE * base.size and 0.5 < (glyph.x - base.x) / base.size < 1.1
            for base in near
        )

    largest = max((glyph.size for glyph in bases), default=0)
    return [
        glyph
        for glyph in glyphs
        if not (glyph.size <= _RUBY_SIZE * largest and _KANA_OR_DOT.match(glyph.text))
        or not is_ruby(glyph)
    ]


def _runs(glyphs: list[Glyph]) -> Iterator[tuple[bool, _GlyphRun]]:
    """Divide the glyphs into pieces of horizontal lines (True) and of possible columns (False)."""
    column: _GlyphRun = []
    for row in _rows(glyphs, max_rise=0.2, max_step=_NEXT_CHARACTER):
        # Up to three digits may stand side by side in a column.
        if row[-1].x - row[0].x > 1.4 * row[0].size:
            yield from [(False, column), (True, row)] if column else [(True, row)]
            column = []
            continue
        for glyph in row:
            if column and not _continues_column(column, glyph):
                yield False, column
                column = []
            column.append(glyph)
    if column:
        yield False, column


def _rows(glyphs: list[Glyph], max_rise: float, max_step: float) -> Iterator[_GlyphRun]:
    """Yield runs of glyphs that go from left to right at one height. The limits are in ems."""
    row: _GlyphRun = []
    for glyph in glyphs:
        if row:
            last, em = row[-1], max(glyph.size, row[-1].size)
            if abs(glyph.y - last.y) > max_rise * em or not 0 <= glyph.x - last.x < max_step * em:
                yield row
                row = []
        row.append(glyph)
    if row:
        yield row


def _continues_column(column: _GlyphRun, glyph: Glyph) -> bool:
    em = max(glyph.size, column[0].size)
    step = (column[-1].y - glyph.y) / em
    # A heading may be spaced out, but digits far below a column are the page's number.
    is_near = step > -0.3 and (step < 2 or not glyph.text.isascii())
    return is_near and abs(glyph.x - column[0].x) < _SAME_COLUMN * em


def _is_column(run: _GlyphRun) -> bool:
    steps = (is_below(a, b) and not (a.text + b.text).isascii() for a, b in pairwise(run))
    return sum(steps) >= 2


def _in_reading_order(runs: list[_GlyphRun]) -> Iterator[tuple[_GlyphRun, float]]:
    """Yield each column in reading order, with the height at which its tier ends."""
    pending = [(runs, _tier_bottom(runs))]
    while pending:
        runs, end = pending.pop()
        if not runs:
            continue
        if tiers := _split_tiers(runs):
            pending += [(tier, _tier_bottom(tier)) for tier in reversed(tiers)]
            continue
        # The tallest column may be a title beside several tiers, so each side is divided again.
        tallest = max(runs, key=lambda run: run[0].y - run[-1].y)[0]
        right, middle, left = list[_GlyphRun](), list[_GlyphRun](), list[_GlyphRun]()
        for run in runs:
            offset = (run[0].x - tallest.x) / tallest.size
            (middle if abs(offset) < _SAME_COLUMN else right if offset > 0 else left).append(run)
        if left or right:
            pending += [(left, end), (middle, end), (right, end)]
        else:
            yield [glyph for run in sorted(middle, key=lambda run: -run[0].y) for glyph in run], end


def _tier_bottom(runs: list[_GlyphRun]) -> float:
    """Return the height at which a tier ends. A comma or a full stop may hang below it."""
    return min(run[-2 if run[1:] and run[-1].text in "、。，．" else -1].y for run in runs)


def _split_tiers(runs: list[_GlyphRun]) -> tuple[list[_GlyphRun], list[_GlyphRun]] | None:
    """Divide at the highest gap that no column crosses, and that has columns on both sides."""
    runs = sorted(runs, key=lambda run: -run[0].y)
    floor = runs[0][-1].y
    for index, run in enumerate(runs[1:], 1):
        if floor - run[0].y > _TIER_GAP * run[0].size:
            upper, lower = ([part[0].x for part in tier] for tier in (runs[:index], runs[index:]))
            if min(upper) - run[0].size < max(lower) and min(lower) - run[0].size < max(upper):
                return runs[:index], runs[index:]
        floor = min(floor, run[-1].y)
    return None


def _column_line(column: _GlyphRun, end: float, is_prose: bool) -> PageLine:
    """Make a column's line. It runs on if it is prose that fills its tier, in mid-sentence."""
    pieces = [column[0].text]
    for before, glyph in pairwise(column):
        if before.y - glyph.y > 1.8 * glyph.size:
            pieces.append("\u3000")
        pieces.append(glyph.text)
    text, size = "".join(pieces).rstrip(), sorted(glyph.size for glyph in column)[len(column) // 2]
    # A column ends one character early where the next would have started with punctuation.
    is_full = column[-1].y - end < 1.6 * size and len(text) >= _SHORTEST_WRAPPED
    return PageLine(text, size, is_prose and is_full and not _SENTENCE_END.search(text))


def _row_line(row: _GlyphRun) -> PageLine:
    pieces = (f"{glyph.text} " if glyph.ends_word else glyph.text for glyph in row)
    return PageLine("".join(pieces).rstrip())
