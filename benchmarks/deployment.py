"""Measure exported models on one core, and write the tables of docs/deployment.md.

MODEL is a BERT that `jbert ner` has fine-tuned on Stockmark. The peer CTranslate2 is no dependency
of the project, so `pip install ctranslate2` first.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import batched
from pathlib import Path
from statistics import median
from typing import Any

from transformers import BertForPreTraining

import jbert_recipes
from benchmarks.inputs import Bench
from benchmarks.stock.engines import SortedBatches, ctranslate2, onnx_runtime
from benchmarks.stockmark import stockmark_splits
from benchmarks.tables import Row, figure, markdown, write_table
from benchmarks.timing import CHECKOUT
from jbert_recipes.inference.predictor import Predictor
from jbert_recipes.pretraining.init.from_scratch import bert_config
from jbert_recipes.tasks.scores import SpanScores
from jbert_recipes.text.handling import Handling
from jbert_recipes.tokens.loading import load_vocabulary

_PEERS = {"ONNX Runtime, int8": onnx_runtime, "CTranslate2, int8": ctranslate2}
_SENTENCES_IN_A_CALL, _REQUESTS, _LONG_DOCUMENTS, _LONG = 200, 40, 3, range(4000, 5000)
_SCALE = (10_000, 100_000)
# A child's peak memory starts at its parent's, so a small process starts the one that is measured.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


class Deployment(Bench):
    """What takes long to make is kept in the folder `--work`."""

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := Path(self.options.work).absolute() / name).exists():
            make(path)
        return path

    @cached_property
    def tiny(self) -> Path:
        def make(out: Path) -> None:
            data, tuned = self.jsonl(self.entities[:1500]), self.fresh()
            base = self.with_handling(Handling())
            config = bert_config("tiny", load_vocabulary(str(base)).special)
            BertForPreTraining(config).save_pretrained(base)
            jbert_recipes.ner(model=base, data=data, out=tuned, epochs=2)
            jbert_recipes.export(tuned, out=out)

        return self.made("tiny", make)

    @cached_property
    def light(self) -> Path:
        """The `bin` folder of a new environment, made as docs/install.md says."""
        subprocess.run([sys.executable, "-m", "venv", folder := self.fresh()], check=True)
        for words in (["-c", "constraints.txt", "--group", "light"], ["--no-deps", "."]):
            command: Any = [
                folder / "bin/pip",
                "install",
                "-q",
                "--disable-pip-version-check",
                *words,
            ]
            subprocess.run(command, cwd=CHECKOUT, env=_ISOLATED, check=True)
        return folder / "bin"

    def predict(self, *words: Any) -> tuple[float, float]:
        """Run the light install's `jbert predict`, and return its CPU seconds and peak bytes."""
        command: Any = [self.light / "python", "-c", _MEASURE, self.light / "jbert", "predict"]
        seconds, peak = subprocess.check_output(
            [*command, self.tiny, *words], env=_ISOLATED
        ).split()
        return float(seconds), float(peak)


_ISOLATED = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def engines(bench: Deployment) -> Iterator[Row]:
    """The engines take turns at each piece of work, so that a change in the machine hits all."""
    model, test = bench.options.model, stockmark_splits(bench.options.data)["test"]
    exported = bench.made("int8", lambda out: jbert_recipes.export(model, out=out))
    ours = jbert_recipes.load(exported)
    predictors = {f"The model folder, torch in {bench.precision}": jbert_recipes.load(model)}
    for name, peer in _PEERS.items():
        batches = SortedBatches(peer(model, exported.parent), ours.task.special)
        predictors[name] = Predictor(ours.task, ours.vocabulary, batches)
    predictors["`jbert export`"] = ours

    texts = [row["text"] for row in test]
    articles = [text for text in bench.kyoto if len(text) in _LONG][:_LONG_DOCUMENTS]
    _take_turns(predictors, [texts[:8]])
    bulk, answers = _take_turns(predictors, batched(texts, _SENTENCES_IN_A_CALL, strict=False))
    long, _ = _take_turns(predictors, batched(articles, 1, strict=True))
    single, _ = _take_turns(predictors, batched(texts[:_REQUESTS], 1, strict=True))
    for name in predictors:
        row = {"": name, "F1": f"{SpanScores.of(test, answers[name]).overall()['f1']:.4f}"}
        for title, seconds, value in (
            ("Sentences a second", bulk, len(texts) / bulk[name]),
            ("Long documents, characters a second", long, sum(map(len, articles)) / long[name]),
            ("One request, ms", single, 1000 * single[name] / _REQUESTS),
        ):
            ratio = min(seconds[peer] for peer in _PEERS) / seconds[name]
            row[title] = f"{figure(value)} ({ratio:.2f}x)"
        yield row


def _take_turns(
    predictors: dict[str, Predictor], calls: Any
) -> tuple[dict[str, float], dict[str, list[Any]]]:
    """Return each predictor's CPU seconds for all `calls`, and its answers."""
    seconds, answers = dict.fromkeys(predictors, 0.0), {name: list[Any]() for name in predictors}
    for texts in calls:
        for name, predictor in predictors.items():
            start = time.process_time()
            answers[name] += predictor(list(texts))
            seconds[name] += time.process_time() - start
    return seconds, answers


def light(bench: Deployment) -> Iterator[Row]:
    blocks = subprocess.check_output(["du", "-sk", bench.light.parent]).split()[0]
    runs = [bench.predict("--text", "山田さんは東京で働いています。") for _ in range(5)]
    seconds, peak = map(median, zip(*runs, strict=True))
    row = {"On disk": f"{int(blocks) * 1024 / 1e6:.0f} MB", "First answer": f"{seconds:.2f} s"}
    yield row | {"Memory": f"{peak / 1e6:.0f} MB"}


def scale(bench: Deployment) -> Iterator[Row]:
    for count in _SCALE:
        seconds, peak = bench.predict(bench.sentences(count), "--out", bench.fresh() / "a.jsonl")
        yield {
            "Sentences": f"{count:,}",
            "Time": f"{seconds:.1f} s",
            "Memory": f"{peak / 1e6:.0f} MB",
        }


def main() -> None:
    parts = {part.__name__: part for part in (engines, light, scale)}
    parser = argparse.ArgumentParser("python -m benchmarks.deployment", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--work", type=Path, help="keeps the exports and the peers' conversions")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs/deployment.md")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or scratch
        bench = Deployment(options.data, Path(scratch), options)
        for name in options.only:
            print(markdown(rows := list(parts[name](bench))), flush=True)
            write_table(options.page, name, rows)


if __name__ == "__main__":
    main()
