"""The splits that the names of files, folders, sheets or lists give."""

from collections import defaultdict
from collections.abc import Callable

from jbert_recipes.corpus.ambiguity import ambiguous
from jbert_recipes.corpus.files.filenames import (
    HELD_OUT,
    has_split_word,
    split_in_path,
    split_named,
    split_word,
)


def named_splits(
    names: list[str],
    holds_many: Callable[[str], bool] = lambda _: True,
    are_classes: Callable[[list[str]], bool] = lambda _: False,
    inside: str = "",
) -> dict[str, str]:
    """Return the split of each name, or nothing if the names give no splits.

    A split's word in a name, as in `blood_test.txt`, may be an accident. It is certainly meant if
    it is the whole name of a file or folder, or if two names differ only by such words. Beside
    splits that are certainly meant, a file that names none stops the run.

    Args:
        names: Paths, or the names of the sheets or lists inside one file.
        holds_many: Tells a name that holds many examples from one that is a single document.
        are_classes: Tells whether the folders of these names may be labels.
        inside: The name of that one file, for messages.
    """
    if not has_split_word("\n".join(names)):
        return {}
    folders = {folder for name in names for folder in name.split("/")[:-1]}
    depth = None if any(split_named(folder) == "train" for folder in folders) else 1
    words = {name: word for name in names if (word := split_in_path(name, depth))}
    if all(name.rpartition("/")[2].startswith("開発.") or name == "開発" for name in words):
        return {}  # alone, this is a department
    splits = {name: split for name, (split, _) in words.items()}
    by_rest = defaultdict[str, set[str]](set)
    for split, rest in words.values():
        by_rest[rest].add(split)
    certain = [name for name, (_, rest) in words.items() if not rest or len(by_rest[rest]) > 1]

    if unnamed := [name for name in names if name not in splits]:
        has_several = len({splits[name] for name in certain}) > 1 and not are_classes(names)
        if has_several or any(map(holds_many, certain)):
            raise ambiguous(
                f"{inside}[{unnamed[0]}]" if inside else unnamed[0],
                f"beside {certain[0]}, this",
                ["training data", "held-out data"],
                "put train, validation or test in its name, or move it elsewhere",
            )
        return {}
    named = set(splits.values())
    if len(named) < 2 or not (certain or "train" in named):
        return {}
    return {
        name: _missing_held_out_split(f"{inside}[{name}]" if inside else name, named)
        if split == HELD_OUT
        else split
        for name, split in splits.items()
    }


def is_split_folder(name: str) -> bool:
    """Return whether a folder's `name` is only a split's, as `dev` or `test_data.zip` is."""
    return bool((found := split_word(name)) and not found[1])


def _missing_held_out_split(name: str, named: set[str]) -> str:
    """Return the held-out split that no other file has. A name such as `eval` stands for it."""
    for split in ("test", "validation"):
        if split not in named:
            return split
    raise ambiguous(
        name, "this", ["validation data", "test data"], "put one of those words in its name"
    )
