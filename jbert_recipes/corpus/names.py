"""What a file's name says about it."""

import re

from jbert_recipes.corpus.files import DECOMPRESS

TARS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2")
_NOTICE = re.compile(r"(?:\A|/)(?:readme|licen[cs]e|changes|changelog)\.(?:txt|md)\Z", re.I)
# Hidden files, what macOS adds to an archive, Windows's own files, and Office's lock files.
_LITTER = re.compile(
    r"(?:\A|/)(?:\.(?!\.?(?:/|\Z))|~\$"
    r"|(?:__MACOSX|\$RECYCLE\.BIN|System Volume Information|Thumbs\.db|desktop\.ini)(?:/|\Z))",
    re.I,
)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "学習", "訓練"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "devel", "開発", "検証"), "validation"),
    **dict.fromkeys(("test", "テスト"), "test"),
}


def is_packed(name: str) -> bool:
    return name.lower().endswith((*TARS, ".zip", *DECOMPRESS))


def is_notice(name: str) -> bool:
    return bool(_NOTICE.search(name))


def is_litter(name: str) -> bool:
    return bool(_LITTER.search(name))


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].lower().rpartition(".")
    return dot + suffix if dot else ""


def split_of(name: str) -> str | None:
    """The split that a path names: by its first folder, or by a word of its file's name."""
    first, _, rest = name.lower().partition("/")
    if rest and first in SPLIT_NAMES:
        return SPLIT_NAMES[first]
    words = re.split(r"[\W\d_]+", name.lower().rpartition("/")[2])
    found = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None
