"""Tokenizer files for a model folder, with code of its own where stock classes will not do."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.vocabulary import ModelLimits

HANDLING_KEY = "text_handling"
SUBWORDS_FILE = "subwords.json"  # stock classes would load a `tokenizer.json`, and skip the words
_AUTO_MAP = {"AutoTokenizer": ["jbert_tokenizer.JbertTokenizer", None]}
_PACKAGE_IMPORT = re.compile(r"^from jbert_recipes\.((?:\w+\.)*(\w+)) import", re.MULTILINE)


def write_config(folder: Path, config: dict[str, Any], host: ModelLimits) -> None:
    config = config | {"model_max_length": host.max_length, "model_input_names": host.input_names}
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def has_custom_code(folder: Path) -> bool:
    return HANDLING_KEY in json.loads((folder / "tokenizer_config.json").read_bytes())


def names_custom_code(folder: Path) -> bool:
    """Whether the class that stock transformers would run is the one in the folder."""
    return bool(
        json.loads((folder / "tokenizer_config.json").read_bytes()).get("auto_map") == _AUTO_MAP
    )


def custom_code_config(folder: Path, handling: Handling) -> dict[str, Any]:
    """Copy in the code and the files that `handling` needs, and return the config that uses them.

    The code is this package's own, so the folder segments as training did without the package.
    """
    for name, source in custom_code().items():
        (folder / name).write_text(source, "utf-8")
    handling.save(folder)
    return {
        # Stock transformers does not know this class, so it fails unless it may run the code.
        # With no class named, it would silently split by character.
        "tokenizer_class": "JbertTokenizer",
        "auto_map": _AUTO_MAP,
        HANDLING_KEY: handling.record(),
    }


@cache
def custom_code() -> dict[str, str]:
    """The files by name. transformers follows only relative imports of files side by side."""
    files, modules = {}, ["tokens.tokenizer"]
    for module in modules:
        path = Path(__file__).parent.parent.joinpath(*module.split(".")).with_suffix(".py")
        source = path.read_text("utf-8")
        files[f"jbert_{path.name}"] = _PACKAGE_IMPORT.sub(r"from .jbert_\2 import", source)
        modules += {name for name, _ in _PACKAGE_IMPORT.findall(source)} - set(modules)
    return files
