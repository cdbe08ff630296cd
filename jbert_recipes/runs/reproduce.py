"""Running a finished run's recipe.yaml again, and saying where this run differs from that one."""

import os
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from jbert_recipes.config.base import Reading, Recipe, name_model
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.sources.resolve import Source, find_source, script_source
from jbert_recipes.corpus.sources.scripts import Script, script_paths
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.runs.model_folder import StoredModel


def recorded_sources(keys: Recipe) -> list[Source]:
    """The corpora that a recipe names, if all can be had by anyone."""
    sources = []
    for number, record in enumerate(keys.records, 1):
        script = Script(path) if (path := script_paths().get(record.script or "")) else None
        if record.hub:
            sources.append(find_source(record.hub))
        elif script and (script.kind.SYNTHETIC_ID or script.builder().urls()):
            sources.append(script_source(script, None, may_download=True))
        else:
            which = f"corpus {number}" if keys.records[1:] else "corpus"
            how = f"{record.script}:PATH" if script else "PATH"
            raise JbertError(f"the recipe's {which} is not public; give it with --corpus {how}")
    return sources


def as_repeated(
    keys: Recipe, recipe: str | os.PathLike[str] | None, sources: list[Source], options: ReadOptions
) -> ReadOptions:
    """Take the records of an earlier run out of `keys`. The same corpus gets its options again."""
    recorded, reading, versions = keys.records, keys.reading, [keys.versions]
    keys.reading, keys.versions = Reading(), {}
    if not recorded:
        return options
    if (folder := folder_of(recipe)) and (stored := StoredModel.find(str(folder))):
        versions.append(stored.metrics.get("versions", {}))
    for name, then in dict.fromkeys(pair for own in versions for pair in own.items()):
        try:
            if (now := version(name)) != then:
                say(f"The version of {name} differs from the recorded one: {now}, and was {then}.")
        except PackageNotFoundError, ValueError:  # an analyser's, or Unicode's
            continue
    if [source.sha256 for source in sources] != [record.sha256 for record in recorded]:
        say("The corpus differs from the recorded one, so the result will differ too.")
        return options
    given: dict[str, Any] = {name: value for name, value in options.chosen().items() if value}
    return ReadOptions(**reading.model_dump() | given)


def compare_model(recorded: str | None, model: str | None) -> None:
    if recorded not in (None, "", "required") and model and name_model(model) != recorded:
        say(f"The starting model differs from the recorded one, {recorded[:80]}.")


def folder_of(recipe: str | os.PathLike[str] | None) -> Path | None:
    """The model folder that a recipe lies in, if it does."""
    path = Path(recipe or "")
    return path.parent if path.name == "recipe.yaml" and path.is_file() else None
