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
from jbert_recipes.progress import warn
from jbert_recipes.runs.model_folder import StoredModel
from jbert_recipes.tokens.personal import is_long_number, may_identify

MAY_HOLD_NAMES = "vocabulary_may_hold_names"  # a key of metrics.json
_WHOLE_VOCABULARY = "vocabulary"  # for --allow
_SHOWN, _SHOWN_IN_A_MESSAGE = 20, 5


def learnt_tokens(tokenizer: Any, first_id: int) -> list[str]:
    """Return the tokens of `tokenizer` from `first_id` on, as text, from common to rare.

    Single characters and special tokens are left out.
    """
    numbers = sorted(set(range(first_id, len(tokenizer))) - set(tokenizer.all_special_ids))
    pieces = tokenizer.convert_ids_to_tokens(numbers)
    texts = (tokenizer.convert_tokens_to_string([piece]).strip() for piece in pieces)
    return list(dict.fromkeys(e for text in texts if len(e := text.removeprefix("##")) > 1))


def tokens_to_review(tokens: list[str]) -> dict[str, list[str]]:
    """Return the longest and the rarest of `tokens`, which is where a name would show."""
    return {"longest": heapq.nlargest(_SHOWN, tokens, len), "rarest": tokens[::-1][:_SHOWN]}


def check_tokens(tokens: list[str], folder: Path, public: bool, allowed: Sequence[str]) -> None:
    """Refuse long numbers, and for a public push, a vocabulary that may hold one person's name.

    Args:
        tokens: The result of `learnt_tokens`.
        folder: The model folder.
        public: Whether the push is public. For a private one, names only bring a warning.
        allowed: Text that the user lets leave. `vocabulary` stands for all tokens.
    """
    if _WHOLE_VOCABULARY in allowed:
        return
    tokens = [token for token in tokens if not any(token in text for text in allowed)]
    remedy = f"pretrain again, or if they may leave, give --allow {_WHOLE_VOCABULARY}"
    # A round amount, such as 100000, identifies nobody.
    if numbers := [token for token in tokens if is_long_number(token.rstrip("0０"))]:
        raise JbertError(f"the vocabulary holds long numbers ({_examples(numbers)}); {remedy}")
    if may_hold_names(str(folder)) and (names := list(compress(tokens, may_identify(tokens)))):
        problem = (
            "the vocabulary was learnt without protection for names (by an earlier release, or "
            f"with min_groups=1), and holds words that may be names ({_examples(names)})"
        )
        if public:
            raise JbertError(f"{problem}; {remedy}")
        warn(f"Keep this model private: {problem}.")


def may_hold_names(model: str) -> bool:
    """Return whether the vocabulary of `model` was learnt without protection for names."""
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
    """Return whether document `ids` share folders or parts of names, as people's files would."""
    return bool(possible_people(pa.table({"id": ids})))


def _examples(tokens: list[str]) -> str:
    longest = heapq.nlargest(_SHOWN_IN_A_MESSAGE, tokens, len)
    return f"{len(tokens):,}, such as {' '.join(longest)}"
