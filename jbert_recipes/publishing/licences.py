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
    model: str | None  # the Hub id; a folder's path is private
    licence: str | None
    link: str | None


def base_licences(models: list[str]) -> list[BaseLicence]:
    """The licences of these folders or Hub ids, and of the models behind any that we made."""
    found: list[BaseLicence] = []
    for model in models:
        stated, stored = _stated_licence(model), StoredModel.find(model)
        behind = stored.base_licences if stored else []
        # A folder of ours adds nothing, unless its owner gave it a licence of its own.
        is_inherited = stated["licence"] in (None, inherited_licence(behind))
        if stated["model"] or not stored or not is_inherited:
            found.append(stated)
        found += behind
    return [each for number, each in enumerate(found) if each not in found[:number]]


def inherited_licence(bases: list[BaseLicence]) -> str:
    """The `license` that a new card starts with: its base models', if they all have the same."""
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
