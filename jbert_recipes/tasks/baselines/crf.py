"""The baseline for named entities: a linear-chain CRF on MeCab's words."""

import ctypes
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from jbert_recipes.corpus.documents import Entity
from jbert_recipes.storage.cache import cache_root
from jbert_recipes.tasks.bio_decoding import to_tags
from jbert_recipes.tasks.scores import Example, Prediction
from jbert_recipes.text.cutting import cut_at_marks

# On validation, ten epochs of SGD do about as well as 80 iterations of L-BFGS.
_SGD = {"c2": 0.1, "max_iterations": 10, "calibration.samples": 200, "calibration.candidates": 3}
# A CRF's time grows with the square of its tags, so the rarest classes beyond these share a tag.
_MAX_CLASSES = 32
_MAX_SENTENCE_CHARACTERS = 1000
_SENTENCE = re.compile(r"[^\n。．]+[。．]*")
_COMPOUND_PARTS = ("名詞", "接頭辞", "接尾辞", "記号")


class _Word(NamedTuple):
    """The features that a word gives to itself and to its neighbours."""

    text: bytes
    part_of_speech: bytes
    at_offset: list[list[bytes]]  # when it is 2 or 1 before the tagged word, it, or 1 or 2 after
    in_compound: bool  # whether it can be a part of a compound noun
    as_head: list[bytes]  # for all words of the compound that it ends


class _Document(NamedTuple):
    words: list[_Word]
    starts: list[int]
    ends: list[int]
    bounds: list[int]  # the first word of each sentence, and then the number of words


_EDGE = _Word(b"", b"", [[b"%d edge" % offset] for offset in range(5)], False, [])


def crf_baseline(train: Sequence[Example], test: Sequence[Example]) -> list[Prediction]:
    """Find the entities of `test` with a CRF that is trained on `train`."""
    import pycrfsuite

    reader, classes = _Reader(), _Classes(train)
    trainer = pycrfsuite.Trainer("l2sgd", _SGD, verbose=False)
    is_empty = True
    for row in train:
        words, starts, ends, bounds = reader.read(row["text"])
        tags = to_tags(row["entities"], np.int32(starts), np.int32(ends), classes.ids).tolist()
        is_empty = is_empty and not any(tags)
        for first, after in pairwise(bounds):
            trainer.append(_features(words[first:after]), list(map(str, tags[first:after])))
    if is_empty:
        return [{"entities": []} for _ in test]

    # crfsuite shuffles with C's `rand`, and has no seed of its own.
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).srand(1)
    # crfsuite can only write its model to a file, and the model holds the user's words.
    path = cache_root() / f"crf-{uuid4().hex}.partial"
    try:
        trainer.train(os.fsencode(path))
        model = path.read_bytes()
    finally:
        path.unlink(missing_ok=True)
    tagger = pycrfsuite.Tagger()
    with tagger.open_inmemory(model):
        return [
            {"entities": list(_entities(row["text"], reader.read(row["text"]), tagger, classes))}
            for row in test
        ]


class _Classes:
    """Numbers the classes. Where some share a number, an entity's text chooses between them."""

    def __init__(self, train: Sequence[Example]) -> None:
        counts = Counter(entity["label"] for row in train for entity in row["entities"])
        self._names = [name for name, _ in counts.most_common()]
        self.ids = {name: min(rank, _MAX_CLASSES) for rank, name in enumerate(self._names)}
        self._rare = {
            _text_key(row["text"], entity["start"], entity["end"]): entity["label"]
            for row in train
            for entity in row["entities"]
            if self.ids[entity["label"]] == _MAX_CLASSES
        }

    def name(self, number: int, key: str) -> str:
        commonest = self._names[number]
        return str(self._rare.get(key, commonest) if number == _MAX_CLASSES else commonest)


def _text_key(text: str, start: int, end: int) -> str:
    return text[start : min(end, start + 100)]


class _Reader:
    """Splits text into words, and works out the features of each distinct word only once."""

    def __init__(self) -> None:
        import fugashi
        import unidic_lite

        self._mecab = fugashi.GenericTagger(f'-d "{unidic_lite.DICDIR}" -r "{os.devnull}"')
        self._words: dict[tuple[str, str], _Word] = {}

    def read(self, text: str) -> _Document:
        document = words, starts, ends, bounds = _Document([], [], [], [0])
        for line in _SENTENCE.finditer(text.replace("\0", " ")):
            offset = line.start()
            for sentence in cut_at_marks(line[0], _MAX_SENTENCE_CHARACTERS, "、， "):
                end = 0
                for node in self._mecab(sentence):
                    key = surface, _ = node.surface, node.feature_raw
                    start = sentence.index(surface, end)
                    end = start + len(surface)
                    if (word := self._words.get(key)) is None:
                        word = self._words[key] = _describe(*key, node.is_unk)
                    words.append(word)
                    starts.append(offset + start)
                    ends.append(offset + end)
                offset += len(sentence)
                if len(words) > bounds[-1]:
                    bounds.append(len(words))
        return document


def _describe(surface: str, analysis: str, is_unknown: bool) -> _Word:
    text, levels = unicodedata.normalize("NFKC", surface), analysis.split(",", 4)[:4]
    part_of_speech = ",".join(levels)
    scripts = "".join(script for script, _ in groupby(map(_script, text)))[:4]
    far = [f"word {text}", f"pos {part_of_speech}"]
    near = [*far, f"scripts {scripts} {is_unknown}", f"last {text[-1]}"]
    near += [f"first {text[0]}", f"coarse {levels[:2]}"]
    here = [*near, "bias", f"prefix {text[:2]}", f"suffix {text[-2:]}", f"ending {text[-3:]}"]
    here += [f"has {character}" for character in dict.fromkeys(text[:20])]
    at_offset = [
        [f"{offset} {name}".encode() for name in names]
        for offset, names in enumerate((far, near, here, near, far))
    ]
    as_head = [f"head {text}".encode(), f"head's last {text[-1]}".encode()]
    in_compound = levels[0] in _COMPOUND_PARTS
    return _Word(text.encode(), part_of_speech.encode(), at_offset, in_compound, as_head)


def _script(character: str) -> str:
    if "ぁ" <= character <= "ヿ":
        return "あ" if character < "゠" else "ア"
    kinds = {"Lo": "漢", "Lm": "漢", "Lu": "A", "Ll": "a", "Nd": "0"}
    return kinds.get(unicodedata.category(character), character)


def _features(words: list[_Word]) -> list[list[bytes]]:
    """Return the features of each word of a sentence."""
    padded, features, compound = [_EDGE, _EDGE, *words, _EDGE, _EDGE], [], []
    for place in reversed(range(len(words))):
        far_left, left, word, right, far_right = padded[place : place + 5]
        if not right.in_compound:
            # The last word of a compound noun tells its kind, as in 東京大学 and 東京駅.
            compound = [*word.as_head, b"after compound " + right.text]
        features.append(
            [
                *far_left.at_offset[0],
                *left.at_offset[1],
                *word.at_offset[2],
                *right.at_offset[3],
                *far_right.at_offset[4],
                *compound,
                b"left words %b %b" % (left.text, word.text),
                b"right words %b %b" % (word.text, right.text),
                b"left pos %b %b" % (left.part_of_speech, word.part_of_speech),
                b"right pos %b %b" % (word.part_of_speech, right.part_of_speech),
            ]
        )
    return features[::-1]


def _entities(text: str, document: _Document, tagger: Any, classes: _Classes) -> Iterator[Entity]:
    words, starts, ends, bounds = document
    spans, previous = list[list[int]](), 0
    for first, after in pairwise(bounds):
        for place, tag in enumerate(map(int, tagger.tag(_features(words[first:after]))), first):
            number = (tag - 1) // 2
            if tag and tag % 2 == 0 and number == (previous - 1) // 2:
                spans[-1][1] = ends[place]
            elif tag:
                spans.append([starts[place], ends[place], number])
            previous = tag
    for start, end, number in spans:
        label = classes.name(number, _text_key(text, start, end))
        yield {"start": start, "end": end, "label": label}
