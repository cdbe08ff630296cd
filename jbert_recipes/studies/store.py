"""The study folder. Each piece of work is kept under a hash of all that decides its result."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from jbert_recipes.config.base import Recipe
from jbert_recipes.errors import JbertError
from jbert_recipes.runs.output_dir import CONDUCT_KEYS, hash_of
from jbert_recipes.storage.disk import make_private, replacing

FORMAT_VERSION = 1


def key_for(*inputs: object) -> str:
    return hash_of([_identity(own) if isinstance(own, Recipe) else own for own in inputs])[:12]


def _identity(recipe: Recipe) -> dict[str, Any]:
    return {key: own for key, own in recipe.choices().items() if key not in CONDUCT_KEYS}


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:30]


class Store:
    def __init__(self, path: Path) -> None:
        self.path, self.local = path, path / "local"
        self._record = self.local / "study.json"
        if self._record.exists():
            if (found := json.loads(self._record.read_bytes())["format"]) != FORMAT_VERSION:
                raise JbertError(f"{path} has format {found}, which needs a later release")
        elif path.is_file() or any(
            own.is_file() and own.suffix != ".partial" for own in path.rglob("*")
        ):
            raise JbertError(f"{path} exists and is not a study's folder; choose another --out")

    def create(self) -> None:
        make_private(self.local)
        write_rows(self._record, [{"format": FORMAT_VERSION}])

    def result(self, key: str) -> Any:
        path = self._result(key)
        return json.loads(path.read_bytes()) if path.exists() else None

    def has(self, key: str) -> bool:
        return self._result(key).exists()

    def keep(self, key: str, result: Mapping[str, Any]) -> None:
        write_rows(self._result(key), [result])

    def lock(self, key: str) -> BaseFileLock:
        return FileLock(self.local / "locks" / key)

    def model(self, name: str, key: str) -> Path:
        """An arm that is renamed keeps its models."""
        models = self.path / "models"
        return next(models.glob(f"*-{key}"), models / f"{name}-{key}")

    def _result(self, key: str) -> Path:
        return self.local / "results" / f"{key}.json"


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
