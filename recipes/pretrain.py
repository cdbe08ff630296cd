"""`accelerate launch recipes/pretrain.py ARGS` is `jbert pretrain ARGS` on many processes."""

import sys

from jbert_recipes.cli.main import run
from jbert_recipes.progress import say

if __name__ == "__main__":
    if not (arguments := sys.argv[1:]):
        say("No arguments: pretraining on the built-in synthetic sample. --help lists the options.")
        arguments = ["demo", "--corpus", "sample:", "--out", "runs/sample"]
    run(["pretrain", *arguments])
