"""From a CORPUS argument to a source that exists."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from jbert_recipes.corpus.dataset_folder import DatasetHeader, read_header
from jbert_recipes.corpus.files.listing import Entries, content_sha256, list_entries
from jbert_recipes.corpus.formats.annotated import is_label_file, may_hold_labels
from jbert_recipes.corpus.formats.registry import is_standard
from jbert_recipes.corpus.sources.download import download, is_url
from jbert_recipes.corpus.sources.hub_datasets import hub_dataset, pull_dataset
from jbert_recipes.corpus.sources.in_memory_tables import InMemoryTables
from jbert_recipes.corpus.sources.scripts import About, Script, script_paths
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.inputs import CorpusInput, is_in_memory


@dataclass(frozen=True)
class Source:
    """A corpus that exists, and has not been read yet.

    Attributes:
        path: Its file or folder. None if it is in memory, or if its script needs none.
        script: The dataset script that reads it, or that built it if it is a dataset folder.
        sha256: A hash of its content, by which runs and the cache recognise it.
        header: The header of its README, if it is a dataset folder.
        labelled: Whether files in the label formats are read, and may name their splits.
        hub: Its id, if it was pulled from the Hub.
        entries: Its files, as they were when it was hashed.
        tables: Its rows, if it is a Dataset, a DatasetDict or a DataFrame.
    """

    path: Path | None
    script: Script | None
    sha256: str
    header: DatasetHeader | None = None
    labelled: bool = False
    hub: str | None = None
    entries: Entries = field(default_factory=list, compare=False, repr=False)
    tables: InMemoryTables | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        """What messages call it: a Hub id, a path, a script's name, or "the Dataset"."""
        if self.tables:
            return self.tables.name
        return str(self.hub or self.path or (self.script and self.script.path.stem))

    @property
    def script_name(self) -> str | None:
        """The name of its dataset script, if that is a bundled one."""
        return self.script.bundled_name if self.script else None

    @property
    def about(self) -> About | None:
        """The description and terms that its dataset script gives."""
        return self.script.about if self.script else None

    @property
    def is_synthetic(self) -> bool:
        """Whether its dataset script generates the text."""
        return bool(self.script and getattr(self.script.builder_class, "SYNTHETIC_ID", None))


_named_sources = ContextVar[Mapping[str, Source] | None]("named_sources", default=None)


@contextmanager
def naming_sources(sources: Mapping[str, Source]) -> Iterator[None]:
    """Let `find_source` find each of `sources` by its name inside this block.

    A study's recipe can hold only strings, so a name stands in for a Dataset there.
    """
    token = _named_sources.set(sources)
    try:
        yield
    finally:
        _named_sources.reset(token)


def find_source(corpus: CorpusInput, labelled: bool = False) -> Source:
    """Find a corpus, and hash its content.

    Args:
        corpus: `PATH`, `SCRIPT:PATH`, `SCRIPT` or a Hub id, of which an existing path wins. Or a
            Dataset, a DatasetDict or a DataFrame.
        labelled: Whether it is labelled data, so that files in the label formats are read too.
    """
    if isinstance(corpus, str) and (named := (_named_sources.get() or {}).get(corpus)):
        return replace(named, labelled=labelled)
    if is_in_memory(corpus):
        tables = InMemoryTables.of(corpus, read_twice=True)
        return Source(None, None, tables.sha256(), labelled=labelled, tables=tables)
    if not isinstance(corpus, str | os.PathLike):
        raise JbertError(
            "data must be a path, a Dataset, a DatasetDict or a DataFrame, "
            f"and this is of type {type(corpus).__name__}"
        )
    text = os.fspath(corpus)
    if text and (path := Path(text).expanduser()).exists() and not _is_script(path):
        return _path_source(path, labelled or (path.is_file() and is_label_file(path.name)))
    script, rest = split_script(text)
    if script is None and (hub_name := hub_dataset(text)):
        return replace(_path_source(pull_dataset(hub_name), labelled), hub=text)
    if script is None:
        name, colon, rest = text.partition(":")
        if colon and rest and Path(rest).expanduser().exists() and len(name) > 1:
            hint = suggestion(name, script_paths())
            raise JbertError(f"there is no dataset script {name}: {hint}")
        raise JbertError(f"no such file or folder: {text}")
    return script_source(script, rest)


def split_script(text: str) -> tuple[Script | None, str | None]:
    """Return the script that `text` starts with, and the path after it, or None for either.

    A script is a bundled name or a `.py` file.
    """
    name, _, rest = text.partition(":")
    if path := script_paths().get(name):
        return Script(path), rest or None
    stem, _, rest = f"{text}:".partition(".py:")
    if _is_script(path := Path(f"{stem}.py").expanduser()) and stem != f"{text}:":
        return Script(path.absolute()), rest.removesuffix(":") or None
    return None, None


def script_source(script: Script, location: str | None, may_download: bool = False) -> Source:
    """Find the source that a dataset script is to read.

    Args:
        script: The dataset script.
        location: A path, a Hub id or a URL. None stands for the script's default source.
        may_download: Whether a URL, or the script's public files, may be downloaded.
    """
    if location is None and not script.is_corpus_builder:  # which finds its own data
        return Source(None, script, _with_code(script, ""))
    if location is None and script.builder_class.SYNTHETIC_ID:
        return Source(None, script, _with_code(script, script.builder_class.SYNTHETIC_ID))
    if location is None or (is_url(location) and may_download):
        path = download(_urls(script, location, may_download))
    elif hub_name := hub_dataset(location):
        return replace(script_source(script, str(pull_dataset(hub_name))), hub=location)
    elif not (path := Path(location).expanduser()).exists():
        raise JbertError(f"no such file or folder: {location}")
    if read_header(path):
        return _path_source(path)
    content = content_sha256(path, entries := list_entries(path), lambda name: True)
    return Source(path, script, _with_code(script, content), entries=entries)


def _urls(script: Script, location: str | None, may_download: bool) -> list[str]:
    name, urls = script.path.stem, script.builder().urls() if script.is_corpus_builder else []
    if location:  # a folder's address stands for a mirror of the script's own files
        mirrored = [location + url.rpartition("/")[2] for url in urls]
        return mirrored if location.endswith("/") and urls else [location]
    if urls and may_download:
        return urls
    if urls:
        raise JbertError(f"give the corpus as {name}:PATH, or get it with `jbert dataset {name}`")
    about = script.builder_class.ABOUT
    how = "with --source PATH" if may_download else f"as {name}:PATH"
    where = f" You can get it from {about.homepage}" if about.homepage else ""
    raise JbertError(f"{name} cannot be downloaded, so give your copy {how}. {about.terms}{where}")


def _with_code(script: Script, content: str) -> str:
    """Add a user's script to the hash of the content. A bundled script is recorded by its name."""
    if script.bundled_name:
        return content
    return hashlib.sha256(content.encode() + script.path.read_bytes()).hexdigest()


def _path_source(path: Path, labelled: bool = False) -> Source:
    entries = list_entries(path)
    if header := read_header(path):
        script_path = script_paths().get(header.script or "")
        names = {file.relative_to(path).as_posix() for _, file in header.files(path)}
        content = content_sha256(path, entries, names.__contains__)
        return Source(
            path, Script(script_path) if script_path else None, content, header, entries=entries
        )
    wants = may_hold_labels if labelled else is_standard
    return Source(
        path, None, content_sha256(path, entries, wants), labelled=labelled, entries=entries
    )


def _is_script(path: Path) -> bool:
    return path.suffix == ".py" and path.is_file()
