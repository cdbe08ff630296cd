"""Hashing and linking files, and writing them so that a kill or a power cut leaves no half file."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from jbert_recipes.errors import JbertError


def file_digest(path: Path) -> bytes:
    """Return the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def flush(folder: Path) -> None:
    """Make sure that `folder` and everything in it has reached the disk."""
    for path in [*folder.rglob("*"), folder]:
        flush_entry(path)


def flush_entry(path: Path) -> None:
    """Make sure that the file, or the folder's list of names, at `path` has reached the disk."""
    if path.is_file() or os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """Open a text file with this `encoding`, which replaces `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding=encoding, newline="") as file:
            yield file
        flush_entry(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def creating(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """Open a new text file with this `encoding`, which appears at `path` once it is complete.

    It refuses a file that exists, or that another run is writing.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    try:
        acquired = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise JbertError(f"another run is writing {path}; choose another --out") from None
    with acquired:
        try:
            refuse_existing(path)
            with replacing(path, encoding) as file:
                yield file
                refuse_existing(path)
        finally:
            with suppress(OSError):  # Windows keeps an open file, and filelock removes it there
                lock.unlink()


@contextmanager
def creating_folder(path: Path) -> Iterator[Path]:
    """Give a new folder to write in, which appears at `path` once it is complete.

    It refuses a `path` that exists, unless that is an empty folder.
    """
    if not path.is_dir() or any(path.iterdir()):
        refuse_existing(path)
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        flush(partial)
        with suppress(OSError):
            path.rmdir()
        refuse_existing(path)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def refuse_existing(path: Path) -> None:
    """Raise an error if the output `path` exists already."""
    if path.exists():
        raise JbertError(f"{path} exists; remove it, or choose another --out")


def make_private(folder: Path) -> None:
    """Make `folder` if it is missing, and let only its owner enter it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(PermissionError):  # on a file system with no modes, or in a colleague's folder
        folder.chmod(0o700)


def link(source: Path, target: Path) -> None:
    """Make `target` a symbolic link to `source`, or a copy of it where links are not allowed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.symlink_to(source)
    except OSError:  # as on Windows, without the privilege
        shutil.copyfile(source, target)
