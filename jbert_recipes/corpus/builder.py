"""The base class of the bundled dataset scripts, and of a user's that wants their readers."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import datasets
import pyarrow as pa
from datasets.builder import Key

from jbert_recipes.corpus.documents import SCHEMA, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.annotated import LabelledFiles
from jbert_recipes.corpus.formats.registry import is_standard, standard_parts
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source, script_source
from jbert_recipes.corpus.sources.scripts import About, Script


class CorpusBuilder(datasets.ArrowBasedBuilder):  # type: ignore[misc]
    """A script says what is particular to its corpus, and gets files, archives and encodings read.

    What its methods return runs in other processes, so it should be made of plain functions.
    """

    ABOUT: ClassVar[About]
    COLUMNS: ClassVar[tuple[str, ...]] = ()  # besides `id` and `text`
    SYNTHETIC_ID: ClassVar[str | None] = None  # set if it makes its text, and has no source

    def urls(self) -> list[str]:
        """Where the source is, if it is public."""
        return []

    def wants(self, name: str) -> bool:
        return is_standard(name)

    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterable[Part]:
        """How to read `file`, which is one of the wanted `files`."""
        return standard_parts(file, options)

    def generate(self) -> Iterable[Part]:
        """The documents of a synthetic corpus."""
        return []

    def for_training(self, part: Part) -> Part:
        """From the text as a dataset folder has it to the text that a model should see."""
        return part

    def finish(self, tables: Iterable[pa.Table]) -> Iterable[pa.Table]:
        """A last pass, in order, before the documents are published."""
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

    def _generate_tables(self) -> Iterator[tuple[Key, pa.Table]]:
        assert self._source is not None
        shards = read_documents(self._source, ReadOptions(), as_published=True)
        for number, table in enumerate(self.finish(shards)):
            yield Key(0, number), table.select(["id", "text", *self.COLUMNS])


class EntityBuilder(CorpusBuilder):
    """A corpus in one of the entity label formats."""

    COLUMNS = ("group", "entities")

    def parts(self, file: File, files: list[File], options: ReadOptions) -> Iterable[Part]:
        return LabelledFiles([file], replace(options, spans="required")).parts(file)
