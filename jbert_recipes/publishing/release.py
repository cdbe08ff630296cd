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
from jbert_recipes.publishing.entries import check_tokens, learnt_tokens, tokens_to_review
from jbert_recipes.publishing.leaks import check_leaks
from jbert_recipes.publishing.load_check import check_loading, check_rows
from jbert_recipes.publishing.upload import Repository, check_repo_id
from jbert_recipes.tokens.loading import load_vocabulary


def push_folder(
    folder: Path, repo_id: str, public: bool, dry_run: bool = False, allowed: Sequence[str] = ()
) -> dict[str, Any]:
    """Check a model or dataset folder, and push it unless this is a `dry_run`."""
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
            entries = learnt_tokens(tokenizer, first)
            check_tokens(entries, contents.folder, public, allowed)
            result["vocabulary"] = tokens_to_review(entries)
    return result | (repository.push(contents) if repository else {})


def check_push(keys: Recipe) -> None:
    """So that hours of training do not end in a refusal that could have come first."""
    if keys.push.repo and is_first_process():
        Repository(keys.push.repo, "model", keys.push.public)


def release(keys: Recipe, folder: Path, was_finished: bool) -> None:
    if not is_first_process():
        return
    if was_finished and (keys.card.language or keys.card.license):
        write_model_card(folder, keys.card, load_vocabulary(str(folder)).handling)
    if keys.push.repo:
        try:
            pushed = push_folder(folder, keys.push.repo, public=keys.push.public)
        except JbertError as error:
            raise JbertError(f"the model is saved in {folder}, but not pushed: {error}") from error
        say(f"Pushed {'publicly' if keys.push.public else 'privately'} to {pushed['url']}")
