"""Finding and loading dataset scripts. Each is a file that defines one `datasets` builder."""

import hashlib
import importlib.util
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from jbert_recipes.bundled import bundled
from jbert_recipes.errors import JbertError, first_line, suggestion


@dataclass(frozen=True)
class About:
    """What cards and messages say about a corpus.

    Attributes:
        description: One line about what it is.
        terms: Its terms of use, in words.
        homepage: Where to get it.
        citation: How to cite it.
        licence: Its licence, as the Hub names it.
        forbids: What may not be made public: nothing, copies of the text, or also derivatives such
            as models.
    """

    description: str
    terms: str
    homepage: str | None = None
    citation: str | None = None
    licence: str = "other"
    forbids: Literal["nothing", "copies", "derivatives"] = "nothing"


def script_paths() -> dict[str, Path]:
    """Return the file of each bundled dataset script, by its name."""
    return {path.stem: path for path in bundled("dataset_scripts").glob("[!_]*.py")}


@dataclass(frozen=True)
class Script:
    """A dataset script's file, and the name of the builder config to use."""

    path: Path
    config: str | None = None

    @property
    def bundled_name(self) -> str | None:
        """Its name if it is bundled. A user's script is not named in what is published."""
        return self.path.stem if script_paths().get(self.path.stem) == self.path else None

    @property
    def builder_class(self) -> Any:
        """The builder class. `datasets` is slow to import, so this waits until it is needed."""
        return _load(self.path, self.path.read_bytes())

    @property
    def is_corpus_builder(self) -> bool:
        """Whether its builder is a `CorpusBuilder`, and not a plain `datasets` one."""
        return hasattr(self.builder_class, "ABOUT")

    @property
    def about(self) -> About | None:
        """The description and terms that it gives, if any."""
        return self.builder_class.ABOUT if self.is_corpus_builder else None

    def builder(self, **options: Any) -> Any:
        """Make its builder, and pass `options` to the constructor."""
        names = [config.name for config in self.builder_class.BUILDER_CONFIGS]
        if self.config is not None and self.config not in names:
            hint = suggestion(self.config, names) if names else "it has none"
            raise JbertError(f"{self.path.stem} has no config {self.config}: {hint}")
        return self.builder_class(config_name=self.config, **options)


@cache
def _load(path: Path, code: bytes) -> Any:
    import cloudpickle
    from datasets import DatasetBuilder

    name = f"jbert_script_{hashlib.sha256(code).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        raise script_error(path, error) from error
    # Workers then get the functions that they need, and import neither the script nor `datasets`.
    cloudpickle.register_pickle_by_value(module)
    builders = [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, DatasetBuilder)
        and value.__module__ == name
    ]
    if len(builders) != 1:
        raise JbertError(f"{path} should define one `datasets` builder, and has {len(builders)}")
    return builders[0]


def script_error(path: Path, error: BaseException) -> JbertError:
    """Turn an `error` in the code of the script at `path` into a message with the line."""
    from traceback import extract_tb

    while error.__cause__ and not isinstance(error, JbertError):  # `datasets` wraps it
        error = error.__cause__
    lines = [
        frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    where = f"{path}, line {lines[-1]}" if lines else str(path)
    return JbertError(f"{where}: {type(error).__name__}: {first_line(error)}")
