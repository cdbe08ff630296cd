"""A dataset on the Hub as a local folder. Only data files are fetched, and never a script."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from jbert_recipes.corpus.dataset_folder import read_card_header
from jbert_recipes.corpus.files.filenames import is_packed
from jbert_recipes.corpus.formats.annotated import may_hold_labels
from jbert_recipes.errors import JbertError, suggestion
from jbert_recipes.hub import HubId, explain_hub_error, hub_id
from jbert_recipes.storage.cache import cached
from jbert_recipes.storage.disk import link

_NEVER_FETCHED = ["*.py", "dataset_infos.json", ".*", "*.png", "*.jpg", "*.wav", "*.mp3", "*.mp4"]


def hub_dataset(text: str) -> HubId | None:
    """Return `text` as the id of a Hub dataset, or None if it looks like a path.

    A mistyped path of a data file is not looked for on the Hub, which would learn its name.
    """
    return None if may_hold_labels(text) or is_packed(text) else hub_id(text)


def pull_dataset(name: HubId) -> Path:
    """Download the data files of the dataset `name`, and return a folder of them.

    A dataset folder that this package wrote stays as it is. Any other dataset gets a folder with
    its README and a subfolder for each split.
    """
    snapshot = _download(name, ["README.md"])
    header = read_card_header(snapshot)
    splits = _patterns(name, header)
    _download(name, [pattern for patterns in splits.values() for pattern in patterns])
    if "jbert_format" in header:
        return snapshot

    # The snapshot may also hold other configs' files.
    def build(folder: Path) -> None:
        for path in sorted(snapshot.rglob("*")):
            relative = path.relative_to(snapshot).as_posix()
            if relative == "README.md":
                link(path, folder / relative)
            elif path.is_file() and not any(
                fnmatch(relative, pattern) for pattern in _NEVER_FETCHED
            ):
                for split, patterns in splits.items():
                    if any(fnmatch(relative, pattern) for pattern in patterns):
                        link(path, folder / split / relative)

    return cached("hub", (str(snapshot), splits), build, lasting=True)


def _download(name: HubId, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        options: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": _NEVER_FETCHED}
        return Path(
            snapshot_download(name.repo, repo_type="dataset", revision=name.revision, **options)
        )
    except Exception as error:  # the HTTP client's own errors come through as they are
        raise JbertError(
            f"no such file or folder: {name.repo}, and as a Hub dataset, {explain_hub_error(error)}"
        ) from error


def _patterns(name: HubId, header: dict[str, Any]) -> dict[str, list[str]]:
    """Return the chosen config's file patterns by split. With no splits, the key is empty."""
    try:
        configs = {str(config["config_name"]): config for config in header.get("configs") or []}
        defaults = [
            key for key, config in configs.items() if config.get("default") or key == "default"
        ]
        chosen = name.config or next(iter(defaults or (configs if len(configs) == 1 else ())), None)
        if (configs or chosen) and chosen not in configs:
            hint = suggestion(chosen or "", configs) if configs else "it has none"
            raise JbertError(f"name one of {name.repo}'s configs, as {name.repo}:CONFIG: {hint}")
        config = configs[chosen] if chosen else {}
        files = _listed(config.get("data_files") or "*")
        by_split = {item["split"]: item["path"] for item in files if isinstance(item, dict)}
        base = f"{config['data_dir']}/" if config.get("data_dir") else ""
        return {
            split: [base + pattern.replace("**/", "*") for pattern in _listed(patterns)]
            for split, patterns in (by_split or {"": files}).items()
            if not split or split.isidentifier()
        }
    except LookupError, TypeError, AttributeError:
        raise JbertError(f"the `configs` in the README.md of {name.repo} are damaged") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
