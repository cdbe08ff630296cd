"""Writing a model's tokenizer files, with custom code where no class of transformers fits."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.vocabulary import ModelLimits

HANDLING_KEY = "text_handling"
# If it were named tokenizer.json, transformers would load it and skip the word analyser.
SUBWORDS_FILE = "subwords.json"
_AUTO_MAP = {"AutoTokenizer": ["jbert_tokenizer.JbertTokenizer", None]}
_PACKAGE_IMPORT = re.compile(r"^from jbert_recipes\.((?:\w+\.)*(\w+)) import", re.MULTILINE)


def write_config(folder: Path, config: dict[str, Any], limits: ModelLimits) -> None:
    """Write tokenizer_config.json.

    Args:
        folder: The model folder.
        config: The tokenizer's settings.
        limits: The model's maximum length and inputs, which are added to them.
    """
    config = config | {
        "model_max_length": limits.max_length,
        "model_input_names": limits.input_names,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def has_custom_code(folder: Path) -> bool:
    """Return whether the tokenizer in `folder` needs jbert's code, and `trust_remote_code`."""
    return HANDLING_KEY in json.loads((folder / "tokenizer_config.json").read_bytes())


def names_custom_code(folder: Path) -> bool:
    """Return whether the `auto_map` in `folder` names only the local `JbertTokenizer`."""
    return bool(
        json.loads((folder / "tokenizer_config.json").read_bytes()).get("auto_map") == _AUTO_MAP
    )


def custom_code_config(folder: Path, handling: Handling) -> dict[str, Any]:
    """Copy the code and files that `handling` needs into `folder`, and return their config.

    The code is copied from this package, so the model segments text as it did in training, even
    where the package is not installed.
    """
    for name, source in custom_code().items():
        (folder / name).write_text(source, "utf-8")
    handling.save(folder)
    return {
        # Plain transformers does not know this class, so it fails unless it may run the code.
        # With no class named, it would silently split by character.
        "tokenizer_class": "JbertTokenizer",
        "auto_map": _AUTO_MAP,
        HANDLING_KEY: handling.record(),
    }


@cache
def custom_code() -> dict[str, str]:
    """Return the source of each code file for a model folder, by file name.

    Their imports are rewritten, since transformers follows only relative imports in one folder.
    """
    files, modules = {}, ["tokens.tokenizer"]
    for module in modules:
        path = Path(__file__).parent.parent.joinpath(*module.split(".")).with_suffix(".py")
        source = path.read_text("utf-8")
        files[f"jbert_{path.name}"] = _PACKAGE_IMPORT.sub(r"from .jbert_\2 import", source)
        modules += {name for name, _ in _PACKAGE_IMPORT.findall(source)} - set(modules)
    return files
