"""What each command prints when it ends."""

from pathlib import Path
from typing import Any


def describe(command: str, result: dict[str, Any], out: str) -> str:
    if command == "demo":
        return "\n".join(
            describe(step, result[name], str(Path(out, name)))
            for step, name in (("pretrain", "pretrained"), ("classify", "classifier"))
        )
    if command == "tokenize":
        return "".join(f"{name}: {count:,}\n" for name, count in result.items()) + f"Dataset: {out}"

    lines = [f"Held-out scores{' (synthetic text)' if result['synthetic'] else ''}:"]
    baseline = result.get("baseline", {}).get("test", {})
    for name, score in result["test"].items():
        beside = f"  (TF-IDF baseline {baseline[name]:.4f})" if name in baseline else ""
        lines.append(f"  {name:<13}{score:.4f}{beside}")
    if truncated := result["data"].get("truncated"):
        lines.append(f"Only the start of {truncated:,} long documents was read.")
    return "\n".join([*lines, f"Model: {out}"])
