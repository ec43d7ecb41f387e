"""How the loops are compiled, and loaded again from numba's cache."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
# Without reference counts, passing arrays between small functions costs nothing.
small: Any = njit(_nrt=False, forceinline=True, **_OPTIONS)


class _QuickCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, which finished code does not need."""
        with suppress(AttributeError, TypeError, OSError):
            rtsys.initialize(context)
            if found := self._load_overload(signature, context):
                return found
        return super().load_overload(signature, context)


def compiled(loop: Callable[..., Any]) -> Any:
    dispatcher = njit(cache=True, nogil=True, **_OPTIONS)(loop)
    dispatcher._cache = _QuickCache(loop)
    return dispatcher
