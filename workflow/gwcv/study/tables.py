"""Read TOML files into strictly checked tables, with messages that name the faulty key."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from charset_normalizer import from_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import ErrorDetails

from gwcv.arguments import described
from gwcv.errors import InputError
from gwcv.study.snapshots import Snapshot

MOST_TEXT_BYTES = 250_000_000


class Settings(BaseModel):
    """A table of a TOML file. It refuses unknown keys, and cannot be changed once it is read."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        defer_build=True,
    )

    def _refuse_idle_keys(self, has_effect: dict[str, bool], remedy: str) -> None:
        """Refuse the first key that the user gave, but that has no effect in this table."""
        for key, is_used in has_effect.items():
            if key in self.model_fields_set and not is_used:
                raise ValueError(f"{key} would have no effect {remedy}")


def _beside_the_file(
    given: Any, as_path: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> Path:
    folder = (info.context or {}).get("folder")
    if isinstance(given, Snapshot):
        found: Path = given
    else:
        name = str(as_path(given)).strip().replace("\\", "/")
        found = (folder or Path.cwd()) / Path(name).expanduser()
    if not found.is_file():
        start = "the folder of this file" if folder else "the working folder"
        raise ValueError(f"there is no file {found}. Paths start from {start}")
    return found


def _increasing(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("give the lower value first, then a greater one")
    return pair


File = Annotated[Path, WrapValidator(_beside_the_file)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
Range = Annotated[tuple[float, float], AfterValidator(_increasing)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_increasing)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
AnyCase = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)
AnyTable = TypeVar("AnyTable", bound=Settings)


def check_file_size(path: Path, most: int) -> None:
    """Refuse a file of more than `most` bytes."""
    if (size := path.stat().st_size) > most:
        raise InputError(
            f"{path.name} is {size / 1e6:,.0f} MB, over the limit of {most / 1e6:.0f} MB. Keep "
            "only what the study needs."
        )


def read_text(path: Path) -> str:
    """Read a text file that may be in UTF-8, UTF-16 or Windows-1252."""
    try:
        check_file_size(path, MOST_TEXT_BYTES)
        readings = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    # Text that is valid UTF-8 is UTF-8, however odd its letters look to the library.
    decoded = min(readings, key=lambda r: "utf_8" not in r.could_be_from_charset, default=None)
    if decoded is None:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    return str(decoded)


def read_toml(path: Path, kind: type[AnyTable], changes: dict[str, Any] | None = None) -> AnyTable:
    """Read a TOML file as a table of this kind.

    `changes` replace the file's settings, table by table, and None removes one.
    """
    settings = merged(read_settings(path), changes or {})
    return validated(kind, settings, path.absolute().parent, str(path))


def read_settings(path: Path) -> dict[str, Any]:
    """Read a TOML file's settings, without checking them."""
    # A no-break space, as pasted from a web page, cannot be seen and so cannot be corrected.
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, paths need forward "
            "slashes, and numbers need a decimal point, not a comma."
        ) from None


def validated(
    kind: type[AnyTable], settings: dict[str, Any], folder: Path | None, source: str
) -> AnyTable:
    """Check settings as a table of this kind, and refuse them with the likeliest cause.

    Paths start from `folder`, or else the working folder. `source` names the file in a refusal.
    """
    try:
        return kind.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        first = min(error.errors(), key=_priority)
        raise InputError(f"{source}: {_message(first, kind)}.") from None


def _priority(problem: ErrorDetails) -> int:
    """Rank a problem so that the likeliest cause has the lowest number.

    A misspelt key also leaves a required one missing, but the spelling is the cause. Where a key
    takes several forms, the one that was meant is the one whose type fits.
    """
    if problem["type"] == "extra_forbidden":
        return 0
    return 2 if problem["type"].endswith("_type") or problem["type"] == "literal_error" else 1


def merged(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with the changes made, table by table. None removes a key."""
    result = dict(settings)
    for key, new in changes.items():
        old = result.get(key)
        result[key] = merged(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return {key: value for key, value in result.items() if value is not None}


def inner_table(annotation: Any) -> type[Settings] | None:
    """Return the class of table that a field holds, whether alone, in a list or by name."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(inner_table, get_args(annotation))), None)


def _message(problem: ErrorDetails, kind: type[Settings]) -> str:
    """Put one of pydantic's problems in words, with the key as the user would write it."""
    keys: list[str] = []
    table, expects_name = kind, False
    for part in problem["loc"]:
        if isinstance(part, int):
            keys[-1] += f"[{part + 1}]"
        elif expects_name:
            keys.append(part)
            expects_name = False
        elif part in table.model_fields or problem["type"] == "extra_forbidden":
            keys.append(part)
            field = table.model_fields.get(part)
            expects_name = bool(field and get_origin(field.annotation) is dict)
            table = (field and inner_table(field.annotation)) or table
    key = ".".join(keys)
    if problem["type"] == "extra_forbidden":
        known = list(table.model_fields)
        near = difflib.get_close_matches(keys[-1].lower(), known, 1, 0.6)
        hint = f"Did you mean {near[0]}? " if near else ""
        return f"unknown key {key}. {hint}The keys there are {', '.join(known)}"
    if problem["type"] == "missing":
        return f"{key} is missing. Add it"
    if problem["type"] == "value_error":
        return (f"{key}: " if key else "") + str(problem["ctx"]["error"])
    complaint = problem["msg"].replace("Input should", "this should")
    return f"{key}: {complaint}, not {described(problem['input'])}"
