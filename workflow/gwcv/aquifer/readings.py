"""A Reading states what one of a model's own gauges reports, in no program's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

ReadingKind = Literal["head", "crossing", "inflow", "body"]


@dataclass(frozen=True)
class Reading:
    """A gauge reports its `offset`, plus its `factor` times a sum over some `places`.

    The `kind` tells what is summed, and so what the places count through:

    - "head" is the head in cells. The reading has no value while one of them is dry.
    - "crossing" is the flow along connections, from the first cell of each to the second.
    - "inflow" is the flow into the aquifer, at entries of the boundary with this `label`.
    - "body" is the total of what the water body with this `label` reports under some `names`.

    There are places for each period. They are None while the reading has no value.
    """

    kind: ReadingKind
    places: Sequence[np.ndarray | None]
    label: str = ""
    names: tuple[str, ...] = ()
    factor: float = 1.0
    offset: float = 0.0

    @property
    def lapses(self) -> bool:
        """Whether the reading has no value in some period."""
        return any(places is None for places in self.places)
