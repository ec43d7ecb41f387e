"""Silence a library that prints and warns as it works."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a library, in one thread at a time because that affects the whole process."""
    with _ONE_AT_A_TIME, warnings.catch_warnings(), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        yield
