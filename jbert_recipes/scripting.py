"""What a user's own dataset script imports. docs/datasets.md has an example."""

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document
from jbert_recipes.corpus.formats.parts import Part
from jbert_recipes.corpus.formats.standard import standard_parts
from jbert_recipes.corpus.scripts import About

__all__ = ["About", "CorpusBuilder", "Document", "Part", "standard_parts"]
