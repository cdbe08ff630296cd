"""The base class of the bundled dataset scripts. A user's script can use it too."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, override

import datasets
import pyarrow as pa

from jbert_recipes.corpus.documents import SCHEMA, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.annotated import LabelledFiles
from jbert_recipes.corpus.formats.registry import is_standard, standard_parts
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source, script_source
from jbert_recipes.corpus.sources.scripts import About, Script
from jbert_recipes.hf_internals import table_key


class CorpusBuilder(datasets.ArrowBasedBuilder):  # type: ignore[misc]
    """A `datasets` builder that finds files, unpacks archives and detects encodings for you.

    A subclass overrides only what is particular to its corpus. The parts that it returns are read
    in other processes, so they should be made of plain functions.

    Attributes:
        ABOUT: The description and terms, for cards and messages.
        COLUMNS: The dataset's columns besides `id` and `text`.
        SYNTHETIC_ID: Stands for the text of a script that generates it, and has no source.
    """

    ABOUT: ClassVar[About]
    COLUMNS: ClassVar[tuple[str, ...]] = ()
    SYNTHETIC_ID: ClassVar[str | None] = None

    def urls(self) -> list[str]:
        """Return the addresses of the source's files, if they are public."""
        return []

    def wants(self, name: str) -> bool:
        """Return whether the file with this `name` is to be read."""
        return is_standard(name)

    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterable[Part]:
        """Divide a file into parts that workers can read.

        Args:
            file: The file to read.
            files: All of the wanted files, for a format that has side files.
            options: The user's columns and other options for reading.
        """
        return standard_parts(file, options)

    def generate(self) -> Iterable[Part]:
        """Return the parts of a synthetic corpus."""
        return []

    def for_training(self, part: Part) -> Part:
        """Change a `part` from the text that a dataset folder holds to the text for a model."""
        return part

    def finish(self, tables: Iterable[pa.Table]) -> Iterable[pa.Table]:
        """Change the `tables` of documents, all in order, just before they are published."""
        return tables

    # The rest is for `download_and_prepare`.

    def __init__(self, data_dir: str | None = None, **options: Any) -> None:
        self._script = Script(Path(inspect.getfile(type(self))), options.get("config_name"))
        self._source: Source | None = None
        if data_dir:
            self._source = script_source(self._script, str(data_dir))
        # `datasets` keys its cache by the builder's name alone.
        content = (self._script.path.read_bytes(), self._source and self._source.sha256)
        key = hashlib.sha256(repr(content).encode()).hexdigest()
        super().__init__(data_dir=data_dir and str(data_dir), hash=key, **options)

    def _info(self) -> datasets.DatasetInfo:
        schema = pa.schema(SCHEMA.field(name) for name in ("id", "text", *self.COLUMNS))
        return datasets.DatasetInfo(
            description=self.ABOUT.description,
            homepage=self.ABOUT.homepage or "",
            citation=self.ABOUT.citation or "",
            license=self.ABOUT.terms,
            features=datasets.Features.from_arrow_schema(schema),
        )

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        self._source = self._source or script_source(self._script, None, may_download=True)
        return [datasets.SplitGenerator("train")]

    def _generate_tables(self) -> Iterator[tuple[Any, pa.Table]]:
        assert self._source is not None
        shards = read_documents(self._source, ReadOptions(), as_published=True)
        for number, table in enumerate(self.finish(shards)):
            yield table_key(number), table.select(["id", "text", *self.COLUMNS])


class EntityBuilder(CorpusBuilder):
    """A builder for a corpus in one of the formats of entity labels."""

    COLUMNS = ("group", "entities")

    @override
    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterable[Part]:
        return LabelledFiles([file], replace(options, spans="required")).parts(file)
