"""What a file's name says about it."""

import re
from functools import lru_cache

from jbert_recipes.corpus.files.file import DECOMPRESS
from jbert_recipes.text.normalising import nfkc

TARS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2")
_PACKED = (*TARS, ".zip", *DECOMPRESS)
_README_OR_LICENCE = re.compile(
    r"(?:\A|/)(?:readme|licen[cs]e|changes|changelog)\.(?:txt|md)\Z", re.I
)
# Hidden files, what macOS adds to an archive, Windows's own files, and Office's lock files.
_SYSTEM_FILE = re.compile(
    r"(?:\A|/)(?:\.(?!\.?(?:/|\Z))|~\$"
    r"|(?:__MACOSX|\$RECYCLE\.BIN|System Volume Information|Thumbs\.db|desktop\.ini)(?:/|\Z))",
    re.I,
)
# Each word that names a split, and that split.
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
_WORD_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z][a-z])|(?<!コン)(?=(?:学習|訓練|検証|評価|テスト)(?:用|データ))"
)
_LETTER = re.compile(r"[^\W\d_]")
_SHARD_NUMBER = re.compile(r"-of-\d+(?:-[0-9a-f]+)?")


def is_packed(name: str) -> bool:
    """Return whether `name` is that of an archive or a compressed file."""
    return name.lower().endswith(_PACKED)


def is_readme_or_licence(name: str) -> bool:
    """Return whether `name` is that of a README, a licence or a change log."""
    return bool(_README_OR_LICENCE.search(name))


def is_system_file(name: str) -> bool:
    """Return whether `name` is hidden, or is something that macOS, Windows or Office leaves."""
    return bool(_SYSTEM_FILE.search(name))


@lru_cache(maxsize=1)  # it is asked for several times in a row
def suffix_of(name: str) -> str:
    """Return the last suffix of `name` in lower case, such as ".txt", or "" if it has none."""
    _, dot, suffix = name.rpartition("/")[2].lower().rpartition(".")
    return dot + suffix if dot else ""


def split_named(value: str) -> str | None:
    """Return the split that all of `value` names, such as `dev` or `テストデータ`, if any."""
    word = _SPLIT_WORD.fullmatch(nfkc(value).strip().lower())
    return SPLIT_NAMES.get(word[1]) if word else None


def has_split_word(text: str) -> bool:
    """Return whether any word in `text` names a split."""
    lowered = (text := nfkc(text)).lower()
    may_have = any(word in lowered for word in _WORDS)  # much quicker, on many files' names
    return may_have and bool(_SPLIT_WORD.search(_WORD_BOUNDARY.sub("_", text).lower()))


def split_in_path(path: str, depth: int | None = 1) -> tuple[str, str] | None:
    """Find the split that a path names, by a folder or else by a word in the file's name.

    Args:
        path: A name with `/` between its folders.
        depth: How many of the first folders are looked at, or None for all.

    Returns:
        The split or `HELD_OUT`, and the rest of the name that has the word. None if there is none.
    """
    *folders, file = path.split("/")
    for folder in folders[:depth]:
        if (found := split_word(folder)) and not found[1]:
            return found
    return split_word(file)


def split_of(path: str) -> str | None:
    """Return the split or `HELD_OUT` that `path` names by its first folder or its file, if any."""
    found = split_in_path(path)
    return found[0] if found else None


def split_word(name: str) -> tuple[str, str] | None:
    """Return the split or `HELD_OUT` that a word in `name` gives, and the rest of the name.

    The rest has no suffix, and is "" if only numbers and marks are left. Returns None if the name
    gives no split, or several.
    """
    name = _WORD_BOUNDARY.sub("_", nfkc(name)).lower()
    splits = {_WORDS[word] for word in _SPLIT_WORD.findall(name)}
    if len(splits) != 1:
        return None
    rest = _SPLIT_WORD.sub("", name)
    rest = _SHARD_NUMBER.sub("", rest.removesuffix(suffix_of(rest)))
    return splits.pop(), rest if _LETTER.search(rest) else ""
