"""Wells that are open to several cells, and carry water between them."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.pools import Pools

_Real = np.ndarray | float


@dataclass(frozen=True)
class Overflow:
    """Water leaves a flowing well above its `rim`, through a `conductance` that may be zero.

    The conductance grows smoothly to its full value over the height of the `ramp`.
    """

    rim: np.ndarray
    conductance: np.ndarray
    ramp: np.ndarray


@dataclass(frozen=True)
class DeepWells(Pools):
    """Each well is asked to add water at a `rate`, which is negative for pumping.

    - A well stores water in the `area` of its bore. That holds none below its `base`, and
      starts the step with none above its `last_rim`, over which it could flow in the step before.
    - A well with a `limit` pumps or injects no more than it could with its water at that level.
    - A well with an `intake` and no limit pumps less as its level falls through the `ramp` above
      the intake, and injects less as its level rises through it. NaN stands for neither.
    - If water `falls_freely`, it flows no faster once it drops from the bottom of a screen.
    """

    rate: np.ndarray
    area: np.ndarray
    base: np.ndarray
    last_rim: np.ndarray
    limit: np.ndarray
    intake: np.ndarray
    ramp: np.ndarray
    overflow: Overflow
    falls_freely: bool

    @property
    def regulated(self) -> np.ndarray:
        curbed = np.isfinite(self.limit) | np.isfinite(self.intake)
        return np.asarray(curbed & (self.rate != 0) | (self.overflow.conductance > 0))


@dataclass(frozen=True)
class MultiNodeWells(Pools):
    """These are simpler wells, which store no water. Their `rate` and `limit` are as above.

    A screen is wet up to its cell's head, whatever the well's level. The equations hold only while
    both are above the `cell_bottom` of every entry.
    """

    rate: np.ndarray
    limit: np.ndarray
    cell_bottom: np.ndarray
    holds_over_step = True


def screen_losses(
    length: _Real, through_cell: _Real, through_skin: _Real, skin: _Real, anisotropy: _Real
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `lining` and the `path` of a screen's contact, by Thiem's equation.

    The water flows through the logarithms of two ratios of radii. The skin, whose conductivity is
    given, takes the place of as much of the aquifer.
    """
    girth = 2 * np.pi * length
    lining = np.where(through_skin != 0, np.divide(girth * skin, through_skin), np.inf)
    return lining, np.asarray((through_cell - through_skin) / (girth * np.sqrt(anisotropy)))
