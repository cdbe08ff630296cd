"""Checking a folder and pushing it, on request or at the end of a run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jbert_recipes.config.base import Recipe
from jbert_recipes.errors import JbertError
from jbert_recipes.logs import quiet_transformers
from jbert_recipes.progress import is_first_process, say
from jbert_recipes.publishing.allow_list import Contents
from jbert_recipes.publishing.cards import write_model_card
from jbert_recipes.publishing.leaks import check_leaks
from jbert_recipes.publishing.load_check import check_loading, check_rows
from jbert_recipes.publishing.upload import Repository, check_repo_id
from jbert_recipes.publishing.vocabulary_check import check_tokens, learnt_tokens, tokens_to_review
from jbert_recipes.tokens.loading import load_vocabulary


def push_folder(
    folder: Path, repo_id: str, public: bool, dry_run: bool = False, allowed: Sequence[str] = ()
) -> dict[str, Any]:
    """Run the release check on a folder, push it, and return what was sent and what was left out.

    Args:
        folder: A model or dataset folder.
        repo_id: The repository on the Hub, as owner/name.
        public: Whether anyone may read the repository.
        dry_run: Only check, with no use of the network.
        allowed: Text that the user has looked at, and that may leave.
    """
    check_repo_id(repo_id)
    contents = Contents.of(folder)
    if public:
        contents.check_may_be_public()
    repository = None if dry_run else Repository(repo_id, contents.kind, public)
    check_leaks(contents, allowed)
    result: dict[str, Any] = {"repo_id": repo_id, "kind": contents.kind, "public": public}
    result["files"] = {name: (contents.folder / name).stat().st_size for name in contents.files}
    result["left_out"] = contents.left_out
    if contents.model is None:
        check_rows(contents)
    else:
        with quiet_transformers():
            tokenizer = check_loading(contents, load_vocabulary(os.fspath(folder)))
        if (first := contents.model.first_learnt_id) is not None:
            tokens = learnt_tokens(tokenizer, first)
            check_tokens(tokens, contents.folder, public, allowed)
            result["vocabulary"] = tokens_to_review(tokens)
    return result | (repository.push(contents) if repository else {})


def check_push(recipe: Recipe) -> None:
    """Check the login and the repository, if `recipe` asks for a push.

    This runs first, so that hours of training do not end in a refusal.
    """
    if recipe.push.repo and is_first_process():
        Repository(recipe.push.repo, "model", recipe.push.public)


def release(recipe: Recipe, folder: Path, was_finished: bool) -> None:
    """Do what a recipe asks for after training: update the card, and push the model.

    Args:
        recipe: The run's recipe.
        folder: The finished model folder.
        was_finished: Whether an earlier command wrote the folder, and so perhaps another card.
    """
    if not is_first_process():
        return
    if was_finished and (recipe.card.language or recipe.card.license):
        write_model_card(folder, recipe.card, load_vocabulary(str(folder)).handling)
    if recipe.push.repo:
        try:
            pushed = push_folder(folder, recipe.push.repo, public=recipe.push.public)
        except JbertError as error:
            raise JbertError(f"the model is saved in {folder}, but not pushed: {error}") from error
        say(f"Pushed {'publicly' if recipe.push.public else 'privately'} to {pushed['url']}")
