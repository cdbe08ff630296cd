"""`jbert classify`."""

from collections.abc import Mapping
from typing import Any

from jbert_recipes.config.finetuning import ClassifyRecipe
from jbert_recipes.corpus.documents import Columns, ReadOptions
from jbert_recipes.finetuning.run import Place, finetune


def classify(
    recipe: Place = "classify",
    *,
    model: Place,
    data: Place,
    out: Place,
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
    """Fine-tune `model` on the labelled `data`, write it to `out`, and return its metrics.

    `recipe` is a bundled name or a YAML file, and `settings` overrides its dotted keys. `seeds` and
    `folds` repeat the training, for steadier scores. A run that has already finished in `out` is
    not repeated.
    """
    chosen = {"epochs": epochs, "seed": seed, "seeds": seeds, "folds": folds}
    options = ReadOptions.of(text_column, label_column, group_column, skip_bad, encoding)
    return finetune(ClassifyRecipe, recipe, settings, chosen, model, data, out, options, workers)
