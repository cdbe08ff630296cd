"""The cache of documents, words and ids. Each folder is named by a hash of its inputs."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock

from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say


def cache_root() -> Path:
    """Return the folder `jbert` under HF_HOME. It holds users' text, so it is kept private."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    root = Path(os.environ.get("HF_HOME") or caches / "huggingface").expanduser() / "jbert"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if root.stat().st_mode & 0o077:
            root.chmod(0o700)
    except OSError as error:
        raise JbertError(
            f"cannot keep a private cache in {root} ({error.strerror}); "
            "set HF_HOME to a folder of your own"
        ) from None
    return root.absolute()


def cache_folder(stage: str, inputs: object, lasting: bool = False) -> Path:
    """Return the path of a result in the cache. The folder may not exist yet.

    Args:
        stage: The kind of result, such as "documents". It begins the folder's name.
        inputs: Everything that decides the result. It is hashed by its `repr`.
        lasting: Whether later releases use the result too. Otherwise the code that prepares data is
            hashed as well.
    """
    key = hashlib.sha256(repr((inputs, lasting or _code_digest())).encode()).hexdigest()[:32]
    return cache_root() / f"{stage}-{key}"


def cached(
    stage: str, inputs: object, build: Callable[[Path], None], lasting: bool = False
) -> Path:
    """Return the cache folder for these inputs, and build it first if that is needed.

    It is never seen half done. It is built again if one of its files is missing or has another
    size.

    Args:
        stage: The kind of result, such as "documents".
        inputs: Everything that decides the result. It is hashed by its `repr`.
        build: Fills the empty folder that it is given.
        lasting: Whether later releases use the result too.
    """
    folder = cache_folder(stage, inputs, lasting)
    manifest = folder.with_suffix(".files")
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            # Downloads outlive releases, and the first releases wrote no manifest.
            if _is_whole(folder, manifest) or (lasting and not manifest.exists()):
                return folder
            say(f"The cache {folder} is incomplete, so it is made again.")
            shutil.rmtree(folder)
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(mode=0o700)
        try:
            build(partial)
            manifest.write_text(json.dumps(_sizes(partial)))
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _sizes(folder: Path) -> dict[str, int]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def _is_whole(folder: Path, manifest: Path) -> bool:
    try:
        sizes: dict[str, int] = json.loads(manifest.read_text())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except OSError, ValueError:
        return False


@cache
def _code_digest() -> str:
    package = Path(__file__).parent.parent
    folders = ("storage", "text", "corpus", "tokens", "pretraining/evaluation", "pretraining/data")
    sources = sorted(path for name in folders for path in (package / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
