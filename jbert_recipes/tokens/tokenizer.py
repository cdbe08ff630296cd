"""The tokenizer class for a model whose text handling no class of transformers has.

jbert-recipes copies this file into such a model's folder, where `trust_remote_code=True` runs it.
"""

import shutil
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizer

from jbert_recipes.text.handling import Handling
from jbert_recipes.text.kytea import SAVED_MODEL
from jbert_recipes.text.mecab import DICTIONARY_FILES, SAVED_DICTIONARY
from jbert_recipes.tokens.wordpiece import wordpiece_tokenizer


class JbertTokenizer(PreTrainedTokenizer):
    """Normalises raw text, splits it into words, and splits each word into subwords."""

    vocab_files_names = {  # noqa: RUF012
        "entries_file": "vocab.txt",
        "subwords_file": "subwords.json",
        "kytea_file": SAVED_MODEL,
        **{f"{name}_file": f"{SAVED_DICTIONARY}/{name}" for name in DICTIONARY_FILES},
    }

    def __init__(self, **options: Any) -> None:
        found = {name: options.pop(key, None) for key, name in self.vocab_files_names.items()}
        options.pop("vocab_file", None)
        self._files = {name: Path(path) for name, path in found.items() if path}
        if "subwords.json" in self._files:
            path = self._files["subwords.json"]
            self._subwords = Tokenizer.from_file(str(path))
        else:
            path = self._files["vocab.txt"]
            self._subwords = wordpiece_tokenizer(path.read_text("utf-8"))
        self._handling = Handling(**options["text_handling"]).in_folder(path.parent)
        self._handling.versions()  # a missing analyser is reported now
        super().__init__(**options | {"special_tokens_pattern": "cls_sep"})

    @property
    def vocab_size(self) -> int:
        """The number of tokens, without those that were added later."""
        return int(self._subwords.get_vocab_size())

    def get_vocab(self) -> dict[str, int]:
        """Return the id of each token, including added ones."""
        return dict(self._subwords.get_vocab() | self.added_tokens_encoder)

    def _tokenize(self, text: str, **_: Any) -> list[str]:
        return [
            self._convert_id_to_token(token_id)
            for word in self._handling.segment([text])[0].split()
            for token_id in self._subwords.encode(word, add_special_tokens=False).ids
        ]

    def _convert_token_to_id(self, token: str) -> int:
        token_id = self._subwords.token_to_id(token)
        return int(self.unk_token_id if token_id is None else token_id)

    def _convert_id_to_token(self, index: int) -> str:
        return str(self._subwords.id_to_token(index) or self.unk_token)

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        """Join `tokens` into text, in which the words may still have spaces between them."""
        decoder = self._subwords.decoder
        return str(decoder.decode(tokens)) if decoder else " ".join(tokens).replace(" ##", "")

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str, ...]:
        """Copy the vocabulary and dictionaries into `save_directory`, and return their paths.

        `filename_prefix` is ignored, since the files are found by their names.
        """
        for name, path in self._files.items():
            target = Path(save_directory, name)
            target.parent.mkdir(exist_ok=True)
            if not (target.exists() and target.samefile(path)):
                shutil.copyfile(path, target)
        return tuple(str(Path(save_directory, name)) for name in self._files)
