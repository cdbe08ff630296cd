"""`jbert study`. Like the other commands, it imports its work only when called."""

from pathlib import Path
from typing import Any

from jbert_recipes.commands.arguments import (
    Corpora,
    Count,
    Data,
    Encoding,
    Folder,
    GroupColumn,
    Inputs,
    LabelColumn,
    Recipe,
    Seed,
    Settings,
    Size,
    SkipBad,
    TextColumn,
    Workers,
    chosen_budget,
    chosen_keys,
)
from jbert_recipes.commands.declaring import command


@command
def study(
    recipe: Recipe = "domain",
    *,
    out: Folder,
    corpus: Corpora | None = None,
    data: Data | None = None,
    inputs: Inputs | None = None,
    size: Size | None = None,
    minutes: float | None = None,
    steps: Count | None = None,
    seed: Seed | None = None,
    seeds: Count | None = None,
    settings: Settings | None = None,
    dry_run: bool = False,
    text_column: TextColumn | None = None,
    label_column: LabelColumn | None = None,
    group_column: GroupColumn | None = None,
    encoding: Encoding | None = None,
    skip_bad: SkipBad = False,
    workers: Workers | None = None,
) -> dict[str, Any]:
    """Compare models on your tasks, and report whether they differ.

    Args:
        recipe: domain, jlbert, wikitext-ja-shogi, wikitext-ja-recipe, demo, or a YAML file.
        out: The study folder to write. Work that it already holds is not repeated.
        inputs: The recipe's other inputs, by name.
        size: The models' size: tiny, mini, small or base. By default the recipe's, or mini.
        minutes: Pretrain every arm for this long, whatever the recipe says.
        steps: Pretrain every arm for this many steps, whatever the recipe says.
        seeds: How many seeds fine-tune each arm. By default the recipe's, or 3.
        dry_run: Only make the plan and export the splits.

    Returns:
        The contents of report.json; or after a dry run, the plan and the splits' folders.
    """
    from jbert_recipes.corpus.documents import ReadOptions
    from jbert_recipes.studies.main import run_study

    reading = chosen_keys(
        text_column=text_column,
        group_column=group_column,
        encoding=ReadOptions.of(encoding=encoding).encoding,
        skip_bad=skip_bad or None,
    )
    return run_study(
        recipe,
        out=Path(out),
        inputs=chosen_keys(**{"corpus": corpus, "data": data, **(inputs or {})}),
        overrides={**(settings or {}), **chosen_keys(seed=seed, seeds=seeds)},
        pretraining=reading | chosen_keys(size=size),
        fine_tuning=reading | chosen_keys(label_column=label_column),
        budget=chosen_budget(minutes=minutes, steps=steps),
        dry_run=dry_run,
        workers=workers,
    )
