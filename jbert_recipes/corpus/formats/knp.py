"""The KNP format of Kyoto University's corpora: a morpheme on each line, and EOS after a sentence.

Only the text and the named entities are read. rhoknp parses the morphemes. The entities are located
here, because rhoknp drops each one that is part of a morpheme (英 in 英語) or has an unusual class.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.choices import record_format
from jbert_recipes.corpus.documents import Document
from jbert_recipes.corpus.files.file import File, check_decoded
from jbert_recipes.corpus.files.filenames import split_of
from jbert_recipes.corpus.labels.spans import LabelledSpan, with_entities
from jbert_recipes.corpus.read_tasks import Item, Skipped
from jbert_recipes.errors import JbertError

_KnpLines = list[tuple[int, str]]  # each line with its number

SPLIT_LIST_SUFFIX = ".id"  # the suffix of a file that lists a split's documents

_PHRASE = re.compile(r"[*+] (?:\d+ )?-?\d+[DPAI]")
_FEATURES = re.compile(r'(?:(?<=[\d"])|(?<= NIL)) <\S.*')
_ENTITY = re.compile(r"<NE:([^:>]+):((?:\\>|[^>])+)>")
_SENTENCE_ID = re.compile(r"# *S-ID: ?(\S+)")
# A sentence's id is its document's and a number. These two corpora may add a second number.
_DOCUMENT_ID = re.compile(r"wiki\d{8}|w\d{6}-\d{10}|.+(?=-\d+\Z)|.+")


class _KnpSentence(NamedTuple):
    document: str
    lines: _KnpLines


def is_knp(head: list[str]) -> bool:
    """Return whether `head`, a file's first lines, is in KNP format."""
    lines = [line for line in head if line.strip() and not line.startswith("#")]
    return len(lines) > 1 and lines[0].startswith("*") and all(map(_PHRASE.match, lines[:2]))


def read_knp(file: File, splits: Mapping[str, str] | None = None) -> Iterator[Item]:
    """Yield each document of a KNP `file`, with one line for each sentence.

    `splits` maps document ids to splits. If it is given, a document that it lacks is skipped.
    """
    record_format("KNP")
    for name, sentences in groupby(_sentences(file), lambda sentence: sentence.document):
        try:
            document = _build_document(file, name, [sentence.lines for sentence in sentences])
        except JbertError as error:
            yield error
            continue
        if splits and name not in splits:
            yield Skipped(f"{file.name}: {name}, which is in no split's list")
        else:
            document.split = splits[name] if splits else document.split
            yield document


def split_of_list(file: File) -> str | None:
    """Return the split that `file`, a list of document ids, is named after, or None."""
    return split_of(file.name.rpartition("/")[2])


def read_split_lists(files: Iterable[File]) -> dict[str, str]:
    """Return the split of each document id in `files`, such as `train.id` and `test.id`."""
    listed: dict[str, tuple[str, str]] = {}
    for file in files:
        if split := split_of_list(file):
            for name in file.read_text().split():
                first_split, first_file = listed.setdefault(name, (split, file.name))
                if first_split != split:
                    readings = [f"{first_split} ({first_file})", split]
                    raise ambiguous(
                        file.name, f"the split of {name}", readings, "keep one set of lists"
                    )
    return {name: split for name, (split, _) in listed.items()}


def _sentences(file: File) -> Iterator[_KnpSentence]:
    """Yield each sentence's lines, with its EOS if it has one."""
    lines: _KnpLines = []
    for number, line in enumerate(file.lines(), 1):
        if line := line.lstrip("\ufeff").rstrip(" \t\r\n"):
            lines.append((number, line))
        if line == "EOS":
            yield _KnpSentence(_document_id(file, lines), lines)
            lines = []
    if lines:
        yield _KnpSentence(_document_id(file, lines), lines)


def _document_id(file: File, lines: _KnpLines) -> str:
    sentence = _SENTENCE_ID.match(lines[0][1])
    document = sentence and _DOCUMENT_ID.match(sentence[1])
    return document[0] if document else f"{file.name}:{lines[0][0]}"


def _build_document(file: File, name: str, sentences: list[_KnpLines]) -> Document:
    texts, spans, length = [], [], 0
    document = Document(name, "", f"{file.name}, line {sentences[0][0][0]}")
    for lines in sentences:
        text, found = _parse_sentence(file, lines, document.notes)
        spans += [s._replace(start=s.start + length, end=s.end + length) for s in found]
        texts.append(text)
        length += len(text) + 1
    document.text = "\n".join(texts)
    return with_entities(document, spans)


def _parse_sentence(
    file: File, lines: _KnpLines, notes: list[str]
) -> tuple[str, list[LabelledSpan]]:
    check_decoded("\n".join(line for _, line in lines), file.name, lines[0][0])
    if lines[-1][1] != "EOS":
        raise JbertError(f"{file.name}, line {lines[-1][0]}: no EOS, so the file is cut short")
    words: list[str] = []
    phrases: list[tuple[int, str]] = []  # the index of each one's first word, and its line
    for number, line in lines[:-1]:
        if _PHRASE.match(line):
            phrases.append((len(words), line))
        elif line.startswith("#") and not phrases:
            continue
        elif line.startswith("@ ") and not line.startswith("@ @ "):
            continue  # another analysis of the word above
        elif (word := _surface(line)) is not None:
            words.append(word)
        else:
            raise JbertError(
                f"{file.name}, line {number}: expected a KNP line: a phrase (* or +), "
                "a morpheme with 11 fields, or EOS"
            )
    text, boundaries = "".join(words), [0, *accumulate(map(len, words))]
    spans = []
    for (first, line), (after, _) in zip(phrases, [*phrases[1:], (len(words), "")], strict=False):
        for label, quote in _ENTITY.findall(line):
            quote = quote.replace("\\>", ">")
            start = _entity_start(quote, text, boundaries, boundaries[first], boundaries[after])
            if start is None:
                notes.append("entities whose text is not in their sentence, left out")
                continue
            spans.append(LabelledSpan(start, start + len(quote), label))
    return text, spans


@lru_cache(maxsize=20_000)
def _surface(line: str) -> str | None:
    """Return the word on a morpheme's line, or None for any other line."""
    from rhoknp import Morpheme

    try:
        # The features are not needed, and rhoknp is very slow to refuse damaged ones.
        word: str = Morpheme.from_jumanpp(_FEATURES.sub("", line)).text
    except ValueError:
        return None
    return " " if word == "\\ " else word  # as JUMAN writes a space


def _entity_start(
    quote: str, text: str, boundaries: list[int], phrase_start: int, phrase_end: int
) -> int | None:
    """Return where an entity starts, given that it ends in the tagged phrase.

    Of several matches, the last that consists of whole morphemes is taken. If there is no match,
    the nearest one before the phrase is taken, since a few corpora tag the phrase after the entity.
    """
    ends = [end for end in range(phrase_start + 1, phrase_end + 1) if text.endswith(quote, 0, end)]
    starts = [end - len(quote) for end in ends]
    whole = [start for start in starts if start in boundaries and start + len(quote) in boundaries]
    if starts:
        return whole[-1] if whole else starts[0]
    return start if (start := text.rfind(quote, 0, phrase_end)) >= 0 else None
