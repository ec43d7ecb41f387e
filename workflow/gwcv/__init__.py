"""How much parameter detail do a groundwater model's data support?

Names are imported on first use, because PEST++ starts this package for every model run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
_HOMES = {
    "load_study": "study.loading",
    "run": "api",
    "simulate": "api",
    "read_results": "results.reading",
    "Results": "results.reading",
    "select": "functions",
    "Model": "functions",
    "Selection": "functions",
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = [
    "InputError",
    "Model",
    "Results",
    "RunError",
    "Selection",
    "load_study",
    "read_results",
    "run",
    "select",
    "simulate",
]

if TYPE_CHECKING:
    from gwcv.api import run, simulate
    from gwcv.errors import InputError, RunError
    from gwcv.functions import Model, Selection, select
    from gwcv.results.reading import Results, read_results
    from gwcv.study.loading import load_study


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwcv' has no attribute {name!r}")
    return getattr(import_module(f"gwcv.{_HOMES[name]}"), name)
