"""The arguments for masking, which `predict` and `load` share."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from jbert_recipes.commands.declaring import Argument
from jbert_recipes.inputs import CorpusInput

type _Pattern = str | re.Pattern[str]
type _Source = str | os.PathLike[str] | Mapping[str, _Pattern | Iterable[_Pattern]]

type Mask = Annotated[
    bool,
    Argument(
        None,
        "Replace each entity, telephone number, postcode and e-mail address with its class, "
        "wherever its document has it.",
        bool,
    ),
]
type Patterns = Annotated[
    _Source | Sequence[_Source],
    Argument(
        "FILE",
        "More to hide: a .txt file with a word or a /regular expression/ on each line, whose name "
        "is their class, or a table with the columns text and label. In Python, also a dict from "
        "classes to lists of those.",
        list[str],
    ),
]
type Recall = Annotated[
    float,
    Argument(
        "R",
        "Hide doubtful text too, until this fraction of the validation entities is hidden, such as "
        "0.98. Without --mask, what would be hidden is given as entities.",
        float,
    ),
]
type Validation = Annotated[
    CorpusInput,
    Argument(
        "DATA", "Labelled data on which to set --recall, in place of the model's saved curve."
    ),
]
