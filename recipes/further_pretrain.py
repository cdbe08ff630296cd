"""`accelerate launch recipes/further_pretrain.py --init MODEL ARGS` is `jbert pretrain` likewise.

Unlike recipes/pretrain.py, it never starts from scratch.
"""

import sys

from jbert_recipes.cli.main import run

if __name__ == "__main__":
    run(["pretrain", "--set", "init=required", *sys.argv[1:]])
