"""Writing a model folder, for every training command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from jbert_recipes.corpus.sources import Source
from jbert_recipes.errors import JbertError, first_line
from jbert_recipes.tokens.vocabulary import Vocabulary
from jbert_recipes.training.recipes import Recipe
from jbert_recipes.training.run_folder import write_json

TRAINING_TEXTS = "local/training_texts.npy"  # a pretrained model's, hashed
FINGERPRINTS = "local/fingerprints.npy"  # of a fine-tuned model's


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its loading reports and bars would bury ours; what matters in them is checked in code."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def write_model_folder(
    folder: Path,
    stock: Any,
    vocabulary: Vocabulary,
    max_length: int | None,
    recipe: Recipe,
    sources: list[Source],
    metrics: dict[str, Any],
    splits: dict[str, Any],
) -> None:
    """Write all that a model folder holds, and complete `metrics` with the facts of the run."""
    from jbert_recipes.publishing.cards import library_versions, write_card
    from jbert_recipes.training.stock import as_host

    synthetic = any(source.is_synthetic for source in sources)
    metrics.update(synthetic=synthetic, versions=library_versions(vocabulary.handling))
    try:
        stock.save_pretrained(folder)
    except SafetensorError as error:
        raise JbertError(f"cannot write the weights to {folder}: {first_line(error)}") from error
    vocabulary.save(folder, as_host(stock, max_length))
    (folder / "recipe.yaml").write_text(recipe.to_yaml(), "utf-8")
    write_json(folder / "metrics.json", metrics)
    write_card(folder, recipe, metrics, [source.about for source in sources], vocabulary.handling)
    write_json(folder / "local" / "splits.json", splits)
