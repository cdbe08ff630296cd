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


def is_packed(name: str) -> bool:
    return name.lower().endswith((*TARS, ".zip", *DECOMPRESS))


def is_notice(name: str) -> bool:
    return bool(_NOTICE.search(name))


def is_litter(name: str) -> bool:
    return bool(_LITTER.search(name))


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].lower().rpartition(".")
    return dot + suffix if dot else ""
