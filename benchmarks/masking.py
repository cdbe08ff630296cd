"""Mask Stockmark's test sentences at several recalls, and write the table of docs/masking.md.

MODEL is a folder that `jbert ner` has fine-tuned on Stockmark, with the default splits.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import jbert_recipes
from benchmarks.stockmark import stockmark, stockmark_splits
from benchmarks.tables import write_table
from benchmarks.timing import CHECKOUT
from jbert_recipes.inference.masking import MaskingPredictor
from jbert_recipes.inference.patterns import Patterns
from jbert_recipes.inference.recall import choose_threshold, count_hidden, hidden_scores
from jbert_recipes.inference.validation import curve_of

RECALLS = (None, 0.98, 0.99)


def main() -> None:
    """Set each recall on validation, as `jbert predict` does, and score it on the test split."""
    parser = argparse.ArgumentParser("python -m benchmarks.masking", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs/masking.md")
    options = parser.parse_args()
    predictor, test = jbert_recipes.load(options.model), stockmark_splits(options.data)["test"]
    curve, rows = curve_of(predictor, stockmark(options.data)), []
    for recall in RECALLS:
        threshold = choose_threshold(curve, recall) if recall else None
        [promised] = [point for point in curve["points"] if point["threshold"] == threshold]
        find = MaskingPredictor(predictor, Patterns(), threshold, replaces=False)
        results = find([row["text"] for row in test])
        spans = [result["entities"] for result in results]
        counts: Any = np.sum(list(map(count_hidden, test, spans, strict=True)), 0)
        scores = hidden_scores(counts)
        rows.append(
            {
                "`--recall`": str(recall or "Not given"),
                "Recall on validation": f"{promised['recall']:.3f}",
                "Test entities wholly hidden": (
                    f"{scores['recall']:.3f} ({counts[0]:,} of {counts[1]:,})"
                ),
                "Precision": f"{scores['precision']:.3f}",
                "Other text hidden": f"{scores['other_text']:.1%}",
            }
        )
    write_table(options.page, "masking", rows)


if __name__ == "__main__":
    main()
