"""`jbert ner`."""

from collections.abc import Mapping, Sequence
from typing import Any

from jbert_recipes.config.finetuning import NerRecipe
from jbert_recipes.corpus.documents import Columns, Offsets, ReadOptions
from jbert_recipes.finetuning.run import Place, finetune


def ner(
    recipe: Place = "ner",
    *,
    model: Place,
    data: Place,
    out: Place,
    attributes: Sequence[str] | None = None,
    offsets: Offsets | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    folds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    text_column: Columns = None,
    label_column: Columns = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Fine-tune `model` to find the entities of `data`, write it to `out`, and return its metrics.

    `attributes` are those of XML or brat entities that join the label, such as a negation.
    `offsets` says how spans that quote no text are counted. The rest is as for `classify`.
    """
    chosen: dict[str, Any] = {"attributes": attributes, "offsets": offsets, "epochs": epochs}
    chosen |= {"seed": seed, "seeds": seeds, "folds": folds}
    options = ReadOptions.of(text_column, label_column, group_column, skip_bad, encoding)
    return finetune(NerRecipe, recipe, settings, chosen, model, data, out, options, workers)
