"""A copy of the fine-tuned model on disk, in case scoring it or writing its folder fails."""

from pathlib import Path
from types import TracebackType
from typing import Any, Self

from jbert_recipes.config.finetuning import FineTuningRecipe
from jbert_recipes.errors import JbertError
from jbert_recipes.modeling.loading import first_not_finite, limits_of
from jbert_recipes.modeling.pruned_embeddings import PrunedEmbeddings
from jbert_recipes.progress import is_first_process, say
from jbert_recipes.runs.checkpoints import Checkpoints
from jbert_recipes.tokens.vocabulary import Vocabulary


class Backup:
    """Keeps the best model so far as a checkpoint. If its `with` block fails, it says where."""

    def __init__(
        self, checkpoints: Checkpoints, vocabulary: Vocabulary, recipe: FineTuningRecipe
    ) -> None:
        self._checkpoints, self._vocabulary, self._recipe = checkpoints, vocabulary, recipe
        self._score: tuple[float, ...] = ()
        self._best: Path | None = None
        self._unscored: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        for name, path in (("best", self._best), ("latest", self._unscored)):
            if error and path:
                say(f"The {name} fine-tuned model is safe in {path}; `jbert predict` loads it.")

    def offer(self, model: Any, score: tuple[float, ...], step: int) -> None:
        """Save the transformers model if its validation `score` is the highest so far."""
        if score > self._score and (saved := self._save(model, step, keep=1)):
            self._best, self._score = saved, score

    def add_unscored(self, model: Any, step: int) -> None:
        """Save a model whose validation has failed, beside the best one."""
        if not first_not_finite(model):
            self._unscored = self._save(model, step, keep=None)

    def _save(self, model: Any, step: int, keep: int | None) -> Path | None:
        if not is_first_process():
            return None
        try:
            return self._checkpoints.save(step, lambda folder: self._write(folder, model), keep)
        except JbertError as error:  # there may still be room for the model folder
            say(f"Going on without a backup: {error}")
            return None

    def _write(self, folder: Path, model: Any) -> None:
        embeddings = model.get_input_embeddings()
        if isinstance(embeddings, PrunedEmbeddings):
            embeddings.put_back(model)
        try:
            model.save_pretrained(folder)
        finally:
            model.set_input_embeddings(embeddings)
        self._vocabulary.save(folder, limits_of(model, self._recipe.length))
        (folder / "recipe.yaml").write_text(self._recipe.to_yaml(), "utf-8")
