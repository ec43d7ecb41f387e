"""Wells that are open to several cells, and carry water between them."""

from dataclasses import dataclass

import numpy as np

from gwcv.aquifer.pools import Pools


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
