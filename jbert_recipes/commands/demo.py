"""`jbert demo`."""

import os
from pathlib import Path
from typing import Any

from jbert_recipes.commands.classify import classify
from jbert_recipes.commands.pretrain import pretrain
from jbert_recipes.progress import say


def demo(out: str | os.PathLike[str] = "runs/demo") -> dict[str, Any]:
    """Pretrain on the synthetic sample, fine-tune the result, and return both runs' metrics."""
    pretrained, classifier = Path(out, "pretrained"), Path(out, "classifier")
    say("The demo's text is synthetic, so its scores say nothing about real text.")
    return {
        "pretrained": pretrain("demo", corpus="sample:", out=pretrained),
        "classifier": classify(model=pretrained, data="sample:", out=classifier, epochs=2),
    }
