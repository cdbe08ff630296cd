"""The cache of documents, words and ids: folders named by a hash of all that decides them."""

import hashlib
import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock


def cache_root() -> Path:
    """`jbert` under HF_HOME. It holds users' text, so only its owner may enter."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    root = Path(os.environ.get("HF_HOME") or caches / "huggingface").expanduser() / "jbert"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root.absolute()


def cache_folder(stage: str, inputs: object, lasting: bool = False) -> Path:
    """`inputs` is hashed by its `repr`, along with the code that prepares data unless `lasting`."""
    key = hashlib.sha256(repr((inputs, lasting or _code_digest())).encode()).hexdigest()[:32]
    return cache_root() / f"{stage}-{key}"


def cached(
    stage: str, inputs: object, build: Callable[[Path], None], lasting: bool = False
) -> Path:
    """The folder that `build` fills for these inputs: built once, and never seen half done."""
    folder = cache_folder(stage, inputs, lasting)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(mode=0o700)
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


@cache
def _code_digest() -> str:
    package = Path(__file__).parent.parent
    rooms = ("text", "corpus", "tokens")
    sources = sorted(path for room in rooms for path in (package / room).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
