"""Keeping other libraries' messages out of ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from jbert_recipes.garbage import collecting_rarely


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its loading reports and bars would bury ours; what matters in them is checked in code.

    Import torch and the model classes inside this, where that is quicker.
    """
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with collecting_rarely():
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
