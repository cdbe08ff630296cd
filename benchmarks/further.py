"""Further pretraining with and without vocabulary transfer, at equal time.

    python benchmarks/further.py CORPUS --init MODEL --general CORPUS [--minutes 10]

Every 20th document of CORPUS is held out from all runs, and scored with `jbert evaluate`. So is
the general text, to see what the model forgets. Run it on an otherwise idle machine.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import jbert_recipes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--init", required=True)
    parser.add_argument("--general", required=True)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--tokens", type=int, default=80_000, help="to score, of each text")
    parser.add_argument("--transfer", nargs="+", default=["none", "extend", "replace"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        train, test = Path(scratch, "train.jsonl"), Path(scratch, "test.jsonl")
        with train.open("w", encoding="utf-8") as kept, test.open("w", encoding="utf-8") as held:
            for number, text in enumerate(jbert_recipes.load_corpus(options.corpus)["text"]):
                print(json.dumps({"text": text}), file=kept if number % 20 else held)

        def report(name: str, model: Any, **facts: Any) -> None:
            for text, corpus in (("domain", test), ("general", options.general)):
                facts[text] = jbert_recipes.evaluate(model, corpus, tokens=options.tokens)
            print(json.dumps({"model": name, **facts}), flush=True)

        report("start", options.init)
        for transfer in options.transfer:
            metrics = jbert_recipes.pretrain(
                init=options.init,
                corpus=train,
                out=(out := Path(scratch, transfer)),
                minutes=options.minutes,
                settings={"vocabulary.transfer": transfer, "test_tokens": 10_000},
            )
            report(transfer, out, vocabulary=metrics["data"]["vocabulary"], **metrics["training"])


if __name__ == "__main__":
    main()
