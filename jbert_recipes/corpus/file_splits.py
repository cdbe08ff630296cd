"""The splits that the names of a source's files and folders give."""

from jbert_recipes.corpus.files.filenames import suffix_of
from jbert_recipes.corpus.files.named_splits import named_splits
from jbert_recipes.corpus.formats.annotated import is_label_file
from jbert_recipes.corpus.formats.registry import is_table


def file_splits(names: list[str]) -> dict[str, str]:
    """Return the split of each of the files' `names`, or nothing if they give no splits."""
    names = [name for name in names if not name.endswith(".id")]  # lists of documents, for KNP
    return named_splits(names, _holds_many, _are_classes)


def _holds_many(name: str) -> bool:
    return is_table(name) or (is_label_file(name) and suffix_of(name) != ".ann")


def _are_classes(names: list[str]) -> bool:
    """Return whether these are plain documents in one level of folders, such as `dev` and `ops`."""
    return all(n.count("/") == 1 and not (is_table(n) or is_label_file(n)) for n in names)
