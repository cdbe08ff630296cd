"""Keeps other libraries' messages out of ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from jbert_recipes.garbage import collecting_rarely


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide transformers' warnings and bars within the block, and then put its settings back.

    Its loading reports would hide our messages, and the code checks what matters in them. Import
    torch and the model classes inside the block, where garbage is collected rarely.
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
