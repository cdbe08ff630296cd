"""A recipe's `card` and `push` keys, before a run and after it."""

from pathlib import Path

from jbert_recipes.commands.card import card
from jbert_recipes.commands.push import push
from jbert_recipes.config.base import Recipe
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import is_first_process, say
from jbert_recipes.publishing.upload import Repository


def check_push(keys: Recipe) -> None:
    """So that hours of training do not end in a refusal that could have come first."""
    if keys.push.repo and is_first_process():
        Repository(keys.push.repo, "model", keys.push.public)


def release(keys: Recipe, folder: Path, was_finished: bool) -> None:
    if not is_first_process():
        return
    if was_finished and (keys.card.language or keys.card.license):
        card(folder, language=keys.card.language, license=keys.card.license)
    if keys.push.repo:
        try:
            pushed = push(folder, keys.push.repo, public=keys.push.public)
        except JbertError as error:
            raise JbertError(f"the model is saved in {folder}, but not pushed: {error}") from error
        say(f"Pushed {'publicly' if keys.push.public else 'privately'} to {pushed['url']}")
