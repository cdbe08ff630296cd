"""Ours beside the stock route, in one run. docs/performance.md defines each figure.

    python benchmarks/run.py CORPUS --vocab MODEL [--script judgments] [--only tokenize step loss]

CORPUS is a folder or tar archive of UTF-8 .txt files. Run it on an otherwise idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import reference
import stock
from joblib import cpu_count

from jbert_recipes.pretraining.recipe import SIZES, PretrainRecipe
from jbert_recipes.training.hardware import start_hardware

# BERT-mini at 1e-3 on the Supreme Court judgments, with Tohoku v3's vocabulary.
JUDGMENTS_LOSS = 2.327
_MOST_SECONDS_OUTSIDE_TRAINING = 150
_JBERT = ("-m", "jbert_recipes")


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.hardware = start_hardware(recipe := PretrainRecipe())
        self.precision = recipe.precision

    def command(self, *arguments: Any, cache: Path | None = None) -> tuple[float, str]:
        """The seconds that a whole Python command takes, on a cold cache, and its output."""
        home = str(cache or self.fresh())
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"HF_HOME": home},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return time.perf_counter() - start, done.stdout

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def named(self, corpus: Path) -> str:
        return f"{self.options.script}:{corpus}" if self.options.script else str(corpus)

    @cached_property
    def reference(self) -> reference.Reference:
        return reference.prepare(self.options.corpus, self.options.vocab)

    @cached_property
    def stock_rate(self) -> float:
        size = "{}x{}".format(*SIZES["mini"])
        arguments = (
            self.reference.train_rows,
            self.options.vocab,
            size,
            12,
            self.precision == "bf16",
        )
        return float(self.command(stock.__file__, "step_rate", *arguments)[1].splitlines()[-1])

    def pretrain(self, *arguments: Any) -> tuple[Path, dict[str, Any], float]:
        out = self.fresh()
        corpus = ("--corpus", self.named(self.reference.corpus), "--vocab", self.options.vocab)
        seconds, _ = self.command(
            *_JBERT, "pretrain", *arguments, *corpus, "--size", "mini", "--out", out
        )
        return out, json.loads((out / "metrics.json").read_text("utf-8"))["training"], seconds

    def tokenize(self) -> dict[str, Any]:
        corpus, vocab, workers = self.options.corpus, self.options.vocab, cpu_count()
        theirs, _ = self.command(stock.__file__, "tokenize", corpus, vocab, self.fresh(), workers)
        ours = (*_JBERT, "tokenize", self.named(corpus), "--model", vocab, "--out")
        cold, _ = self.command(*ours, self.fresh(), cache=(cache := self.fresh()))
        again, _ = self.command(*ours, self.fresh(), cache=cache)
        return {
            "stock_seconds": theirs,
            "seconds": cold,
            "second_run": again,
            "ratio": theirs / cold,
        }

    def step(self) -> dict[str, Any]:
        """Like for like: AdamW, dropout, 15% masking and batches of 32; padding is not counted."""
        phases = f"phases=[{{length: {stock.LENGTH}, share: 1, batch_size: {stock.BATCH}}}]"
        _, training, _ = self.pretrain("plain", "--steps", 80, "--set", phases)
        rate = training["tokens"] / training["seconds"]
        return {
            "stock_tokens_a_second": self.stock_rate,
            "tokens_a_second": rate,
            "ratio": rate / self.stock_rate,
        }

    def loss(self) -> dict[str, Any]:
        """The shortest of the budgets whose model reaches the reference loss."""
        options = self.options
        retrained = {
            rate: reference.retrain(self.reference, rate, self.fresh()) for rate in options.retrain
        }
        target = min(retrained.values(), default=options.target)
        stock_seconds = reference.TOKENS / self.stock_rate
        result = {"target": target, "retrained": retrained, "stock_seconds": stock_seconds}
        tries = result["tries"] = []
        for minutes in sorted(options.minutes):
            out, training, seconds = self.pretrain("--minutes", minutes)
            loss = reference.held_out_loss(out, self.reference)
            outside = seconds - training["seconds"]
            tries.append(
                {
                    "minutes": minutes,
                    "loss": loss,
                    "trained": training["seconds"],
                    "outside": outside,
                }
            )
            print(tries[-1], file=sys.stderr)
            if loss <= target and outside <= _MOST_SECONDS_OUTSIDE_TRAINING:
                return result | {"ratio": stock_seconds / max(60 * minutes, training["seconds"])}
        return result | {"ratio": None}


def main() -> None:
    parts = ["tokenize", "step", "loss"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--vocab", required=True, help="a model folder with a tokenizer")
    parser.add_argument(
        "--script", help="the dataset script that our commands read the corpus with"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--minutes", nargs="+", type=float, default=[0.75, 1, 1.25, 1.5, 2, 3, 4, 6, 8, 12]
    )
    parser.add_argument(
        "--target", type=float, default=JUDGMENTS_LOSS, help="a known reference loss"
    )
    parser.add_argument(
        "--retrain",
        nargs="+",
        type=float,
        default=[],
        metavar="RATE",
        help="retrain the reference at these rates and aim for the best; other corpora need this",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        print(json.dumps(benchmark.hardware.describe() | {"precision": benchmark.precision}))
        for part in options.only:
            print(json.dumps({part: getattr(benchmark, part)()}), flush=True)


if __name__ == "__main__":
    main()
