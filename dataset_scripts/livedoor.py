"""The livedoor news corpus: 7,367 articles in a folder for each of nine sites."""

from dataclasses import replace

from jbert_recipes.corpus.documents import Document
from jbert_recipes.corpus.scripts import DatasetScript
from jbert_recipes.errors import JbertError


def clean(document: Document) -> Document:
    """An article's first three lines are its address, its date and its title."""
    lines = document.text.lstrip().split("\n", 3)
    if len(lines) < 3 or not lines[0].startswith("http"):
        raise JbertError(f"{document.origin}, line 1: a livedoor article starts with its address")
    return replace(document, title=lines[2], text="".join(lines[3:]))


SCRIPT = DatasetScript(
    description="The livedoor news corpus, collected by Rondhuit",
    homepage="https://www.rondhuit.com/download.html#ldcc",
    terms="CC BY-ND 2.1 JP: processed copies may not be published.",
    citation="株式会社ロンウイット, livedoor ニュースコーパス, 2012.",
    clean=clean,
)
