"""How much parameter detail do a groundwater model's data support?

Names are imported on first use, because PEST++ starts this package for every model run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
_HOMES = {
    "load_study": "objects.studies",
    "run": "api",
    "simulate": "api",
    "read_results": "results.reading",
    "Results": "results.reading",
    "select": "functions",
    "Model": "site.function",
    "Selection": "functions",
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    # ruff: noqa: F401
    from gwcv.api import run, simulate
    from gwcv.errors import InputError, RunError
    from gwcv.functions import Selection, select
    from gwcv.objects.studies import load_study
    from gwcv.results.reading import Results, read_results
    from gwcv.site.function import Model


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwcv' has no attribute {name!r}")
    return getattr(import_module(f"gwcv.{_HOMES[name]}"), name)
