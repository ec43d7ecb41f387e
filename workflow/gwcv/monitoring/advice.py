"""A refusal of a table carries the settings that would settle it.

A real export often needs several settings. So that the user learns of them all at once, a refused
study is read again as if each piece of advice had been taken. Nothing that is read in this way is
ever used: the causes are gathered into one refusal, which ends with the lines of TOML to write.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gwcv.errors import InputError
from gwcv.study.observations import Observations, SampleTable
from gwcv.study.tables import AnyTable, Settings

# This stands in a line of advice wherever only the user can know the answer.
TO_FILL = "..."
_MOST_CAUSES = 15
Result = TypeVar("Result")


@dataclass(frozen=True)
class Advice:
    """Advice holds the settings that the user should add to the study's table called `key`.

    Where they hold `TO_FILL`, or none can be advised, `guess` may hold others with which to look
    for further causes. A guess is never advised. An `aside` is a further sentence for the refusal.
    """

    key: str
    settings: Mapping[str, Any]
    guess: Mapping[str, Any] | None = None
    aside: str = ""

    def unsure(self) -> "Advice":
        """Make these settings a guess, and leave their values for the user to fill in."""
        return Advice(self.key, _left_open(self.settings), self.settings)


def _left_open(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _left_open(item) for name, item in value.items()}
    if value is None:
        return None
    return [TO_FILL] if isinstance(value, list) else TO_FILL


def _is_open(settings: Mapping[str, Any]) -> bool:
    return f'"{TO_FILL}"' in as_toml(settings)


def guess_at(key: str, value: object) -> Advice | None:
    """Advise filling in a key such as "observations.sheet". A blank key cannot be set."""
    table, _, name = key.rpartition(".")
    return Advice(table, {name: value}).unsure() if key else None


class Unsettled(InputError):
    """A table is refused until the study has the settings in `advice`."""

    def __init__(self, message: str, advice: Advice | None = None) -> None:
        super().__init__(message)
        self.advice = advice


def with_all_advice(given: Observations, read: Callable[[Observations], Result]) -> Result:
    """Give what `read` makes of the settings, or raise one refusal with every cause."""
    causes: list[str] = []
    taken: list[Advice] = []
    trial, assumption = given, ""
    while len(causes) < _MOST_CAUSES:
        try:
            result = read(trial)
        except InputError as error:
            advice = error.advice if isinstance(error, Unsettled) else None
            if not (advice or causes):
                raise
            if advice in taken:
                break
            causes.append(f"{assumption}{error} {advice.aside if advice else ''}".strip())
            if advice is None:
                break
            taken.append(advice)
            if _is_open(settings := advice.guess or advice.settings):
                break
            assumption = "Depending on your answer, also: " if advice.guess else ""
            trial = _advised(trial, Advice(advice.key, settings))
        else:
            if not causes:
                return result
            break
    lines = [*causes, *_lines_to_write(given, taken)]
    # One cause and its one setting fit on one line.
    raise InputError((" " if len(lines) <= 3 and len(causes) == 1 else "\n").join(lines)) from None


def _lines_to_write(given: Observations, taken: list[Advice]) -> list[str]:
    """Give whole lines, since TOML cannot add to an inline table that the study already has."""
    taken = [advice for advice in taken if advice.settings]
    for advice in taken:
        given = _advised(given, advice)
    lines = []
    for key in dict.fromkeys(advice.key for advice in taken):
        mine, number = [advice for advice in taken if advice.key == key], _number(key)
        place = "[observations]" if number is None else f"[[observations.more]] number {number + 1}"
        table = given if number is None else given.more[number]
        is_open = any(_is_open(advice.settings) for advice in mine)
        lines.append(
            f"Write this under {place}, in place of any line with the same key"
            + (f', and fill in each "{TO_FILL}":' if is_open else ":")
        )
        names = dict.fromkeys(name for advice in mine for name in advice.settings)
        lines += [f"{name} = {as_toml(getattr(table, name))}" for name in names]
    return lines


def _number(key: str) -> int | None:
    """Give the place in `more` of a key such as "observations.more[2]"."""
    return int(match[1]) - 1 if (match := re.search(r"\[(\d+)\]", key)) else None


def _advised(given: Observations, advice: Advice) -> Observations:
    if (number := _number(advice.key)) is None:
        return _added(given, advice.settings)
    more: list[SampleTable] = list(given.more)
    more[number] = _added(more[number], advice.settings)
    return given.model_copy(update={"more": more})


def _added(table: AnyTable, settings: Mapping[str, Any]) -> AnyTable:
    changes = {}
    for name, new in settings.items():
        old = getattr(table, name)
        if isinstance(old, Settings):
            new = old.model_copy(update=new)
        elif isinstance(old, dict):
            new = old | new
        elif isinstance(old, list):
            new = [*old, *new]
        changes[name] = new
    return table.model_copy(update=changes)


def as_toml(value: Any) -> str:
    """Write a setting's value as TOML, on one line."""
    if isinstance(value, Settings):
        value = dict(value)
    if isinstance(value, Mapping):
        pairs = (
            f"{_toml_key(name)} = {as_toml(item)}"
            for name, item in value.items()
            if item is not None
        )
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else as_toml(name)
