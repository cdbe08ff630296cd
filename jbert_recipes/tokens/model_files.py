"""The small files of a MODEL argument, whether it is a folder or a Hub id."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jbert_recipes.errors import JbertError, first_line


def check_model(model: str) -> None:
    """A Hub id is `owner/name`; `runs/typo` is only told from one by its parent."""
    folder = Path(model)
    if folder.is_dir():
        return
    several = len(folder.parts) > 1
    if folder.is_absolute() or folder.exists() or (several and folder.parent.exists()):
        raise JbertError(f"no such model folder: {model}")
    if len(folder.parts) != 2 or model.startswith("."):
        raise JbertError(f"no such model folder: {model} (a Hub id has the form owner/name)")


def model_file(model: str, name: str) -> Path | None:
    """The file, downloaded if need be, or None if the model has none of that name."""
    if Path(model).is_dir():
        return path if (path := Path(model, name)).is_file() else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    listed = _hub_files(model)
    if listed is None:
        cached = try_to_load_from_cache(model, name)
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(model, name)) if name in listed else None
    except OSError as error:
        raise JbertError(f"cannot get {name} of {model}: {first_line(error)}") from error


@cache
def _hub_files(model: str) -> frozenset[str] | None:
    """None if the Hub is out of reach, and the cache has to do."""
    from huggingface_hub import model_info, try_to_load_from_cache

    try:
        return frozenset(file.rfilename for file in model_info(model, timeout=30).siblings or ())
    except Exception as error:  # the HTTP client's own errors come through as they are
        if any(try_to_load_from_cache(model, n) for n in ("tokenizer_config.json", "config.json")):
            return None
        raise JbertError(f"cannot get {model} from the Hub: {first_line(error)}") from error


def model_json(model: str, name: str) -> dict[str, Any] | None:
    if (path := model_file(model, name)) is None:
        return None
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise JbertError(f"{path} is not a JSON object: {error}") from None
