"""Turn settings that were written in Python into the values that a study file would hold.

The schema says which keys name a file, so a new key of that type takes objects with no change here.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np

from gwcv.arguments import wrong_argument
from gwcv.study.tables import Settings, inner_table


@dataclass(frozen=True)
class HeldObject:
    """An object that stands at `table[name]` in place of a file. `key` is its whole key."""

    key: str
    table: dict[str, Any]
    name: str
    value: Any


def given_settings(table: Settings) -> dict[str, Any]:
    """Return the settings from which a table was made, without its defaults."""
    given = {name: value for name, value in table if name in table.model_fields_set}
    return {k: given_settings(v) if isinstance(v, Settings) else v for k, v in given.items()}


def plain_table(
    given: Mapping[str, Any], kind: type[Settings], key: str, held: list[HeldObject]
) -> dict[str, Any]:
    """Return a copy of a table's settings in plain values, and add its objects to `held`."""
    table: dict[str, Any] = {}
    for name, value in _named(given, key).items():
        own_key, field = f"{key}.{name}".lstrip("."), kind.model_fields.get(name)
        if field and value is None:
            continue
        if field and _mentions(field.annotation, Path) and _is_object(value):
            held.append(HeldObject(own_key, table, name, value))
        else:
            table[name] = _plain(value, field.annotation if field else Any, own_key, held)
    return table


def _named(given: Mapping[Any, Any], key: str) -> Mapping[str, Any]:
    for name in given:
        if not isinstance(name, str):
            raise wrong_argument(key or "The study", "keys that are text", name)
    return given


def _mentions(annotation: Any, kind: Any) -> bool:
    return annotation is kind or any(_mentions(part, kind) for part in get_args(annotation))


def _is_object(value: Any) -> bool:
    """Tell an object from a path, a word such as "deck", and a pair of rows and columns."""
    if isinstance(value, list | tuple | np.ndarray) and np.iterable(value):
        return len(value) != 2 or not all(map(np.isscalar, value))
    return not isinstance(value, str | os.PathLike)


def _plain(value: Any, annotation: Any, key: str, held: list[HeldObject]) -> Any:
    if isinstance(value, Settings):
        value = given_settings(value)
    if isinstance(value, Mapping):
        if (kind := inner_table(annotation)) and get_origin(annotation) is not dict:
            return plain_table(value, kind, key, held)
        inner = get_args(annotation)[1] if get_origin(annotation) is dict else annotation
        return {k: _plain(v, inner, f"{key}.{k}", held) for k, v in _named(value, key).items()}
    # A Series, an Index and a vector all have one dimension.
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return [_plain(item, annotation, f"{key}[{n}]", held) for n, item in enumerate(value, 1)]
    if isinstance(value, np.datetime64):
        # In nanoseconds it would become a number, and pass for a model time.
        return value.astype("M8[us]").item()
    if isinstance(value, np.timedelta64):
        raise wrong_argument(key, "a number in the model's unit of time", value)
    if isinstance(value, np.generic):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    # pydantic would take True for the number 1.
    is_numeric = _mentions(annotation, int) or _mentions(annotation, float)
    if isinstance(value, bool) and is_numeric and not _mentions(annotation, bool):
        wanted = "a number or text" if _mentions(annotation, str) else "a number"
        raise wrong_argument(key, wanted, value)
    if key == "model.crs" and hasattr(value, "to_wkt"):
        return value.to_string()
    return value
