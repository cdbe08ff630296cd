"""Publishing with transformers' own methods."""

from pathlib import Path


def card(folder: str) -> None:
    """As `Trainer.create_model_card` writes it, but with nothing of the run filled in."""
    from transformers.modelcard import TrainingSummary

    Path(folder, "README.md").write_text(TrainingSummary("model", "ja").to_model_card(), "utf-8")


def push(folder: str, repo_id: str) -> None:
    """Less than ours: no check for leaks, and none of the outputs."""
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    AutoModelForMaskedLM.from_pretrained(folder).push_to_hub(repo_id, private=True)
    AutoTokenizer.from_pretrained(folder).push_to_hub(repo_id, private=True)
