"""Read a study file."""

from pathlib import Path
from typing import Any

from gwcv.study.schema import Study
from gwcv.study.tables import read_toml


def load_study(path: str | Path, **changes: Any) -> Study:
    """Read and check a study file. Keywords change its tables, and None removes a table or key:

    load_study("study.toml", forecast={"method": "refit"}, errors=None)
    """
    return read_toml(Path(path), Study, changes)
