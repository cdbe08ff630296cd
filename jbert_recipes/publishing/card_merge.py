"""Keeping what a user wrote in a card when it is generated again.

A card ends with a comment that lists a short hash of each generated line and metadata key. Any
other line is the user's, so that a three-way merge needs nothing but the card itself.
"""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import yaml

from jbert_recipes.corpus.dataset_folder import split_card

_MARK = "<!-- jbert-recipes keeps your edits by this list of the lines that it wrote: {} | {} -->"
_MARKED = re.compile(re.escape(_MARK).replace(r"\{\}", "([0-9a-f ]*)"))
_SNIPPET_NAME = re.compile(r'^name = (?:"[^"\n]*"|os\.getcwd\(\))(?=  # )', re.MULTILINE)


@dataclass(frozen=True)
class Card:
    """A model or dataset card.

    Attributes:
        header: The YAML metadata.
        lines: The Markdown body.
        wrote: The hashes of the lines and the metadata that were generated, if the card lists them.
    """

    header: dict[str, Any]
    lines: list[str]
    wrote: tuple[list[str], list[str]] | None = None

    @classmethod
    def parse(cls, text: str, name: str = "README.md") -> Card:
        """Read a card from its `text`. An error message calls the file `name`."""
        header, body = split_card(text, name)
        match = _MARKED.search(body)
        lines = _MARKED.sub("", body).strip("\n").split("\n")
        return cls(header, lines, (match[1].split(), match[2].split()) if match else None)

    @classmethod
    def generated(cls, header: dict[str, Any], body: str) -> Card:
        """Make a card from a new `header` and `body`, with all of both marked as generated."""
        card = cls(header, re.sub(r"\n{3,}", "\n\n", body).strip().split("\n"))
        return cls(header, card.lines, card.hashes)

    @property
    def hashes(self) -> tuple[list[str], list[str]]:
        """The hash of each line, and of each metadata key with its value."""
        return list(map(_line_hash, self.lines)), list(map(_metadata_hash, self.header.items()))

    @property
    def users_lines(self) -> list[str]:
        """The lines that were not generated."""
        generated = set(self.wrote[0]) if self.wrote else set()
        return [line for line in self.lines if _line_hash(line) not in generated]

    def __str__(self) -> str:
        header = yaml.safe_dump(self.header, sort_keys=False, allow_unicode=True)
        mark = ["", _MARK.format(*map(" ".join, self.wrote))] if self.wrote else []
        return f"---\n{header}---\n\n" + "\n".join([*self.lines, *mark]) + "\n"

    def with_edits_of(self, edited: Card, base: tuple[list[str], list[str]] | None = None) -> Card:
        """Return this card with the user's changes to another version of it.

        Args:
            edited: The version that the user may have changed.
            base: The `hashes` of what the user started from; by default, its generated part.
        """
        lines, metadata = base or edited.wrote or ([], [])
        header = self.header | {
            key: value
            for key, value in edited.header.items()
            if _metadata_hash((key, value)) not in metadata and not _is_reserved(key)
        }
        if lines:
            return Card(header, _merged(lines, edited.lines, self.lines), self.wrote)
        # Nothing says which of its lines were generated, so all that differs is kept.
        paragraphs = "\n".join(edited.lines).split("\n\n")
        written = [
            part for part in paragraphs if part.strip() and part not in "\n".join(self.lines)
        ]
        kept = "\n\n".join(["\n---", *written]).split("\n") if written else []
        return Card(header, self.lines + kept, self.wrote)


def with_repo_name(text: str, name: str) -> str:
    """Return a card's `text` with its code snippets changed to load `name`."""
    return _SNIPPET_NAME.sub(f'name = "{name}"', text)


def _is_reserved(key: object) -> bool:
    return key == "configs" or str(key).startswith("jbert_")


def _line_hash(line: str) -> str:
    return hashlib.sha256(with_repo_name(line, ".").rstrip().encode()).hexdigest()[:6]


def _metadata_hash(entry: tuple[str, Any]) -> str:
    return _line_hash(json.dumps(entry, default=str))


def _merged(base: list[str], edited: list[str], new: list[str]) -> list[str]:
    added: dict[int, list[str]] = defaultdict(list)  # before which line of the base
    removed, rewritten = set(), set()
    for kind, a, b, c, d in _changes(base, edited):
        if kind != "equal":
            removed |= set(range(a, b))
            rewritten |= set(range(a, b)) if kind == "replace" else set()
            added[a] += edited[c:d]

    merged: list[str] = []
    for kind, a, b, c, d in _line_by_line(base, new) or _changes(base, new):
        if kind == "insert" and added.get(a) == new[c:d]:  # the same edit on both sides
            continue
        for n in range(max(b - a, d - c)):
            place = a + n if a + n < b else None
            inserted = [] if place is None else added.pop(place, [])
            merged += inserted
            # A line that the user rewrote comes back beside theirs if it now says something else.
            has_changed = kind != "equal" and (place in rewritten or b - a != d - c)
            if (
                c + n < d
                and (place not in removed or has_changed)
                and new[c + n] not in inserted[:1]
            ):
                merged.append(new[c + n])
    return merged + added.pop(len(base), [])


def _line_by_line(base: list[str], new: list[str]) -> list[Any]:
    """Pair the lines of two cards of the same shape, or return nothing if their shapes differ.

    A diff would fail on a card in another language, where little but blank lines match.
    """
    hashes, blank = list(map(_line_hash, new)), _line_hash("")
    if [line == blank for line in base] != [line == blank for line in hashes]:
        return []
    pairs = enumerate(zip(base, hashes, strict=True))
    return [("equal" if a == b else "replace", n, n + 1, n, n + 1) for n, (a, b) in pairs]


def _changes(base: list[str], lines: list[str]) -> list[Any]:
    return SequenceMatcher(None, base, list(map(_line_hash, lines)), autojunk=False).get_opcodes()
