"""`accelerate launch recipes/further_pretrain.py ARGS` is `jbert pretrain ARGS` on many processes.

Unlike recipes/pretrain.py, it requires `--init MODEL`, and so never starts from scratch.
"""

import sys

from jbert_recipes.cli.main import run

if __name__ == "__main__":
    run(["pretrain", "--set", "init=required", *sys.argv[1:]])
