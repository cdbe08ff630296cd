"""Finding the header in a grid of cells, as CSV files and sheets have."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.formats.rows import Row, fold, text_names
from jbert_recipes.errors import JbertError

HEADER_ROWS = 50  # the header is looked for among this many
_LONGEST_NAME = 40

Line = tuple[int, list[str]]  # its number, and its cells


def find_header(lines: list[list[str]], options: ReadOptions) -> int:
    """The row that names the text column, or else the first that is as full as the data's."""
    for place, cells in enumerate(lines):
        if any(len(cell) <= 200 and fold(cell) in text_names(options) for cell in cells):
            return place
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in lines]
    usual = max(Counter(filled).most_common(), key=lambda pair: (pair[1], pair[0]))[0]
    # pandas leaves the name of its index blank.
    blank_first = [len(cells) > 1 and not cells[0] for cells in lines]
    return next(n for n, count in enumerate(filled) if count + blank_first[n] >= usual)


def rows_of(
    lines: Iterable[Line | JbertError], name: str, unit: str, options: ReadOptions
) -> Iterator[Row | JbertError]:
    """Blank rows, and whatever is above the header, are passed over."""
    remaining = _less_blanks(lines, options.verbatim)
    first: list[Line | JbertError] = []
    whole: list[Line] = []
    for line in remaining:
        first.append(line)
        whole += [line] if not isinstance(line, JbertError) and line[1] else []
        if len(whole) == HEADER_ROWS:
            break
    if not whole:
        yield from (line for line in first if isinstance(line, JbertError))
        return
    number, header = top = whole[find_header([cells for _, cells in whole], options)]
    names = _names(header, f"{name}, {unit} {number}", options)
    # A row may lack its last cells, but not its text.
    named = (n for n, own in enumerate(header, 1) if fold(own) in text_names(options))
    needed = next(named, len(names))
    for line in chain(first[first.index(top) + 1 :], remaining):
        if isinstance(line, JbertError):
            yield line
            continue
        number, cells = line
        origin = f"{name}, {unit} {number}"
        if not cells:
            # Without ids, a row's place is all that ties an answer to it.
            if "id" not in map(fold, names):
                yield Row(origin, f"{name}:{number}", dict.fromkeys(names, ""))
        elif len(cells) < needed or any(map(str.strip, cells[len(names) :])):
            yield JbertError(
                f"{origin}: {len(cells)} cell(s) under a header of {len(names)}; "
                "a text that holds the separator or a line break needs quotes"
            )
        elif [cell.lstrip("\ufeff") for cell in cells] != header:  # as in files joined end to end
            values = dict(zip(names, chain(cells, [""] * len(names)), strict=False))
            yield Row(origin, f"{name}:{number}", values)


def _less_blanks(lines: Iterable[Line | JbertError], keep: bool) -> Iterator[Line | JbertError]:
    """A blank row that is kept has no cells. Empty lines at the end are never rows."""
    blanks: list[Line] = []
    for line in lines:
        if isinstance(line, JbertError) or any(map(str.strip, line[1])):
            yield from blanks
            yield line
            blanks = []
        elif keep:
            blanks.append((line[0], []))
            if line[1] == [""]:  # as pandas writes the blank row of a single column
                yield from blanks
                blanks = []


def _names(header: list[str], origin: str, options: ReadOptions) -> list[str]:
    folded = [fold(cell) for cell in header]
    if not set(folded) & set(text_names(options)):
        # Taking a document for the header would lose it.
        if any(len(cell) > _LONGEST_NAME or cell.rstrip().endswith("。") for cell in header):
            raise JbertError(
                f"{origin}: this is not a header; add a first row that names the columns"
            )
    elif max(map(folded.count, text_names(options))) > 1:
        raise JbertError(f"{origin}: two columns have the text column's name; rename one")
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = cell.strip()
        names[name if name and name not in names else f"column {place}"] = None
    return list(names)
