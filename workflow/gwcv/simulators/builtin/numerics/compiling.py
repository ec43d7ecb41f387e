"""The decorators that compile the simulator's loops with numba.

Every use of numba's private parts is here, and each affects gwcv's own loops alone.
pyproject.toml bounds numba's version for their sake, and test_compiling.py fails if one changes.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
# The decorator for a loop's helpers, which may not make arrays. The private option `_nrt=False`
# stops numba from counting references to each array passed in, and no public option does that.
# With the counting, factorising takes twice as long, even if the helpers are inlined.
small: Any = njit(_nrt=False, forceinline=True, **_OPTIONS)


class _LockedCache(FunctionCache):
    """Numba's cache of one compiled function, with a lock and a quicker way to load."""

    def _lock(self) -> FileLock:
        """Return a lock, without which two processes can save different code under one name."""
        return FileLock(Path(self.cache_path, "gwcv.lock"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached code for these argument types, or None if there is none."""
        with self._lock():
            # Numba's own method first imports its whole compiler, which adds over a tenth to the
            # time of `gwcv simulate`. Finished code needs only the runtime.
            with suppress(AttributeError, TypeError, OSError):
                rtsys.initialize(context)
                if found := self._load_overload(signature, context):
                    return found
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with self._lock():
            super().save_overload(signature, code)


def compiled(loop: Callable[..., Any]) -> Any:
    """Return the loop as a compiled function that is cached on disk and releases the GIL."""
    dispatcher = njit(cache=True, nogil=True, **_OPTIONS)(loop)
    # Numba has no public way to choose a function's cache.
    dispatcher._cache = _LockedCache(loop)
    return dispatcher
