"""What each command prints when it ends."""

from pathlib import Path
from typing import Any

from jbert_recipes.cli.audit_report import describe_audit
from jbert_recipes.cli.score_report import describe_evaluation, describe_training


def describe(command: str, result: dict[str, Any], out: str) -> str:
    if command == "demo":
        return "\n".join(
            describe(step, result[name], str(Path(out, name)))
            for step, name in (("pretrain", "pretrained"), ("classify", "classifier"))
        )
    if command == "tokenize":
        return "".join(f"{name}: {count:,}\n" for name, count in result.items()) + f"Dataset: {out}"
    if command == "dataset":
        counts = (f"{name}: {result[name]:,}\n" for name in ("documents", "characters"))
        return "".join(counts) + f"Dataset: {result['folder']}"
    if command == "audit":
        return describe_audit(result)
    if command == "evaluate" and "per_class" in result:
        return "\n".join(describe_evaluation(result))
    if command == "evaluate":
        return "\n".join(
            f"{name:<21}{value:{',' if isinstance(value, int) else '.4f'}}"
            for name, value in result.items()
            if name != "synthetic"
        ) + ("\nThe text is synthetic." if result["synthetic"] else "")

    lines = [f"Held-out scores{' (synthetic text)' if result['synthetic'] else ''}:"]
    if command != "pretrain":
        page = [f"Errors: {Path(out, 'local', 'errors.html')}"] * ("per_class" in result)
        return "\n".join([*lines, *describe_training(result), *page, f"Model: {out}"])
    first, *later = result.get("phases", [{}])
    # Scores at another length are not comparable.
    before = {} if later else first.get("test_at_start", {})
    for name, score in result["test"].items():
        beside = f"  (at the start {before[name]:.4f})" if name in before else ""
        lines.append(f"  {name:<13}{score:.4f}{beside}")
    for number, scores in enumerate(result.get("test_by_corpus", []), 1):
        figures = ", ".join(f"{name} {score:.4f}" for name, score in scores.items())
        lines.append(f"  corpus {number}: {figures}")
    return "\n".join([*lines, f"Model: {out}"])
