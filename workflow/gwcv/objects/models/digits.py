"""Make a copy of a MODFLOW-2005 or MT3D model write all the digits that it holds.

FloPy fixes its formats inside each package's writer, some at a single digit. So the copy's numbers
and arrays are replaced by ones that ignore the format that they are asked for.
"""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from flopy.utils import MfList, Util2d

from gwcv.decks.text.fortran import fit_field

_WIDTH = re.compile(r"[<>]?([1-9]\d*)")
_TIMES_A_LINE = 8
# MT3D reads this many values of a source from fixed columns, and those of further species freely.
_FIXED_IN_A_SOURCE = 5


class SpacedNumber(float):
    """A number for input that is read freely. It is written in full, after a space."""

    def __new__(cls, value: Any) -> "SpacedNumber":
        # By way of text, the float32 nearest to 0.1 becomes 0.1 and not 0.10000000149.
        return super().__new__(cls, str(value))

    def __format__(self, spec: str) -> str:
        # FloPy writes whole numbers that it holds as floats with this format.
        return float(self).__format__(spec) if spec.endswith(".0f") else self._written(spec)

    def _written(self, spec: str) -> str:
        return f" {float(self)!r}" if spec else repr(float(self))


class FittedNumber(SpacedNumber):
    """A number for input that is read by column. It is written as fully as its field allows."""

    def _written(self, spec: str) -> str:
        width = _WIDTH.match(spec)
        return fit_field(float(self), int(width[1])) if width else super()._written(spec)


class ModflowArray(Util2d):
    """An array that is written in full inside its package, wherever its values came from."""

    number: ClassVar[type[SpacedNumber]] = SpacedNumber

    def __getitem__(self, index: Any) -> Any:
        value = super().__getitem__(index)
        return self.number(value) if isinstance(value, np.floating) else value

    @property
    def string(self) -> str:
        return super().string if self.dtype != np.float32 else _lines(self._in_effect())

    def _in_effect(self) -> np.ndarray:
        # The programs ignore a multiplier of zero, but FloPy applies it to whole numbers.
        values = self.array if self.cnstnt else self._array
        return values.astype(int) if self.dtype == bool else values

    def get_file_entry(self, how: str | None = None) -> str:
        values = self._in_effect()
        first = values.flat[0]
        if (values == first).all() and (constant := self._constant(first)):
            return f"{constant} #{self.name}\n"
        return f"{self._opening()} #{self.name}\n{_lines(values)}"

    def _constant(self, value: np.generic) -> str | None:
        return f"CONSTANT {value!s}"

    def _opening(self) -> str:
        return "INTERNAL 1 (FREE) -1"


class Mt3dStyledArray(ModflowArray):
    """An array of an MT3D-USGS model that reads its arrays as MODFLOW does."""

    number = FittedNumber


class Mt3dArray(Mt3dStyledArray):
    """An array with MT3D's own control record, in which unit 103 means free format."""

    def _constant(self, value: np.generic) -> str | None:
        text = format(FittedNumber(value), "10") if self.dtype == np.float32 else f"{value:10d}"
        return f"{0:10d}{text}{'':20}{-1:10d}" if self.dtype(text) == value else None

    def _opening(self) -> str:
        return f"{103:10d}{1:10d}{'(FREE)':>20}{-1:10d}"


def _lines(values: np.ndarray) -> str:
    """Write each row on a line, with the fewest digits that give each value back."""
    return "".join(" ".join(row) + "\n" for row in np.atleast_2d(values).astype(str))


class Mt3dSources(MfList):
    """SSM's list of sources, whose values are held as text that fits its columns."""

    @property
    def fmt_string(self) -> str:
        return "%10s" * _FIXED_IN_A_SOURCE + " %s" * (len(self.dtype) - _FIXED_IN_A_SOURCE)


class SaveTimes(tuple[float, ...]):
    """This stands in for BTN's count of save times, and writes the times below it."""

    def __format__(self, spec: str) -> str:
        fields = [format(FittedNumber(time), "10") for time in self]
        starts = range(0, len(fields), _TIMES_A_LINE)
        lines = ("".join(fields[n : n + _TIMES_A_LINE]) for n in starts)
        return "\n".join([format(len(self), spec), *lines])


def keep_flow_digits(model: Any, parts: Iterable[Any]) -> None:
    """Change a flow model, whose every array is among `parts`, to write in full."""
    model.array_free_format = model.free_format_input = True
    _replace_numbers(model, parts, ModflowArray)
    if barriers := model.get_package("HFB6"):
        barriers.hfb_data = [_spaced(list(row)) for row in barriers.hfb_data]
    if streams := model.get_package("SFR"):
        streams.channel_geometry_data = _spaced(streams.channel_geometry_data)
        streams.channel_flow_data = _spaced(streams.channel_flow_data)


def keep_transport_digits(model: Any, parts: Iterable[Any]) -> None:
    """Change a transport model, whose every array is among `parts`, to write in full."""
    basic = model.btn
    is_styled = model.version == "mt3d-usgs" and basic.MFStyleArr
    _replace_numbers(model, parts, Mt3dStyledArray if is_styled else Mt3dArray)
    if basic.timprs is not None:
        # FloPy would write these through an array that it makes afresh, with five digits.
        basic.nprs, basic.timprs = SaveTimes(basic.timprs), None
    sources = model.ssm.stress_period_data if model.ssm else None
    if sources is None:
        return
    sources.__class__ = Mt3dSources
    for period, rows in sources.data.items():
        if isinstance(rows, np.recarray):
            held = rows.astype([(name, object) for name in rows.dtype.names or ()])
            for n, name in enumerate(held.dtype.names or ()):
                if rows.dtype[name].kind == "f":
                    spec = "10" if n < _FIXED_IN_A_SOURCE else ""
                    held[name] = [format(FittedNumber(value), spec) for value in rows[name]]
            sources.data[period] = held


def _replace_numbers(model: Any, parts: Iterable[Any], kind: type[ModflowArray]) -> None:
    for part in parts:
        if isinstance(part, Util2d):
            part.__class__ = kind
    for package in model.packagelist:
        for name, value in vars(package).items():
            if isinstance(value, float | np.floating):
                vars(package)[name] = kind.number(value)


def _spaced(value: Any) -> Any:
    """Return nested lists and dicts with each float in them as a SpacedNumber."""
    if isinstance(value, dict):
        return {key: _spaced(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_spaced(item) for item in value]
    return SpacedNumber(value) if isinstance(value, float | np.floating) else value
