"""The recipes, dataset scripts and card templates that ship with the package."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """Return the path of `folder`, which is inside an installed package or beside a checkout's."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
