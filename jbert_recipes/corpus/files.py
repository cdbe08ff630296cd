"""The text files in a file, folder or archive, in sorted order."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import shutil
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet

from jbert_recipes.errors import JbertError

LINE_SUFFIXES = (".jsonl", ".ndjson")
_SUFFIXES = (".txt", *LINE_SUFFIXES)
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2")
_COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
_NOTICES = {"readme.txt", "license.txt", "licence.txt", "changes.txt"}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"]
_DETECTION_BYTES = 200_000
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    RuntimeError,  # zipfile's, for a password or an unknown compression
)


@dataclass(frozen=True)
class File:
    """`size` bytes at `offset` in `path`, which the user knows as `name`."""

    name: str
    path: Path
    offset: int
    size: int

    def blocks(self, characters: int = -1) -> Iterator[list[str]]:
        """The lines, about this many characters at a time.

        Every line ending is LF, and a byte that is not text is a surrogate.
        """
        raw = io.BufferedReader(_Slice(self), max(1, min(self.size, _DETECTION_BYTES)))
        with io.TextIOWrapper(raw, _encoding(raw.peek()), errors="surrogateescape") as stream:
            try:
                while lines := stream.readlines(characters):
                    yield lines
            except UnicodeError as error:  # only UTF-16 has bytes that no surrogate stands for
                raise JbertError(f"{self.name} is damaged: {error}") from None

    def lines(self) -> list[str]:
        return [line for block in self.blocks() for line in block]


class _Slice(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._left = file.size
        self._stream = file.path.open("rb")
        self._stream.seek(file.offset)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
        super().close()


def digest(source: Path) -> str:
    """SHA-256 over the names and bytes of everything in `source` that could be read as text."""
    total = hashlib.sha256()
    for name, path in _on_disk(source):
        if path == source or _is_text(name) or _is_packed(name):
            with path.open("rb") as stream:
                total.update(name.encode() + hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()


def list_files(source: Path, spool: Path) -> tuple[list[File], list[str]]:
    """The text files, and the names of the other files.

    Archives are unpacked end to end into the one file `spool`, which lets workers read members in
    any order and never makes a path from a member's name.
    """
    files, others = [], []
    with spool.open("wb") as sink:
        for name, path in _on_disk(source):
            if _is_text(name) or (path == source and name.lower() in _NOTICES):
                files.append(File(name, path.absolute(), 0, path.stat().st_size))
            elif not _is_packed(name):
                others.append(name)
            else:
                try:
                    for member, stream in _members(name, path, inside_folder=path != source):
                        if _is_text(member):
                            start = sink.tell()
                            shutil.copyfileobj(stream, sink)
                            files.append(File(member, spool, start, sink.tell() - start))
                        elif not _is_litter(member):
                            others.append(member)
                except _DAMAGE as error:
                    raise JbertError(f"{path} cannot be unpacked: {error}") from error
    return sorted(files, key=lambda file: file.name), sorted(others)


def _on_disk(source: Path) -> list[tuple[str, Path]]:
    if not source.is_dir():
        return [(_readable(os.fsencode(source.name)), source)]

    def refuse(error: OSError) -> None:
        raise error

    found, visited = [], set()
    for folder, folders, names in os.walk(source, onerror=refuse, followlinks=True):
        real = Path(folder).resolve()
        folders[:] = [] if real in visited else sorted(f for f in folders if not _is_litter(f))
        if real not in visited:
            visited.add(real)
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(source).parts)
            found += [
                (_readable(os.fsencode(prefix + name)), Path(folder, name))
                for name in names
                if not _is_litter(name)
            ]
    return sorted(found)


def _members(name: str, path: Path, inside_folder: bool) -> Iterator[tuple[str, IO[bytes]]]:
    prefix = f"{name}/" if inside_folder else ""
    if name.lower().endswith(_TARS):
        with tarfile.open(path, encoding="latin-1") as tar:
            for member in tar:
                if (member.isfile() or member.islnk()) and (stream := tar.extractfile(member)):
                    raw = member.name.encode("utf-8" if "path" in member.pax_headers else "latin-1")
                    yield prefix + _readable(raw).removeprefix("./"), stream
    elif name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    raw = entry.orig_filename.encode(
                        "utf-8" if entry.flag_bits & 0x800 else "cp437"
                    )
                    with archive.open(entry) as stream:
                        yield prefix + _readable(raw).replace("\\", "/"), stream
    else:
        with _COMPRESSED[path.suffix.lower()](path) as stream:
            yield name.removesuffix(path.suffix), stream


def _is_packed(name: str) -> bool:
    return name.lower().endswith((*_TARS, ".zip", *_COMPRESSED))


def _is_text(name: str) -> bool:
    lower = name.lower()
    notice = lower.rpartition("/")[2] in _NOTICES
    return lower.endswith(_SUFFIXES) and not notice and not _is_litter(name)


def _is_litter(name: str) -> bool:
    """Hidden files, and what macOS adds to an archive."""
    return any(
        part == "__MACOSX" or (part.startswith(".") and part != "..")
        for part in PurePosixPath(name).parts
    )


def _readable(name: bytes) -> str:
    """A file name as its owner sees it: Windows archives hold cp932, and macOS decomposes kana."""
    if name.isascii():
        return name.decode()
    return unicodedata.normalize("NFC", name.decode(_encoding(name), errors="replace"))


def _encoding(data: bytes) -> str:
    found = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    return found["encoding"] or "utf-8"
