"""Unpacking archives end to end into one spool file.

Workers can then read members in any order, and no path is ever made from a member's name.
"""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from jbert_recipes.corpus.files.file import DECOMPRESS, File, readable_name
from jbert_recipes.corpus.files.filenames import TARS, is_packed, is_system_file, suffix_of
from jbert_recipes.corpus.files.limits import MAX_NESTING, Expansion
from jbert_recipes.errors import JbertError

# What the standard library raises for a damaged archive.
ARCHIVE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    OSError,  # gzip's and bz2's
    RuntimeError,  # zipfile's, for a password or an unknown compression
    UnicodeError,  # in a zip's names
)
_BLOCK_BYTES, _HEADER_BYTES = 2**20, 512

_Member = tuple[str, int | None, Callable[[], IO[bytes]]]  # its name, size and content


@dataclass
class _Unpacked:
    files: list[File] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


class Spool:
    """Appends archives' members to the file at `path`, through the open stream `sink`.

    Only members whose name passes `wants` are kept, and archives inside archives are unpacked too.
    """

    def __init__(self, path: Path, sink: IO[bytes], wants: Callable[[str], bool]) -> None:
        self._path, self._sink, self._wants = path, sink, wants

    def unpack(self, file: File, prefix: str) -> _Unpacked:
        """Unpack the archive `file`, and put `prefix` before the name of each member.

        Returns the wanted members, and the names of the rest.
        """
        found = _Unpacked()
        self._unpack(file, prefix, Expansion(file.name, file.size), 1, found)
        return found

    def _unpack(
        self, file: File, prefix: str, expansion: Expansion, depth: int, found: _Unpacked
    ) -> None:
        if depth > MAX_NESTING:
            raise JbertError(
                f"{file.name} is packed more than {MAX_NESTING} deep, which is the limit"
            )
        inner_archives: list[File] = []
        for name, blocks in self._contents(file, prefix, expansion):
            if is_system_file(name) or not (self._wants(name) or is_packed(name)):
                found.others.append(name)
                continue
            start = self._sink.tell()
            self._sink.writelines(blocks)
            member = File(name, self._path, start, self._sink.tell() - start)
            (found.files if self._wants(name) else inner_archives).append(member)
        self._sink.flush()
        for member in inner_archives:
            self._unpack(member, f"{member.name}/", expansion, depth + 1, found)

    def _contents(
        self, file: File, prefix: str, expansion: Expansion
    ) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield each member's name and bytes.

        An error of reading is blamed on the archive. One of writing, such as a full disk, is not.
        """

        def blocks(member: _Member) -> Iterator[bytes]:
            try:
                with member[2]() as stream:
                    while block := stream.read(_BLOCK_BYTES):
                        expansion.add(len(block) if member[1] is None else 0)
                        yield block
            except ARCHIVE_ERRORS as error:
                raise JbertError(f"{file.name} cannot be unpacked: {error}") from error

        try:
            with file.open() as packed:
                for member in _members(file.name, packed, prefix):
                    expansion.add(_HEADER_BYTES + (member[1] or 0))
                    yield member[0], blocks(member)
        except ARCHIVE_ERRORS as error:
            raise JbertError(f"{file.name} cannot be unpacked: {error}") from error


def _members(name: str, packed: IO[bytes], prefix: str) -> Iterator[_Member]:
    if name.lower().endswith(TARS):
        yield from _tar_members(packed, prefix)
    elif suffix_of(name) == ".zip":
        with zipfile.ZipFile(packed) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    encoding = "utf-8" if entry.flag_bits & 0x800 else "cp437"
                    member_name = readable_name(entry.orig_filename.encode(encoding)).replace(
                        "\\", "/"
                    )
                    yield prefix + member_name, entry.file_size, partial(archive.open, entry)
    else:
        suffix = suffix_of(name)
        yield name[: -len(suffix)], None, partial(DECOMPRESS[suffix], packed)


def _tar_members(packed: IO[bytes], prefix: str) -> Iterator[_Member]:
    with tarfile.open(fileobj=packed, encoding="latin-1") as tar:
        for member in tar:
            if member.isfile() or member.islnk():
                raw = member.name.encode("utf-8" if "path" in member.pax_headers else "latin-1")
                name = prefix + readable_name(raw).removeprefix("./")
                yield name, None if member.islnk() else member.size, partial(_extract, tar, member)
        # tarfile takes a header that is cut off or spoilt for the end, which is a block of zeros.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(_HEADER_BYTES) != bytes(_HEADER_BYTES):
            raise tarfile.ReadError("it is cut short or damaged")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    try:
        stream = tar.extractfile(member)
    except KeyError:
        stream = None
    if stream is None:
        raise tarfile.ReadError(f"{member.name} links to nothing")
    return stream
