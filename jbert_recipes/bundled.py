"""The recipes, dataset scripts and card templates that ship with the package."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """They sit inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
