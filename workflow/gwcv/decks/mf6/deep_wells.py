"""Translate the multi-aquifer wells of a MODFLOW 6 deck."""

import numpy as np

from gwcv.aquifer.deep_wells import DeepWells, Overflow, screen_losses
from gwcv.aquifer.pools import Contacts
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.pools import PoolInput
from gwcv.decks.packages import Translated
from gwcv.decks.text.fortran import is_number

_OPTIONS = (
    *("PRINT_HEAD", "HEAD", "MAW_FLOW_REDUCE_CSV", "SHUTDOWN_THETA", "SHUTDOWN_KAPPA"),
    *("NO_WELL_STORAGE", "FLOW_CORRECTION", "FLOWING_WELLS"),
)
_WITH_THIEM = ("THIEM", "THEIM", "CUMULATIVE")
_WITH_SKIN = ("SKIN", "CUMULATIVE")


def translated(deck: Mf6Input, package: Package) -> Translated:
    given = PoolInput(deck, package, "NMAWWELLS", _OPTIONS)
    radius, base, starts = given.pools.numbers(1), given.pools.numbers(2), given.pools.words(3)
    given.lacks("starting heads from a time series", not all(map(is_number, starts)))
    heads, screens = given.over_steps(starts), _screens(given, radius[given.owner])
    np.minimum.at(base, given.owner, screens.bottom)
    # Only under-relaxation keeps MODFLOW from drawing a well down below its bottom.
    relaxes = "UNDER_RELAXATION" in map(bare, deck.flow.options.get("NEWTON", []))
    floor = np.where(relaxes, base, -np.inf)
    area = np.pi * radius**2 * ("NO_WELL_STORAGE" not in package.options)
    nothing, unset = np.zeros((given.count, 3)), np.full((given.count, 2), np.inf)
    first = {"WELL_HEAD": heads[..., None], "RATE": nothing[:, :1], "SHUT_OFF": nothing[:, :2]}
    first |= {"HEAD_LIMIT": unset[:, :1], "RATE_SCALING": unset, "FLOWING_WELL": nothing}
    settings = given.settings("WELL_HEAD", first)
    limit, scaling = (
        np.where(np.isinf(settings[key]), np.nan, settings[key])
        for key in ("HEAD_LIMIT", "RATE_SCALING")
    )
    overflow = settings["FLOWING_WELL"]
    flowing, limited = overflow[..., 1] > 0, np.isfinite(limit[..., 0])
    given.lacks("the SHUT_OFF setting", (limited & (settings["SHUT_OFF"][..., 0] > 0)).any())
    given.lacks("flowing wells with a HEAD_LIMIT", (limited & flowing).any())
    given.lacks("flowing wells that are capped again", (flowing[:-1] & ~flowing[1:]).any())
    undeclared = flowing.any() and "FLOWING_WELLS" not in package.options
    given.lacks("flowing wells without the FLOWING_WELLS option", undeclared)
    last_rims = _last_rims(np.where(flowing, overflow[..., 0], np.inf), given.idle)

    def in_step(step: int) -> DeepWells:
        return DeepWells(
            given.cells,
            heads[0],
            given.owner,
            screens,
            given.idle[step],
            given.held[step],
            floor,
            rate=settings["RATE"][step, :, 0],
            area=area,
            base=base,
            last_rim=last_rims[step],
            limit=limit[step, :, 0],
            intake=scaling[step, :, 0],
            ramp=scaling[step, :, 1],
            overflow=Overflow(*overflow[step].T),
            falls_freely="FLOW_CORRECTION" in package.options,
        )

    return given.translated(in_step, last_rims, *settings.values())


def _last_rims(rims: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """Return, for each step, the rim that each well had when it was last at work."""
    last = np.full(rims.shape, np.inf)
    for step in range(1, len(rims)):
        last[step] = np.where(idle[step - 1], last[step - 1], rims[step - 1])
    last[0] = rims[0]
    return last


def _screens(given: PoolInput, radius: np.ndarray) -> Contacts:
    """Split each screen's resistance into the part that follows the aquifer's K, and the rest."""
    equation = given.pools.words(4)[given.owner]
    for name in sorted({*equation} - {"SPECIFIED", "MEAN", *_WITH_THIEM, *_WITH_SKIN}):
        given.lacks(f"the {name} equation")
    top, bottom, skin, outer = (given.connections.numbers(given.after_cell + n) for n in range(4))
    mean, thiem, skinned = (np.isin(equation, some) for some in ("MEAN", _WITH_THIEM, _WITH_SKIN))
    # Under any other equation, the screen spans its cell.
    bottom = np.where(mean, np.maximum(bottom, given.bottom), given.bottom)
    top = np.where(mean, np.minimum(top, given.top), given.top)
    length = given.conducting(bottom, top)
    with np.errstate(all="ignore"):
        through_cell = np.where(thiem, np.log(np.sqrt(given.area / (8 * np.pi)) / radius), 0.0)
        through_skin = np.where(skinned, np.log(outer / radius), 0.0)
        lining, path = screen_losses(
            length, through_cell, through_skin, skin, given.horizontal_anisotropy
        )
        averaged = np.pi * (radius + outer) * length * skin / (outer - radius)
    lining = np.select([equation == "SPECIFIED", mean], [skin, averaged], lining)
    sideways, height = np.zeros(len(path), bool), top - bottom
    return Contacts(lining, path, sideways, bottom, height, given.has_water_table, given.is_newton)
