"""The keys that every recipe has."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    StrictBool,
)

from jbert_recipes.corpus.sources.resolve import Source
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.storage.disk import file_digest
from jbert_recipes.text.handling import Handling
from jbert_recipes.text.mecab import DEFAULT_DICTIONARY, PACKAGES
from jbert_recipes.text.sentences import SentenceRules
from jbert_recipes.tokens.hf_tokenizers import FastTokenizer
from jbert_recipes.tokens.script_changes import split_at_script_changes
from jbert_recipes.tokens.vocabulary import Vocabulary

FORMAT_VERSION = 1

Auto = Literal["auto"]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Trackers = Annotated[
    list[str],
    BeforeValidator(lambda v: [] if v in ("none", None) else [v] if isinstance(v, str) else v),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these keys changed."""
        return self.model_copy(update=changes)


class Text(Section):
    unwrap: bool = True
    split_at_stops: bool = True
    normalise: Auto | Literal["nfkc", "full_width", "none"] = "auto"
    analyser: Auto | Literal["mecab", "jumanpp", "kytea", "spaces", "none"] = "auto"
    dictionary: str | None = None
    user_dictionary: str | None = None
    split_at_scripts: Auto | bool = "auto"

    @property
    def chosen(self) -> set[str]:
        """The names of the keys that the user has set."""
        return set(self.model_dump(exclude_defaults=True))

    @property
    def rules(self) -> SentenceRules:
        return SentenceRules(self.unwrap, self.split_at_stops)

    def handling(self, own: Handling | None) -> Handling | None:
        """A vocabulary's own handling, with whatever these keys change. None has no analyser."""
        analyser = self.analyser if self.analyser != "auto" else own.analyser if own else "none"
        if self.dictionary and analyser not in ("mecab", "kytea"):
            raise JbertError("text.dictionary is for text.analyser=mecab or kytea")
        if self.user_dictionary not in (None, "none") and analyser != "mecab":
            raise JbertError("text.user_dictionary is for text.analyser=mecab")
        if analyser == "none":
            if own or self.normalise not in ("auto", "none"):
                raise JbertError(
                    "these settings need an analyser; text.analyser=spaces takes segmented text"
                )
            return None
        dictionary = self.dictionary
        if dictionary is None and own and own.analyser == analyser:
            dictionary = own.dictionary
        elif dictionary is None:
            dictionary = DEFAULT_DICTIONARY if analyser == "mecab" else None
        elif dictionary.replace("_", "-") in PACKAGES:
            dictionary = dictionary.replace("_", "-")
        else:
            dictionary = str(Path(dictionary).expanduser().absolute())
        normalise = self.normalise if self.normalise != "auto" else own.normalise if own else "none"
        user = self.user_dictionary or (
            own.user_dictionary if own and analyser == "mecab" else None
        )
        user = str(Path(user).expanduser().absolute()) if user and user != "none" else None
        return Handling(normalise, analyser, dictionary, user)

    def apply_to(self, vocabulary: Vocabulary) -> Vocabulary:
        """A model's vocabulary under these keys, which normally leave it as it is."""
        handling = self.handling(vocabulary.handling)
        if str(handling) != str(vocabulary.handling):
            own = vocabulary.handling or "its tokenizer alone"
            say(f"The model's text handling is {own}; the recipe replaces it with {handling}.")
        vocabulary = vocabulary.with_handling(handling)
        if self.split_at_scripts is not True:
            return vocabulary
        if handling or not isinstance(vocabulary, FastTokenizer):
            raise JbertError("text.split_at_scripts is for a tokenizer that does not find words")
        return split_at_script_changes(vocabulary)

    def for_entities(self, vocabulary: Vocabulary) -> Text:
        """These keys with NER's default: a tokenizer that finds no words cuts between scripts."""
        if self.split_at_scripts != "auto":
            return self
        has_no_words = isinstance(vocabulary, FastTokenizer) and not vocabulary.handling
        return self.model_copy(
            update={"split_at_scripts": has_no_words and self.analyser == "auto"}
        )

    def settled(self, handling: Handling | None) -> Text:
        """These keys as a model folder records them, with no path."""
        record = handling.record() if handling else {"normalise": "none", "analyser": "none"}
        return self.model_copy(update={**record, "split_at_scripts": self.split_at_scripts is True})


class CorpusRecord(Section):
    """Names a corpus without giving away where it is."""

    script: str | None
    sha256: str
    hub: str | None = None

    @classmethod
    def of(cls, source: Source) -> CorpusRecord:
        return cls(script=source.script_name, sha256=source.sha256, hub=source.hub)


class Reading(Section):
    """The options with which a corpus was read."""

    text_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    skip_bad: bool = False
    encoding: str | None = None
    pair_column: str | None = None


class Checkpointing(Section):
    minutes: PositiveFloat | None = 10
    steps: PositiveInt | None = None
    keep: PositiveInt | Literal["all"] = 2


class CardConfig(Section):
    language: Literal["en", "ja"] | None = None
    license: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*$")] | None = None


class PushConfig(Section):
    repo: str | None = None
    public: StrictBool = False


def name_model(model: str) -> str:
    """A Hub id as it is, and a folder by the hash of its weights, since its path is private."""
    if not Path(model).is_dir():
        return model
    total = hashlib.sha256()
    for path in sorted(Path(model).iterdir()):
        if path.suffix in (".safetensors", ".bin"):
            total.update(file_digest(path))
    return f"sha256:{total.hexdigest()}"


class Recipe(Section):
    """The keys that every task has. docs/recipes.md describes them all."""

    format: Literal[1] = 1
    task: str = ""
    seed: Seed = 0
    precision: Auto | Literal["bf16", "fp16", "fp32"] = "auto"
    micro_batch_tokens: Auto | PositiveInt = "auto"
    max_unknown_rate: float = Field(default=0.05, ge=0, le=1)
    text: Text = Text()
    checkpoint: Checkpointing = Checkpointing()
    report_to: Trackers = Field(default_factory=list)
    trainer: dict[str, Any] = Field(default_factory=dict)
    """Arguments for transformers' `TrainingArguments`, such as `trainer.logging_steps=10`."""
    corpus: CorpusRecord | list[CorpusRecord] | None = None
    reading: Reading = Reading()
    versions: dict[str, str] = Field(default_factory=dict)
    card: CardConfig = CardConfig()
    push: PushConfig = PushConfig()

    @property
    def records(self) -> list[CorpusRecord]:
        return (
            self.corpus if isinstance(self.corpus, list) else [self.corpus] if self.corpus else []
        )

    def choices(self) -> dict[str, Any]:
        """What differs from the defaults, which a release that adds keys leaves as it is."""
        return {"task": self.task, **self.model_dump(exclude_defaults=True)}

    def to_yaml(self) -> str:
        """Without `push`, or whoever repeats a run would publish theirs unasked."""
        keys = self.model_dump(mode="json", exclude={"push"})
        return yaml.safe_dump(keys, allow_unicode=True, sort_keys=False)
