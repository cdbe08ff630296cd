"""The files of a source, in sorted order, and those that are skipped."""

import hashlib
import os
import posixpath
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from pathlib import Path

from jbert_recipes.corpus.files.archives import Spool
from jbert_recipes.corpus.files.file import File, read_range, readable_name
from jbert_recipes.corpus.files.filenames import is_packed, is_readme_or_licence, is_system_file
from jbert_recipes.errors import JbertError
from jbert_recipes.storage.disk import file_digest

NameFilter = Callable[[str], bool]
# A corpus may have millions of small files, so each costs as few system calls as possible. The
# first ones stay in memory from when they are hashed until they are read.
_SMALL_BYTES, _KEPT_BYTES = 200_000, 10_000_000


@dataclass(slots=True)
class Entry:
    """A file or a skipped folder on the disk.

    Attributes:
        name: Its path inside the source, as the user knows it. A folder's ends with a slash.
        is_file: Whether it is a regular file, and not a pipe or a broken link.
        content: Its bytes, if they were kept when it was hashed.
        is_content: Whether it may hold documents: it is no folder, README, licence or system file.
    """

    name: str
    path: str
    is_file: bool
    content: bytes | None = None
    is_content: bool = field(init=False)

    def __post_init__(self) -> None:
        name = self.name
        self.is_content = not (
            is_system_file(name) or is_readme_or_licence(name) or name.endswith("/")
        )


Entries = list[Entry]


@dataclass
class Listing:
    """The files of a source, after archives have been unpacked.

    Attributes:
        files: Those to read.
        others: The names of those that are not wanted.
        bad: A message for each that cannot be opened or unpacked.
    """

    files: list[File] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    bad: list[str] = field(default_factory=list)


def list_entries(source: Path) -> Entries:
    """Return every file in `source`, in order of name. A folder that is skipped is one entry."""
    if not source.is_dir():
        return [Entry(_readable(source.name), str(source.absolute()), source.is_file())]
    found, visited = Entries(), set()
    to_visit = [("", source.absolute())]
    while to_visit:
        prefix, folder = to_visit.pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            items = list(os.scandir(folder))
        except OSError:
            if not prefix:
                raise
            found.append(Entry(_readable(prefix), str(folder), False))
            continue
        subfolders = []
        for item in items:
            name, is_file, is_folder = prefix + item.name, False, False
            with suppress(OSError):  # such as a link to itself
                is_folder = not (is_file := item.is_file()) and item.is_dir()
            if not is_folder:
                found.append(Entry(_readable(name), item.path, is_file))
            elif is_system_file(item.name) or _is_model_folder(item.path):
                found.append(Entry(_readable(f"{name}/"), item.path, False))
            else:
                subfolders.append((f"{name}/", Path(item.path)))
        to_visit += sorted(subfolders, key=lambda pair: pair[1].name, reverse=True)
    return sorted(found, key=attrgetter("name", "path"))


def _readable(name: str) -> str:
    return name if name.isascii() else readable_name(os.fsencode(name))


def _is_model_folder(folder: str) -> bool:
    """Recognise a model folder. It has readable files, and may be written inside a corpus."""
    return os.path.exists(Path(folder, "local", "run.json"))  # noqa: PTH110 (which never raises)


def content_sha256(source: Path, entries: Entries, wants: NameFilter) -> str:
    """Return the SHA-256 of the names and bytes of everything that could be read.

    Args:
        source: A file or a folder.
        entries: What `list_entries` found in it. The first small files' bytes are kept in these.
        wants: Tells by its name whether a file is read.
    """
    hasher, bytes_left, is_one_file = hashlib.sha256(), _KEPT_BYTES, not source.is_dir()
    for entry in entries:
        if is_one_file or (entry.is_content and (wants(entry.name) or is_packed(entry.name))):
            hasher.update(entry.name.encode())
            try:
                if not entry.is_file:
                    continue
                if len(data := read_range(entry.path, 0, _SMALL_BYTES)) == _SMALL_BYTES:
                    hasher.update(file_digest(Path(entry.path)))
                    continue
            except OSError:  # reading names it
                continue
            hasher.update(hashlib.sha256(data).digest())
            if (bytes_left := bytes_left - len(data)) >= 0:
                entry.content = data
    return hasher.hexdigest()


def _file_of(entry: Entry) -> File | None:
    if entry.content is not None:
        return File(entry.name, entry.path, 0, len(entry.content), content=entry.content)
    with suppress(OSError):
        if entry.is_file:
            return File(entry.name, entry.path, 0, Path(entry.path).stat().st_size)
    return None


def list_files(
    source: Path, entries: Entries, scratch: Callable[[], Path], wants: NameFilter
) -> Listing:
    """Choose the files to read, and unpack archives. Folders common to all names are dropped.

    Args:
        source: A file or a folder.
        entries: What `list_entries` found in it.
        scratch: Returns a temporary folder, for the one file into which archives are unpacked.
        wants: Tells by its name whether a file is read.
    """
    listing, is_one_file = Listing(), not source.is_dir()
    with ExitStack() as stack:

        @cache
        def spool() -> Spool:
            sink = stack.enter_context((path := scratch() / "spool").open("wb"))
            return Spool(path, sink, lambda name: wants(name) and not is_readme_or_licence(name))

        for entry in entries:
            is_wanted = wants(name := entry.name)
            if name.endswith("/") and not is_system_file(name) and not _is_model_folder(entry.path):
                listing.bad.append(f"{name} cannot be opened")
            elif not ((entry.is_content or is_one_file) and (is_wanted or is_packed(name))):
                listing.others.append(name)
            elif (file := _file_of(entry)) is None:
                listing.bad.append(f"{name} is not a file, or is a link to none")
            elif is_wanted:
                listing.files.append(file)
            else:
                try:
                    prefix = "" if is_one_file else f"{name}/"
                    unpacked = spool().unpack(file, prefix)
                except JbertError as error:
                    listing.bad.append(str(error))
                else:
                    listing.files += unpacked.files
                    listing.others += unpacked.others
    files = sorted(listing.files, key=lambda file: file.name)
    folders = {file.name.rpartition("/")[0].strip("/") for file in files}
    root = posixpath.commonpath(folders or [""])
    if root or any(file.name.startswith("/") for file in files):
        files = [replace(f, name=f.name.lstrip("/").removeprefix(f"{root}/")) for f in files]
    listing.files = files
    listing.others.sort()
    return listing
