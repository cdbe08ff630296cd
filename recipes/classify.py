"""`accelerate launch recipes/classify.py ARGS` is `jbert classify ARGS` on many processes."""

import sys

from jbert_recipes.cli.main import run

if __name__ == "__main__":
    run(["classify", *sys.argv[1:]])
