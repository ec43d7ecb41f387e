"""Check the arguments of the public functions, and say what to pass in place of a wrong one."""

import numbers
import os
from datetime import date, time
from pathlib import Path
from typing import Any

import numpy as np

from gwcv.errors import InputError

_LONGEST_QUOTED = 80


def described(value: object) -> str:
    """Quote a short value for a message. Of any other, give the type, such as "a DataFrame"."""
    plain = str | numbers.Number | date | time | list | tuple | dict | None
    text = repr(value) if isinstance(value, plain) else ""
    if 0 < len(text) <= _LONGEST_QUOTED and "\n" not in text:
        return text
    name = "array" if isinstance(value, np.ndarray) else type(value).__name__
    return f"{'an' if name[0] in 'AEIOaeio' else 'a'} {name}"


def wrong_argument(name: str, wanted: str, value: object) -> InputError:
    """Return the error which says that `name` takes what is `wanted`, and not this value."""
    return InputError(f"{name} takes {wanted}, not {described(value)}.")


def as_path(value: object, name: str, wanted: str) -> Path:
    """Return a path that was given as text or as any kind of path."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not (isinstance(text, str) and text.strip()) or "\0" in text:
        raise wrong_argument(name, wanted, value)
    return Path(text)


def as_count(value: Any, name: str, least: int, meaning: str) -> int:
    """Return a whole number of at least `least`. `meaning` tells the user what it counts."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and float(value).is_integer() and value >= least):
        raise wrong_argument(name, f"{meaning}, as a whole number from {least} up", value)
    return int(value)


def as_flag(value: object, name: str) -> bool:
    """Return True or False. Text such as "no" is refused, since Python would count it as true."""
    if not (isinstance(value, int | np.bool_) and value in (0, 1)):
        raise wrong_argument(name, "True or False", value)
    return bool(value)


def as_numbers(value: Any, name: str, wanted: str) -> np.ndarray:
    """Return an array of real numbers."""
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        raise wrong_argument(name, wanted, value) from None
