"""Where earlier releases kept what a model folder now keeps elsewhere. Nothing is rewritten."""

from pathlib import Path

from jbert_recipes.runs.model_folder import CORPUS_NGRAMS, StoredModel


def older_seen_text(model: Path) -> tuple[Path | None, list[Path], bool]:
    """Return the fields of `SeenText` for a `model` of version 0.1, or of another program."""
    copies, sentences = model / "local/training_texts.npy", model / "local/fingerprints.npy"
    last_run = next(filter(Path.is_file, (copies, sentences)), None)
    if files := sorted(model.glob("local/pretraining_text/*")):
        return last_run, files, True
    if last_run != copies:
        return last_run, [], False
    # The first release kept only a hash of each whole document, and the corpus's n-grams. Those
    # include the n-grams of excluded documents, which are the very ones to be looked for.
    stored, ngrams = StoredModel.find(str(model)), model / CORPUS_NGRAMS
    if not (stored and ngrams.is_file()) or stored.metrics["data"].get("excluded"):
        return copies, [copies], False
    return copies, [copies, ngrams], stored.base is None
