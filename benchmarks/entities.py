"""NER beside the stock route, as whole commands. docs/performance.md defines each figure.

    python benchmarks/entities.py DATA --model MODEL [--train 800] [--epochs 1] [--predict 2000]

DATA is labelled sentences. Run it on an otherwise idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import stock_ner

from jbert_recipes import evaluate
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.given import given_documents
from jbert_recipes.training.hardware import start_hardware
from jbert_recipes.training.recipes import Recipe

_JBERT = ("-m", "jbert_recipes")


def timed(*arguments: Any, out: Path | None = None) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    if out:
        out.write_bytes(done.stdout)
    return round(time.perf_counter() - start, 1)


def write(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def measure(options: argparse.Namespace, scratch: Path) -> None:
    hardware = start_hardware(recipe := Recipe())
    bf16, held = recipe.precision == "bf16", options.train // 8
    print(json.dumps(hardware.describe() | {"precision": recipe.precision}))
    documents = given_documents(options.data, ReadOptions(spans="required"))
    rows = [{"text": own.text, "entities": own.entities} for own in documents]
    splits = ["train"] * options.train + ["validation"] * held + ["test"] * held
    data = write(
        scratch / "data.jsonl", [a | {"split": b} for a, b in zip(rows, splits, strict=False)]
    )
    unseen = write(scratch / "unseen.jsonl", rows[len(splits) :][: options.predict])

    ours, theirs, epochs, rate = scratch / "ours", scratch / "theirs", options.epochs, options.rate
    arguments = ("--model", options.model, "--data", data, "--out", ours, "--epochs", epochs)
    like_stock = ("--set", f"learning_rates={rate}", "--set", "attention_dropout=0.1")
    seconds = timed(*_JBERT, "ner", *arguments, *like_stock, "--set", "optimizer=adamw")
    stock = timed(stock_ner.__file__, "finetune", data, options.model, theirs, epochs, rate, bf16)
    figures = {"seconds": seconds, "stock_seconds": stock, "ratio": stock / seconds}
    figures |= {"f1": evaluate(ours, unseen)["f1"], "stock_f1": evaluate(theirs, unseen)["f1"]}
    print(json.dumps({"fine-tuning": figures}), flush=True)

    found = scratch / "found.jsonl"
    seconds = timed(*_JBERT, "predict", ours, unseen, out=found)
    figures = {"seconds": seconds, "f1": evaluate(found, unseen)["f1"]}
    for batch in options.batches:
        stock = timed(stock_ner.__file__, "predict", unseen, ours, batch, bf16, out=found)
        figures |= {f"stock_seconds_{batch}": stock, f"ratio_{batch}": stock / seconds}
    print(json.dumps({"prediction": figures | {"stock_f1": evaluate(found, unseen)["f1"]}}))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("--model", required=True, help="an encoder whose tokenizer gives offsets")
    parser.add_argument("--train", type=int, default=800, help="sentences to train on")
    parser.add_argument("--predict", type=int, default=2000, help="other sentences to predict")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--rate", type=float, default=1e-4)
    parser.add_argument("--batches", type=int, nargs="+", default=[8, 32], help="for `pipeline`")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
