"""What a MODFLOW-2005 deck says about the grid, the aquifer and its stresses."""

from dataclasses import dataclass

import numpy as np

from gwcv.decks.arrays import Array, Units, stacked
from gwcv.decks.fortran import Cursor, Edit, Span, words
from gwcv.decks.grid import StructuredGrid
from gwcv.decks.timing import Period, continued, geometric_steps
from gwcv.errors import InputError

TIME_UNITS = ("", "seconds", "minutes", "hours", "days", "years")
LENGTH_UNITS = ("", "ft", "m", "cm")


@dataclass(frozen=True)
class Discretisation:
    """The DIS and BAS packages."""

    grid: StructuredGrid
    periods: tuple[Period, ...]
    confining_beds: np.ndarray
    fixed_head: np.ndarray
    starting_head: np.ndarray
    time_unit: str
    length_unit: str
    free_format: bool
    sizes: tuple[int, ...]
    sizes_span: Span
    last_period_span: Span

    def shortened(self, period_count: int) -> Edit:
        sizes = (*self.sizes[:3], period_count, *self.sizes[4:])
        return self.sizes_span, "".join(f"{size:10}" for size in sizes) + "\n"

    def extended(self, until: float) -> Edit:
        steps = continued(self.periods, until)
        growth = steps[1] / steps[0] if len(steps) > 1 else 1.0
        kind = "SS" if self.periods[-1].steady else "TR"
        return self.last_period_span, f"{steps.sum():.12g} {len(steps)} {growth:.12g} {kind}\n"


@dataclass(frozen=True)
class LayerProperties:
    """The LPF package, one array for each layer."""

    convertible: np.ndarray
    harmonic: bool
    dry_head: float
    conductivity: tuple[Array, ...]
    column_anisotropy: np.ndarray
    vertical: tuple[Array, ...]
    vertical_is_ratio: np.ndarray

    @property
    def anisotropy(self) -> np.ndarray:
        """Horizontal over vertical K; infinite where no water moves vertically."""
        given = stacked(self.vertical)
        ratio = np.divide(
            stacked(self.conductivity), given, out=np.full(given.shape, np.inf), where=given > 0
        )
        return np.where(self.vertical_is_ratio[:, None, None], given, ratio)

    def replaced(self, conductivity: np.ndarray, anisotropy: np.ndarray) -> list[Edit]:
        edits = []
        for layer, (horizontal, ratio) in enumerate(zip(conductivity, anisotropy, strict=True)):
            edits += self.conductivity[layer].replaced(horizontal)
            own = self.vertical[layer].values
            vertical = ratio
            if not self.vertical_is_ratio[layer]:
                vertical = np.divide(horizontal, ratio, out=own.copy(), where=ratio > 0)
            edits += self.vertical[layer].replaced(vertical)
        return edits


def read_discretisation(units: Units) -> Discretisation:
    dis = units.package("DIS")
    dis.skip_comments()
    start = dis.position
    sizes = tuple(int(size) for size in dis.numbers(words(dis.line()), 6))
    sizes_span = dis.since(start)
    layers, rows, columns, period_count, time_unit, length_unit = sizes
    if min(sizes[:4]) < 1:
        raise dis.error("the counts of layers, rows, columns and periods must be positive")
    plan = (rows, columns)
    confining_beds = dis.free(layers) != 0
    confining_beds[-1] = False
    widths = units.modflow_array(dis, (columns,)).values
    heights = units.modflow_array(dis, (rows,)).values
    surfaces = stacked(
        [units.modflow_array(dis, plan) for _ in range(1 + layers + confining_beds.sum())]
    )
    top_surface = np.arange(layers) + np.cumsum(confining_beds) - confining_beds
    earlier = [_read_period(dis) for _ in range(period_count - 1)]
    start = dis.position
    periods = (*earlier, _read_period(dis))

    bas = units.package("BAS6")
    bas.skip_comments()
    options = words(bas.line().upper())
    free = "FREE" in options
    status = _by_layer(units, bas, (layers, *plan), "XSECTION" in options, integer=True)
    bas.line()
    starting_head = _by_layer(units, bas, (layers, *plan), "XSECTION" in options, integer=False)
    return Discretisation(
        StructuredGrid(
            surfaces[top_surface], surfaces[top_surface + 1], status != 0, widths, heights
        ),
        periods,
        confining_beds,
        status < 0,
        starting_head,
        TIME_UNITS[time_unit] if 0 <= time_unit < len(TIME_UNITS) else "",
        LENGTH_UNITS[length_unit] if 0 <= length_unit < len(LENGTH_UNITS) else "",
        free,
        sizes,
        sizes_span,
        dis.since(start),
    )


def _read_period(dis: Cursor) -> Period:
    fields = words(dis.line().upper())
    length, count, multiplier = dis.numbers(fields, 3)
    if count < 1 or multiplier <= 0 or fields[3:4] not in (["SS"], ["TR"]):
        raise dis.error("a period has a length, a number of steps, a multiplier, and SS or TR")
    return Period(geometric_steps(length, int(count), multiplier), fields[3] == "SS")


def _by_layer(
    units: Units, bas: Cursor, shape: tuple[int, int, int], section: bool, integer: bool
) -> np.ndarray:
    if section:
        return units.modflow_array(bas, (shape[0], shape[2]), integer).values.reshape(shape)
    return stacked([units.modflow_array(bas, shape[1:], integer) for _ in range(shape[0])])


def read_layer_properties(units: Units, layout: Discretisation) -> LayerProperties:
    lpf = units.package("LPF")
    layers, *plan = layout.grid.shape
    lpf.skip_comments()
    fields = words(lpf.line().upper())
    _, dry_head, named = lpf.numbers(fields, 3)
    if named:
        raise InputError(
            f"{lpf.file} sets its arrays through named parameters, which gwcv cannot calibrate. "
            "Export the deck with plain arrays."
        )
    kind, averaging, column_ratio, vertical_is_ratio, wetting = (lpf.free(layers) for _ in range(5))
    has_yield = (kind > 0) | ((kind < 0) & ("THICKSTRT" not in fields))
    if wetting.any():
        lpf.free(3)
    transient = not all(period.steady for period in layout.periods)

    def array() -> Array:
        return units.modflow_array(lpf, tuple(plan))

    conductivity, column_anisotropy, vertical = [], [], []
    for layer in range(layers):
        conductivity.append(array())
        ratio = column_ratio[layer]
        column_anisotropy.append(np.full(plan, ratio) if ratio > 0 else array().values)
        vertical.append(array())
        others = (transient, transient and has_yield[layer], layout.confining_beds[layer])
        for present in (*others, wetting[layer]):
            if present:
                array()
    return LayerProperties(
        kind != 0,
        not averaging.any(),
        dry_head,
        tuple(conductivity),
        np.array(column_anisotropy),
        tuple(vertical),
        vertical_is_ratio != 0,
    )
