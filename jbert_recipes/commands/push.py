"""`jbert push`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jbert_recipes.publishing.release import push_folder


def push(
    folder: str | os.PathLike[str],
    repo_id: str,
    *,
    public: bool = False,
    dry_run: bool = False,
    allow: str | Sequence[str] = (),
) -> dict[str, Any]:
    """Check a model or dataset folder, and push it to the Hub in one commit, privately by default.

    A `dry_run` uses no network. `allow` is text that the check takes for a path or for corpus text,
    and that may leave; `"vocabulary"` allows every entry of the vocabulary. The result lists the
    files, and has the `url` and the `commit`.
    """
    allowed = [allow] if isinstance(allow, str) else allow
    return push_folder(Path(folder), repo_id, public, dry_run, allowed)
