"""What is known of a corpus's terms, even when it is given without its dataset script."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from jbert_recipes.corpus.dataset_folder import read_card_header
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.corpus.sources.scripts import About, Script, script_paths
from jbert_recipes.errors import JbertError
from jbert_recipes.storage.shards import Shards

NO_DERIVATIVES = re.compile(r"\bby[- ](?:nc[- ])?nd\b|no ?deriv|改変禁止", re.I)

_LICENCE_FILE = re.compile(r"(?:\A|/)licen[cs]e(?:\.txt|\.md)?\Z", re.I)
_LIVEDOOR = "http://news.livedoor.com/article/detail/"


def describe_source(source: Source, documents: Shards) -> About | None:
    """Return the description and terms of `source`, or None if nothing is known.

    They come from its dataset script, from its README or licence file, or from recognising its
    `documents`.
    """
    if source.about:
        return source.about
    # Its articles begin with their address, in whatever they have been repacked.
    if any(pc.any(pc.starts_with(table["text"], _LIVEDOOR)).as_py() for table in documents):
        return Script(script_paths()["livedoor"]).about
    if not (source.path and source.path.is_dir()):
        return None
    header = read_card_header(source.path)
    licence = header.get("license") or "unknown"
    licence = ", ".join(map(str, licence)) if isinstance(licence, list) else str(licence)
    about = About(source.hub or "A corpus", f"The licence is given as {licence}.", licence=licence)
    if NO_DERIVATIVES.search(licence) or _licence_file_forbids_derivatives(source):
        return replace(about, terms="Its licence forbids derivatives.", forbids="derivatives")
    if (forbids := header.get("jbert_forbids")) in ("copies", "derivatives"):
        return replace(about, terms=f"Its terms forbid {forbids}.", forbids=forbids)
    return about if source.hub or licence != "unknown" else None


def _licence_file_forbids_derivatives(source: Source) -> bool:
    for entry in filter(lambda entry: _LICENCE_FILE.search(entry.name), source.entries):
        try:
            if NO_DERIVATIVES.search(File.at(Path(entry.path)).read_text()):
                return True
        except JbertError, OSError:
            continue
    return False
