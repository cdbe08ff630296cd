"""What a user's own dataset script imports. docs/datasets.md has an example."""

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document
from jbert_recipes.corpus.formats.registry import standard_parts
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.sources.scripts import About

__all__ = ["About", "CorpusBuilder", "Document", "Part", "standard_parts"]
