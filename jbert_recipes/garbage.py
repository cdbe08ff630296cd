"""Makes Python's garbage collector run less often, for speed."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Raise the collector's thresholds within the block, and then put them back.

    The collector otherwise spends a second looking through torch's objects as they are imported.
    """
    before = gc.get_threshold()
    gc.set_threshold(50_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)
