"""Make a study from a file, a dict or another study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gwcv.arguments import as_path
from gwcv.errors import InputError
from gwcv.objects.settings import HeldObject, given_settings, plain_table
from gwcv.study.schema import Study
from gwcv.study.tables import merged, read_settings, validated

StudySource = str | Path | Mapping[str, Any] | Study
_WANTED = "the path of a study file, a dict of its tables, or a Study"


def load_study(path: StudySource, **changes: Any) -> Study:
    """Read and check a study, given as the path of its file, a dict of its tables, or a Study.

    Keywords change its tables, and None removes a table or key:

        load_study("study.toml", forecast={"method": "refit"}, errors=None)

    A FloPy model, a DataFrame, a GeoDataFrame or an array may stand in place of the matching file.
    The study keeps each as it is now, so load the study again after editing one.
    """
    folder, source = None, "study"
    if isinstance(path, Study):
        if not changes:
            return path
        settings = given_settings(path)
    elif isinstance(path, Mapping):
        settings = dict(path)
    else:
        file = as_path(path, "The study", _WANTED + _where_it_goes(path))
        if file.is_dir():
            raise InputError(f"{file} is a folder. Pass {_WANTED}.")
        settings, folder, source = read_settings(file), file.absolute().parent, str(file)
    held: list[HeldObject] = []
    settings = plain_table(merged(settings, changes), Study, "", held)
    if held:
        # pandas is slow to import, and a study of files has no use for it yet.
        from gwcv.objects.writing import write_objects

        write_objects(held, settings, folder or Path.cwd())
    return validated(Study, settings, folder, source)


def _where_it_goes(value: object) -> str:
    """Show how to pass a model or a table that was passed in place of the whole study."""
    if type(value).__module__.startswith(("flopy.", "pandas.", "geopandas.")):
        return ', such as {"model": {"flow": model}, "observations": {"samples": table}}'
    return ""
