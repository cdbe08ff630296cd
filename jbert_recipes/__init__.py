"""From a folder of Japanese text to a pretrained and fine-tuned BERT."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from jbert_recipes.errors import JbertError

if TYPE_CHECKING:
    from jbert_recipes.commands.card import card
    from jbert_recipes.commands.classify import classify
    from jbert_recipes.commands.demo import demo
    from jbert_recipes.commands.evaluate import evaluate
    from jbert_recipes.commands.load import load
    from jbert_recipes.commands.load_corpus import load_corpus
    from jbert_recipes.commands.ner import ner
    from jbert_recipes.commands.pretrain import pretrain
    from jbert_recipes.commands.push import push
    from jbert_recipes.commands.tokenize import tokenize
    from jbert_recipes.inference.batch import predict
    from jbert_recipes.publishing.dataset_folders import dataset
    from jbert_recipes.studies.main import study
    from jbert_recipes.tokens.audit import audit

__all__ = [
    "JbertError",
    "audit",
    "card",
    "classify",
    "dataset",
    "demo",
    "evaluate",
    "load",
    "load_corpus",
    "ner",
    "predict",
    "pretrain",
    "push",
    "study",
    "tokenize",
]


def __getattr__(name: str) -> Any:
    """Commands are imported on first use, so that `jbert --help` and the workers start at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Read when torch loads. OpenMP's threads otherwise spin for milliseconds at every operation,
    # which makes training tens of times slower as soon as another program wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    moved = {"audit": "tokens.audit", "dataset": "publishing.dataset_folders"}
    moved |= {"predict": "inference.batch", "study": "studies.main"}
    return getattr(import_module(f"jbert_recipes.{moved.get(name, f'commands.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
