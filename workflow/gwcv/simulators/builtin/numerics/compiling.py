"""How the loops are compiled, and loaded again from numba's cache."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
# Without reference counts, passing arrays between small functions costs nothing.
small: Any = njit(_nrt=False, forceinline=True, **_OPTIONS)


# Numba names a record in machine code by a serial number that differs between processes. Two lane
# widths, cached by different processes, could then share a name, and one would run as the other.
types.Record.mangling_args = property(lambda record: ("Record", (record._code, record.size)))


class _QuickCache(FunctionCache):
    def _turn(self) -> FileLock:
        """Unlocked, two processes can file different signatures under one number."""
        return FileLock(Path(self.cache_path, "gwcv.lock"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, which finished code does not need."""
        with self._turn():
            with suppress(AttributeError, TypeError, OSError):
                rtsys.initialize(context)
                if found := self._load_overload(signature, context):
                    return found
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with self._turn():
            super().save_overload(signature, code)


def compiled(loop: Callable[..., Any]) -> Any:
    dispatcher = njit(cache=True, nogil=True, **_OPTIONS)(loop)
    dispatcher._cache = _QuickCache(loop)
    return dispatcher
