"""A study's arms, checked and made definite before any of them runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jbert_recipes.config.base import name_model
from jbert_recipes.config.pretraining import SIZES, PretrainRecipe
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import read_documents
from jbert_recipes.corpus.sources.resolve import Source, find_source
from jbert_recipes.corpus.splits.contamination import overlapping
from jbert_recipes.corpus.splits.sampling import characters_of
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.pretraining.run import check_recipe, pretraining_recipe
from jbert_recipes.storage.shards import Shards
from jbert_recipes.studies.labelled import UNPUBLISHED, StudyTask, take_options
from jbert_recipes.studies.recipe import Arm, Settings, StudyRecipe, dotted
from jbert_recipes.studies.store import key_for
from jbert_recipes.tasks.scores import Prediction
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.loading import TEXT_KEYS, load_vocabulary
from jbert_recipes.tokens.model_files import model_json

BUDGETS = ("minutes", "steps", "epochs")
_DEFAULT = Handling()
_MINUTES = 30  # for arms whose recipe has no budget, since passes over unequal corpora are unequal


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    entries: int


@dataclass(frozen=True)
class Corpus:
    name: str  # which gives no path away
    place: str
    source: Source
    documents: Shards
    characters: int


@dataclass
class ModelArm:
    name: str
    key: str
    shape: Shape
    fine_tuning: Settings = field(default_factory=dict)


@dataclass(kw_only=True)
class Ready(ModelArm):
    place: str
    record: str  # its Hub id, or the start of its weights' hash


@dataclass(kw_only=True)
class Pretrained(ModelArm):
    recipe: str | None
    settings: Settings
    keys: PretrainRecipe
    options: ReadOptions
    corpora: list[Corpus]
    init: ModelArm | None
    vocab: ModelArm | None
    held_out: list[Prediction]  # the validation and test documents that it has to avoid
    excluded: int

    @property
    def budget(self) -> str:
        keys = self.keys
        if keys.is_planned:
            return f"{sum(int(phase.steps) for phase in keys.phases):,} steps"
        return next(f"{own:,g} {name}" for name in BUDGETS if (own := getattr(keys, name)))


@dataclass
class Predicted:
    name: str
    files: dict[str, list[Path]]  # by task


class Arms:
    def __init__(self, study: StudyRecipe, tasks: list[StudyTask], workers: int | None) -> None:
        self._study, self._tasks, self._workers = study, tasks, workers
        self._corpora: dict[tuple[str, ReadOptions], Corpus] = {}
        self._entered: set[str] = set()
        self.every: dict[str, ModelArm | Predicted] = {}  # each after those that it needs
        for name in study.arms:
            with blaming(f"arms.{name}"):
                self._arm(name)

    @property
    def pretrained(self) -> list[Pretrained]:
        return [arm for arm in self.every.values() if isinstance(arm, Pretrained)]

    def _arm(self, name: str) -> ModelArm | Predicted:
        if name not in self.every:
            if name in self._entered:
                raise JbertError(f"{name} starts from itself")
            self._entered.add(name)
            own = self._study.arms[name]
            if own.predictions:
                self.every[name] = self._predicted(name, own.predictions)
                return self.every[name]
            arm = _ready(name, own.model) if isinstance(own.model, str) else self._new(name, own)
            arm.fine_tuning, options = take_options(dict(dotted(own.fine_tuning)))
            if options != ReadOptions():
                raise JbertError("every arm reads the same labels, so set columns in the task")
            for task in self._tasks:
                task.recipe_with(arm.fine_tuning)
            self.every[name] = arm
        return self.every[name]

    def _model(self, name: str | None, whole: bool) -> ModelArm | None:
        if name not in self._study.arms:
            return _ready(Path(name).name, name, whole) if name else None
        if isinstance(arm := self._arm(name), Predicted):
            raise JbertError(f"{name} is a file of predictions, and has no model")
        return arm

    def _predicted(self, name: str, files: list[str] | dict[str, list[str]]) -> Predicted:
        names = [task.name for task in self._tasks]
        if isinstance(files, list) and names[1:]:
            raise JbertError(
                f"say which task each file is for, as predictions: {{{names[0]}: FILE}}"
            )
        by_task = {names[0]: files} if isinstance(files, list) else files
        for task in by_task:
            if task not in names:
                raise JbertError(f"there is no task {task}: {suggestion(task, names)}")
        paths = {task: [Path(one).expanduser() for one in own] for task, own in by_task.items()}
        return Predicted(name, paths)

    def _new(self, name: str, own: Arm) -> Pretrained:
        study = self._study
        init, vocab = self._model(own.init, True), self._model(own.vocab, False)
        shared, settings = dict(dotted(study.pretraining)), own.settings
        recipe = shared.pop("recipe", None)
        recipe = own.recipe or recipe
        dropped = BUDGETS * any(settings.get(key) for key in BUDGETS) + ("size",) * bool(init)
        shared = {key: value for key, value in shared.items() if key not in dropped}
        settings, options = take_options({"seed": study.seed} | shared | settings)
        settings |= UNPUBLISHED

        def load() -> PretrainRecipe:
            return pretraining_recipe(recipe, settings | ({"init": init.key} if init else {}), {})

        keys = load()
        if not (keys.is_planned or keys.minutes or keys.steps or keys.epochs):
            settings["minutes"] = _MINUTES
        if keys.size == "auto" and not init:  # which would follow each arm's corpus
            settings["size"] = "mini"
        check_recipe(keys := load(), len(own.corpus), own.vocab)
        handling = None if init or vocab else keys.text.handling(_DEFAULT)
        versions = (handling or _DEFAULT).versions()  # fails now if the analyser is missing

        corpora = [self._corpus(place, options) for place in own.corpus]
        held_out, excluded = self._overlap(Shards.joined(one.documents for one in corpora))
        if init:
            shape = init.shape
        else:
            shape = Shape(*SIZES[keys.size], vocab.shape.entries if vocab else keys.vocabulary.size)
        text = keys.text
        if handling and handling.has_files:  # by its content, wherever it is
            text = text.replace(dictionary=key_for(versions))
        if handling and handling.user_dictionary:
            text = text.replace(user_dictionary=key_for(versions))
        sources = [(one.source.script_name, one.source.sha256) for one in corpora]
        avoided = [(row["text"], row["group"]) for row in held_out]
        key = key_for(
            keys.replace(text=text), sources, options.chosen(), vocab and vocab.key, avoided
        )
        return Pretrained(
            name,
            key,
            shape,
            recipe=recipe,
            settings=settings,
            keys=keys,
            options=options,
            corpora=corpora,
            init=init,
            vocab=vocab,
            held_out=held_out,
            excluded=excluded,
        )

    def _corpus(self, place: str, options: ReadOptions) -> Corpus:
        if (place, options) not in self._corpora:
            source = find_source(place)
            documents = read_documents(source, options, self._workers)
            inputs = (name for name, own in self._study.inputs.items() if own in (place, [place]))
            name = next(inputs, None) or source.hub or source.script_name or Path(place).name
            name += "'" * sum(own.name.rstrip("'") == name for own in self._corpora.values())
            characters = sum(int(characters_of(table).sum()) for table in documents)
            self._corpora[place, options] = Corpus(name, place, source, documents, characters)
        return self._corpora[place, options]

    def _overlap(self, documents: Shards) -> tuple[list[Prediction], int]:
        """A task that the corpus does not touch can be added without pretraining again."""
        rows, found = list[Prediction](), np.zeros(1, bool)
        for task in self._tasks:
            if (own := overlapping(documents, task.held_out_shards, self._workers)).any():
                rows, found = rows + task.held_out, found | own
        if found.all():
            raise JbertError(
                "the whole corpus is labelled validation or test text, which is never pretrained on"
            )
        return rows, int(found.sum())


def _ready(name: str, place: str, whole: bool = True) -> Ready:
    """`whole` is whether the weights are wanted, and not only the vocabulary."""
    vocabulary = load_vocabulary(place, TEXT_KEYS)  # each run checks the keys of its own recipe
    config = model_json(place, "config.json") or model_json(place, "bert_config.json") or {}
    if whole and not config:
        raise JbertError(f"cannot load a model from {place}: it has no config.json")
    layers = config.get("num_hidden_layers") or config.get("n_layers") or 12
    hidden = config.get("hidden_size") or config.get("dim") or 768
    record, shape = name_model(place), Shape(layers, hidden, vocabulary.special.size)
    shown = record[:15] if Path(place).is_dir() else record
    return Ready(name, key_for(record, vocabulary.sha256), shape, place=place, record=shown)


@contextmanager
def blaming(where: str) -> Iterator[None]:
    try:
        yield
    except JbertError as error:
        raise JbertError(f"{where}: {error}") from error
