"""`python -m jbert_recipes` is `jbert`."""

from jbert_recipes.cli.main import run

if __name__ == "__main__":
    run()
