"""`jbert classify`."""

from typing import Any

from jbert_recipes.commands.arguments import (
    Callbacks,
    Data,
    Encoding,
    Epochs,
    Folds,
    GroupColumn,
    LabelColumns,
    Model,
    ModelOut,
    Recipe,
    Seed,
    Seeds,
    Settings,
    SkipBad,
    TextColumns,
    Workers,
    chosen_keys,
)
from jbert_recipes.commands.declaring import command


@command
def classify(
    recipe: Recipe = "classify",
    *,
    model: Model,
    data: Data,
    out: ModelOut,
    epochs: Epochs | None = None,
    seed: Seed | None = None,
    seeds: Seeds | None = None,
    folds: Folds | None = None,
    settings: Settings | None = None,
    callbacks: Callbacks = (),
    text_column: TextColumns | None = None,
    label_column: LabelColumns | None = None,
    group_column: GroupColumn | None = None,
    encoding: Encoding | None = None,
    skip_bad: SkipBad = False,
    workers: Workers | None = None,
) -> dict[str, Any]:
    """Fine-tune and score a document classifier.

    The data shows whether a document has one class or several labels, and whether it is a pair.

    Args:
        recipe: classify, livedoor-paper, or a YAML file.

    Returns:
        The contents of the model folder's metrics.json.
    """
    from jbert_recipes.corpus.documents import ReadOptions
    from jbert_recipes.finetuning.run import finetune

    chosen = chosen_keys(epochs=epochs, seed=seed, seeds=seeds, folds=folds)
    options = ReadOptions.of(text_column, label_column, group_column, skip_bad, encoding)
    return finetune(
        "classify",
        recipe,
        overrides={**(settings or {}), **chosen},
        model=model,
        data=data,
        out=out,
        options=options,
        workers=workers,
        callbacks=callbacks,
    )
