"""The Aquifer: a whole groundwater model in terms that belong to no program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from gwcv.aquifer.boundaries import BoundaryEntries, FixedHeadSetting
from gwcv.aquifer.cells import Cells
from gwcv.aquifer.connections import Connections
from gwcv.aquifer.properties import Drawn, Property
from gwcv.aquifer.quantities import Quantity
from gwcv.aquifer.readings import Reading
from gwcv.aquifer.timing import Period
from gwcv.aquifer.transport import TransportMedium

Held = TypeVar("Held")
Nature = Literal["well", "general head", "fixed head", "river", "lake", "other"]


class Lazy(Generic[Held]):
    """A dataclass field that takes a value, or a function that makes the value on first use."""

    def __init__(self, default: Held | Callable[[], Held] | None = None) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: Held | Callable[[], Held]) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type) -> Held:
        # A dataclass asks the class itself for each field's default.
        value: Any = self._default if instance is None else vars(instance)[self._name]
        if instance is not None and callable(value):
            value = vars(instance)[self._name] = value()
        return value


@dataclass(frozen=True)
class Upstream:
    """The Newton formulation, in which dry cells stay in the model and can fill again.

    Water that moves sideways crosses the saturated share of the cell that it comes from. That share
    is rounded off within `smoothing` of empty and of full. With `by_thickness`, the thickness of
    that cell alone counts as well, and not the mean of the two.
    """

    smoothing: float
    by_thickness: bool = False


@dataclass(frozen=True)
class FlowRules:
    """The choices on which programs differ when they turn cells into equations.

    - Without `upstream`, a run cannot go on once a cell is dry.
    - With `by_leakance`, vertical anisotropy belongs to the contact under a cell and not to the
      cell. The water table does not alter it, and conductivity does not alter it across a bed.
    - With `vertical_thins`, vertical flow crosses only the saturated part of the upper cell.
    - With `limits_falling`, water falls no faster into a cell once its head is below its top.
      With `perches`, it then falls only to the bottom of the upper cell, and only if the lower
      one thins.
    - With `skips_drained`, such a cell adds no resistance to the falling water.
    - With `counts_fixed_to_fixed`, a fixed head's flow includes that to other fixed heads.
    - With `frees_fixed_heads`, a cell's head is fixed only in the periods that list it.
    - With `empties`, a cell's storage gives no more water once the head is below its bottom.
    - `elastic` says how specific storage acts under a water table: not at all, on the water that
      the saturated part holds, or on the change of head times the saturated share.
    """

    upstream: Upstream | None = None
    by_leakance: bool = False
    vertical_thins: bool = False
    limits_falling: bool = False
    perches: bool = False
    skips_drained: bool = False
    counts_fixed_to_fixed: bool = False
    frees_fixed_heads: bool = False
    empties: bool = False
    elastic: Literal["not at all", "saturated part", "saturated share"] = "not at all"


@dataclass(frozen=True)
class Barriers:
    """Thin walls between `pairs` of cells. `leakance` is each one's conductivity over its width."""

    pairs: np.ndarray
    leakance: np.ndarray


@dataclass(frozen=True)
class Omissions:
    """Phrases that name, for the user, what a reader left out of an aquifer's flow.

    `parts` are whole packages or models, `options` are settings that the reader ignored, and
    `inputs` are data that it could not read.
    """

    parts: Sequence[str] = ()
    options: Sequence[str] = ()
    inputs: Sequence[str] = ()


@dataclass(frozen=True)
class OmittedBoundary:
    """A reader could not express this boundary, but knows its `nature` and its `cells`."""

    nature: Nature
    cells: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Aquifer:
    """Cells joined by connections, with their boundaries, periods and transport medium.

    `properties` holds the model's own value of everything that a run may change. A simulator
    puts a `derived` property, worked out from those, in the place of the one with its name.

    `boundaries` and `fixed_heads` hold one item for each period, under the user's label for the
    boundary. `connections` join only active cells.

    `readings` holds those of the model's own `output` quantities that the reader could express.

    What the reader could not express is recorded in `omissions`, `transport_omissions` and
    `omitted_boundaries`. An aquifer with any of those is only an approximation of its model.
    A reader that omits a boundary must also name it among the omissions.

    `identity` holds plain values that change whenever the aquifer does, for the keys of caches.

    A reader passes a function for each field that is slow to read or may fail. A deck that only
    the real programs can run is then never read in full.
    """

    periods: tuple[Period, ...]
    cells: Lazy[Cells] = Lazy()
    connections: Lazy[Connections] = Lazy()
    properties: Lazy[Mapping[str, Property]] = Lazy()
    boundaries: Lazy[Mapping[str, Sequence[BoundaryEntries]]] = Lazy(dict)
    fixed_heads: Lazy[Mapping[str, Sequence[FixedHeadSetting]]] = Lazy(dict)
    barriers: Lazy[Barriers | None] = Lazy()
    transport: Lazy[TransportMedium | None] = Lazy()
    derived: Lazy[Mapping[str, Drawn]] = Lazy(dict)
    omissions: Lazy[Omissions] = Lazy(Omissions)
    transport_omissions: Lazy[Sequence[str]] = Lazy(())
    omitted_boundaries: Lazy[Mapping[str, OmittedBoundary]] = Lazy(dict)
    readings: Lazy[Mapping[Quantity, Reading]] = Lazy(dict)
    rules: FlowRules = FlowRules()
    identity: object = None

    @property
    def fixed_cells(self) -> np.ndarray:
        """The cells whose head is fixed at some time."""
        settings = (setting for periods in self.fixed_heads.values() for setting in periods)
        return np.concatenate([np.zeros(0, int), *(setting.cells for setting in settings)])
