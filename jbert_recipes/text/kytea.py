"""KyTea's models, run by Vaporetto, which finds the same words several times as fast."""

import gzip
import hashlib
import lzma
import re
import zlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from jbert_recipes.errors import JbertError, first_line, require
from jbert_recipes.text.analyser import Analyser

SAVED_MODEL = "kytea.bin"
_UNPACK: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.decompress, ".xz": lzma.decompress}
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


class KyTea(Analyser):
    """Splits sentences with a KyTea `model` file, which may be compressed with gzip or xz."""

    def __init__(self, model: str | None) -> None:
        vaporetto = require("vaporetto", "vaporetto")
        if model is None:
            raise JbertError(
                "KyTea needs a model: --set text.dictionary=PATH, such as the model.bin that "
                "comes with KyTea (https://www.phontron.com/kytea/)"
            )
        path = Path(model)
        if not path.is_file():
            raise JbertError(f"no such KyTea model: {model}")
        try:
            self._model = _UNPACK.get(path.suffix.lower(), bytes)(path.read_bytes())
            if not re.match(rb"KyTea \S+ B utf8\n", self._model):
                raise ValueError("it is not a binary model for UTF-8")
            self._tokenizer = vaporetto.Vaporetto.create_from_kytea_model(self._model)
        except (ValueError, OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise JbertError(f"cannot load the KyTea model {model}: {first_line(error)}") from None

    def segment(self, sentence: str) -> str:
        """Return `sentence` with spaces between its words."""
        return _ESCAPED.sub(r"\1", self._tokenizer.tokenize_to_string(sentence))

    def versions(self) -> dict[str, str]:
        """Return the version of Vaporetto and a hash of the model."""
        digest = hashlib.sha256(self._model).hexdigest()
        return {"vaporetto": version("vaporetto"), "dictionary": f"sha256:{digest}"}

    def save(self, folder: Path) -> None:
        """Write the KyTea model, uncompressed, into the model `folder`."""
        (folder / SAVED_MODEL).write_bytes(self._model)
