"""Checking a learnt vocabulary for names and numbers before it leaves the machine."""

import heapq
import json
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa

from jbert_recipes.config.pretraining import PretrainRecipe
from jbert_recipes.corpus.people import possible_people
from jbert_recipes.errors import JbertError
from jbert_recipes.progress import say
from jbert_recipes.runs.model_folder import StoredModel
from jbert_recipes.tokens.personal import is_long_number, may_identify

MAY_HOLD_NAMES = "vocabulary_may_hold_names"  # a key of metrics.json
_WHOLE_VOCABULARY = "vocabulary"  # for --allow
_SHOWN, _SHOWN_IN_A_MESSAGE = 20, 5


def learnt_tokens(tokenizer: Any, first: int) -> list[str]:
    """The entries of several characters from id `first` on, as text, from common to rare."""
    numbers = sorted(set(range(first, len(tokenizer))) - set(tokenizer.all_special_ids))
    pieces = tokenizer.convert_ids_to_tokens(numbers)
    texts = (tokenizer.convert_tokens_to_string([piece]).strip() for piece in pieces)
    return list(dict.fromkeys(e for text in texts if len(e := text.removeprefix("##")) > 1))


def tokens_to_review(entries: list[str]) -> dict[str, list[str]]:
    """The longest and the rarest entries, which is where a name would show."""
    return {"longest": heapq.nlargest(_SHOWN, entries, len), "rarest": entries[::-1][:_SHOWN]}


def check_tokens(entries: list[str], folder: Path, public: bool, allowed: Sequence[str]) -> None:
    """Refuse long numbers, and for a public push, a vocabulary that may hold one person's name."""
    if _WHOLE_VOCABULARY in allowed:
        return
    entries = [entry for entry in entries if not any(entry in text for text in allowed)]
    remedy = f"pretrain again, or if they may leave, give --allow {_WHOLE_VOCABULARY}"
    # A round amount, such as 100000, identifies nobody.
    if numbers := [entry for entry in entries if is_long_number(entry.rstrip("0０"))]:
        raise JbertError(f"the vocabulary holds long numbers ({_examples(numbers)}); {remedy}")
    if may_hold_names(str(folder)) and (names := list(compress(entries, may_identify(entries)))):
        problem = (
            "the vocabulary was learnt without protection for names (by an earlier release, or "
            f"with min_groups=1), and holds words that may be names ({_examples(names)})"
        )
        if public:
            raise JbertError(f"{problem}; {remedy}")
        say(f"Keep this model private: {problem}.")


def may_hold_names(model: str) -> bool:
    """Whether the model's vocabulary was learnt in a way that lets one person's name in."""
    if (stored := StoredModel.find(model)) is None:
        return False
    if MAY_HOLD_NAMES in stored.metrics:
        return bool(stored.metrics[MAY_HOLD_NAMES])
    path = Path(model, "local/splits.json")
    if not isinstance(stored.recipe, PretrainRecipe) or stored.first_learnt_id is None:
        return False
    if stored.recipe.vocabulary.min_groups == 1:
        return True
    return path.is_file() and may_be_filed_by_person(json.loads(path.read_bytes())["train"])


def may_be_filed_by_person(ids: list[str]) -> bool:
    """Whether these documents' ids share folders or parts of names, as people's files would."""
    return bool(possible_people(pa.table({"id": ids})))


def _examples(entries: list[str]) -> str:
    longest = heapq.nlargest(_SHOWN_IN_A_MESSAGE, entries, len)
    return f"{len(entries):,}, such as {' '.join(longest)}"
