"""`accelerate launch recipes/ner.py ARGS` is `jbert ner ARGS` on many processes."""

import sys

from jbert_recipes.cli.main import run

if __name__ == "__main__":
    run(["ner", *sys.argv[1:]])
