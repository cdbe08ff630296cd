"""The licences of the models that a model is made from, as their cards give them."""

import re
from pathlib import Path
from typing import TypedDict

from jbert_recipes.corpus.dataset_folder import read_card_header
from jbert_recipes.hub import hub_id
from jbert_recipes.runs.model_folder import StoredModel
from jbert_recipes.tokens.model_files import model_file

_HUB_LICENCE = re.compile(r"[a-z0-9][a-z0-9.-]*")


class BaseLicence(TypedDict):
    """A base model's licence as its card states it, with a link to the terms if it gives one."""

    model: str | None  # the Hub id; a folder's path is private
    licence: str | None
    link: str | None


def base_licences(models: list[str]) -> list[BaseLicence]:
    """Return the licences of `models`, which are folders or Hub ids.

    For a model that this package made, the licences of the models behind it are included.
    """
    found: list[BaseLicence] = []
    for model in models:
        stated, stored = _stated_licence(model), StoredModel.find(model)
        behind = stored.base_licences if stored else []
        # A folder that this package made adds nothing, unless its owner chose another licence.
        is_inherited = stated["licence"] in (None, inherited_licence(behind))
        if stated["model"] or not stored or not is_inherited:
            found.append(stated)
        found += behind
    return [licence for number, licence in enumerate(found) if licence not in found[:number]]


def inherited_licence(bases: list[BaseLicence]) -> str:
    """Return the `license` for a new card: that of the `bases` if they agree, or else `unknown`."""
    match list({base["licence"] for base in bases}):
        case [str(licence)] if _HUB_LICENCE.fullmatch(licence):
            return licence
        case _:
            return "unknown"


def _stated_licence(model: str) -> BaseLicence:
    card = model_file(model, "README.md")
    header = read_card_header(card.parent) if card else {}
    stated = header.get("license")
    names = [str(name) for name in (stated if isinstance(stated, list) else [stated]) if name]
    licence = ", ".join(name for name in names if name != "unknown") or None
    if licence == "other" and header.get("license_name"):
        licence = f"other: {header['license_name']}"
    link = str(header.get("license_link") or "")
    hub = None if Path(model).is_dir() else hub_id(model)
    return {
        "model": hub.repo if hub else None,
        "licence": licence,
        "link": link if link.startswith("https://") else None,
    }
