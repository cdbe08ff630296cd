"""What a file's name says about it."""

import re
from functools import lru_cache

from jbert_recipes.corpus.files.file import DECOMPRESS
from jbert_recipes.text.normalising import nfkc

TARS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2")
_PACKED = (*TARS, ".zip", *DECOMPRESS)
_NOTICE = re.compile(r"(?:\A|/)(?:readme|licen[cs]e|changes|changelog)\.(?:txt|md)\Z", re.I)
# Hidden files, what macOS adds to an archive, Windows's own files, and Office's lock files.
_LITTER = re.compile(
    r"(?:\A|/)(?:\.(?!\.?(?:/|\Z))|~\$"
    r"|(?:__MACOSX|\$RECYCLE\.BIN|System Volume Information|Thumbs\.db|desktop\.ini)(?:/|\Z))",
    re.I,
)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "学習", "訓練", "トレーニング"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "devel", "development"), "validation"),
    **dict.fromkeys(("開発", "検証"), "validation"),
    **dict.fromkeys(("test", "testing", "testb", "テスト"), "test"),
}
# Some corpora use these for the test split, and others for validation.
HELD_OUT = "held out"
_WORDS = SPLIT_NAMES | dict.fromkeys(("eval", "evaluation", "testa", "評価"), HELD_OUT)
_ENDING = "(?:[ _-]?(?:set|data|dataset|split)|用?(?:データ)?(?:セット)?)"
_SPLIT_WORD = re.compile(rf"(?<![^\W\d_])({'|'.join(_WORDS)}){_ENDING}(?![^\W\d_])")
# Where such a word starts or ends with no space: `nerTrain`, `問い合わせ学習用`.
_SEAM = re.compile(
    r"(?<=[a-z])(?=[A-Z][a-z])|(?<!コン)(?=(?:学習|訓練|検証|評価|テスト)(?:用|データ))"
)


def is_packed(name: str) -> bool:
    return name.lower().endswith(_PACKED)


def is_notice(name: str) -> bool:
    return bool(_NOTICE.search(name))


def is_litter(name: str) -> bool:
    return bool(_LITTER.search(name))


@lru_cache(maxsize=1)  # it is asked for several times in a row
def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].lower().rpartition(".")
    return dot + suffix if dot else ""


def split_named(value: str) -> str | None:
    """The split that a whole value names, such as `dev`, `testset` or `テストデータ`, if any."""
    word = _SPLIT_WORD.fullmatch(nfkc(value).strip().lower())
    return SPLIT_NAMES.get(word[1]) if word else None


def has_split_word(text: str) -> bool:
    lowered = (text := nfkc(text)).lower()
    may_have = any(word in lowered for word in _WORDS)  # much quicker, on many files' names
    return may_have and bool(_SPLIT_WORD.search(_SEAM.sub("_", text).lower()))


def split_word(name: str) -> tuple[str, str] | None:
    """The split (or HELD_OUT) that one word of a name names, and the name without that word."""
    name = _SEAM.sub("_", nfkc(name)).lower()
    found = {_WORDS[word] for word in _SPLIT_WORD.findall(name)}
    return (found.pop(), _SPLIT_WORD.sub("", name)) if len(found) == 1 else None


def split_of(name: str) -> str | None:
    """The split that a path names: by its first folder, or by a word of its file's name."""
    first, _, rest = name.partition("/")
    word = split_word(name.rpartition("/")[2])
    return (split_named(first) if rest else None) or (word[0] if word else None)
