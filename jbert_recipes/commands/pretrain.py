"""`jbert pretrain`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from jbert_recipes.config.loading import without_none
from jbert_recipes.corpus.documents import Columns, ReadOptions
from jbert_recipes.pretraining.run import pretrain_model

Place = str | os.PathLike[str]


def pretrain(
    recipe: Place | None = None,
    *,
    corpus: Place | Sequence[Place] = (),
    out: Place,
    init: Place | None = None,
    vocab: Place | None = None,
    exclude: Place | Sequence[Place] = (),
    size: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    callbacks: Sequence[Any] = (),
    text_column: Columns = None,
    group_column: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Pretrain on one corpus or several, write the model folder to `out`, and return its metrics.

    `recipe` is a bundled name or a YAML file, and `settings` overrides its dotted keys. `init` is
    a masked LM to start from. `vocab` is a model whose tokenizer to use, instead of learning one or
    keeping that of `init`. Documents that overlap the labelled sets `exclude` are left out.

    Give at most one of `minutes`, `steps` and `epochs`. A run that was
    stopped in `out` is resumed, and one that has finished there is not repeated. A finished
    run's recipe.yaml needs no `corpus` if that is public.
    """
    chosen = {"init": None if init is None else os.fspath(init), "size": size, "seed": seed}
    return pretrain_model(
        recipe,
        overrides={**(settings or {}), **without_none(chosen)},
        budget=without_none({"minutes": minutes, "steps": steps, "epochs": epochs}),
        corpora=_several(corpus),
        exclude=_several(exclude),
        out=out,
        vocab=vocab,
        options=ReadOptions.of(text_column, None, group_column, skip_bad, encoding),
        workers=workers,
        callbacks=callbacks,
    )


def _several(places: Place | Sequence[Place]) -> list[Place]:
    return [places] if isinstance(places, str | os.PathLike) else list(places)
