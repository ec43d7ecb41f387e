"""A deck that the built-in simulator can run, as close to the real one as it allows."""

import copy
from dataclasses import replace

import numpy as np

from gwcv.aquifer.properties import Properties, Property, kind_of
from gwcv.decks.deck import Deck
from gwcv.decks.mf6.deck import Mf6Deck
from gwcv.decks.mf2005.deck import Mf2005Deck
from gwcv.decks.mf2005.fixed_heads import FixedHeads
from gwcv.decks.mf2005.layers import LayerFlow
from gwcv.decks.mt3d.model import Mt3dModel
from gwcv.simulators.nearest import modflow6
from gwcv.simulators.nearest.stresses import (
    Carried,
    Lists,
    NearestBoundaries,
    own_entries,
    stand_in,
    sunk,
)
from gwcv.simulators.nearest.survey import Survey

_OF_SOLUTES = ("porosity", "dispersivity", "decay", "sorption", "source", "initial_plume")
# A cell that is wet at all counts as saturated to at least this share.
_THINNEST = 1e-3
# Stands for nothing, as a share of what is usual.
_SLIGHT = 1e-6


def nearest_mt3d(own: Mt3dModel | None) -> Mt3dModel | None:
    """TVD takes the place of particles. None if the built-in transport has nothing like it."""
    if own is None or not own.sources:
        return None
    basic, near = own.basic, copy.copy(own)
    if basic.mobile_species < basic.species or any(period.steady for period in basic.periods):
        return None
    near.basic = replace(basic, thinnest=0.0)
    if own.advection and own.advection.scheme == "particle tracking":
        near.advection = replace(own.advection, scheme="TVD")
        # TVD's steps are the shorter.
        periods = (
            replace(p, stepping=replace(p.stepping, most_steps=10 * p.stepping.most_steps))
            for p in basic.periods
        )
        near.basic = replace(near.basic, periods=tuple(periods))
    return near


class NearestDeck(Mf2005Deck):
    """It has no files. Cells that the survey found dry are inactive. Unless it keeps a
    `water_table`, each of the rest is confined, and as thick as the survey found it saturated.

    `carried` has the properties that are not simply the real deck's of the same name, and
    `packaged` the real packages.
    """

    def __init__(
        self, real: Deck, survey: Survey, properties: Properties, water_table: bool
    ) -> None:
        self.texts, self.entries, self.periods = {}, {}, real.periods
        self.carried: dict[str, Carried] = {}
        self.packaged = own_entries(real)
        self.properties = {
            name: own
            for name, own in real.properties.items()
            if kind_of(name) not in ("level", "conductance", "pumping")
        }
        grid = real.grid
        self._passing, self._yields = np.zeros(grid.size, bool), np.ones(grid.size, bool)
        if isinstance(real, Mf2005Deck):
            self._take_modflow2005(real)
        else:
            assert isinstance(real, Mf6Deck)
            self._take_modflow6(real)

        conductivity = properties.get("conductivity", real.properties["conductivity"].values)
        wet = (np.isfinite(survey.heads).any(axis=0) | real.fixed_head.ravel()) & (conductivity > 0)
        saturated = self._saturated(survey.heads).reshape(grid.shape)
        start = survey.starting_head.reshape(grid.shape)
        start = np.where(np.isfinite(start), start, grid.bottom + saturated)
        self.grid = replace(self.layout.grid, active=(wet | self._passing).reshape(grid.shape))
        self._store(real, survey.heads, saturated.ravel(), water_table)
        if not water_table:
            self._confine(saturated)
        self.layout = replace(self.layout, grid=self.grid, starting_head=start)
        if self._passing.any():
            self._pass_through(float(np.median(conductivity[wet])))
        transmissivity = conductivity * saturated.ravel() * wet
        self.packaged += [stand_in(real, name, survey, transmissivity) for name in survey.flows]
        self._bound(real, wet.reshape(grid.shape))

    def _take_modflow2005(self, real: Mf2005Deck) -> None:
        self.layout, self.transport = real.layout, nearest_mt3d(real.transport)
        self.layers = layers = real.layers
        if isinstance(layers, LayerFlow) and layers.newton.any():
            self.layers = replace(layers, options=layers.options | modflow6.FULL_VERTICAL)

    def _take_modflow6(self, real: Mf6Deck) -> None:
        self.layout, self.layers = modflow6.layout(real), modflow6.layers(real)
        self._passing, self._yields = modflow6.passing_through(real), modflow6.yielding(real)
        self.transport = None
        if real.transports:
            self.transport = transport = modflow6.Mf6Transport(real)
            self.packaged = transport.flushing + self.packaged
            of_flow = {n: p for n, p in self.properties.items() if kind_of(n) not in _OF_SOLUTES}
            self.properties = of_flow | transport.solutes

    def _in_cells(self, by_layer: np.ndarray) -> np.ndarray:
        return np.repeat(by_layer, self.layout.grid.plan_size) & ~self._passing

    def _saturated(self, heads: np.ndarray) -> np.ndarray:
        """The mean over the survey. BCF's unconfined layer has no top."""
        full = self.layout.thickness.ravel()
        most = np.where(self._in_cells(self.layers.converts), full, np.inf)
        depth = np.nan_to_num(np.clip(heads - self.layout.grid.bottom.ravel(), 0, most))
        thinned = np.maximum(depth.mean(axis=0), _THINNEST * full)
        return np.where(self._in_cells(self.layers.thins), thinned, full)

    def _store(
        self, real: Deck, heads: np.ndarray, saturated: np.ndarray, water_table: bool
    ) -> None:
        """The built-in simulator adds any specific yield to a confined cell's storage, and leaves
        specific storage out below a cell's top. MODFLOW 6 and NWT keep it there.
        """
        if not (own := self.properties.get("specific_yield")):
            return
        converts, top = self._in_cells(self.layers.converts), self.grid.top.ravel()
        topless = self._in_cells(self.layers.thins) & ~converts
        drains = self._yields & (topless | (converts & water_table) | (heads < top).any(axis=0))
        elastic, keeps = None, not isinstance(real, Mf2005Deck) or "UPW" in real.packages
        if water_table and keeps and "specific_storage" in real.properties:
            elastic = Carried(("specific_storage",), own.cells, (saturated * converts)[own.cells])
        every = np.arange(len(own.cells))
        self.carried["specific_yield"] = Carried(
            ("specific_yield",), every, drains[own.cells], elastic
        )

    def _confine(self, saturated: np.ndarray) -> None:
        grid, layers = self.grid, self.layers
        thins, never = self._in_cells(layers.thins).reshape(grid.shape), np.zeros_like(layers.thins)
        self.grid = replace(grid, top=np.where(thins, grid.bottom + saturated, grid.top))
        self.layers = replace(layers, thins=never, converts=never)
        if self.transport:
            basic = self.transport.basic
            thickness = np.where(thins, saturated, basic.thickness)
            self.transport.basic = replace(basic, thickness=thickness, convertible=never)

    def _pass_through(self, conductivity: float) -> None:
        """Such a cell holds nothing, and conducts only downwards."""
        given = {"conductivity": _SLIGHT * conductivity, "anisotropy": _SLIGHT**1.5}
        given |= {"porosity": _SLIGHT, "specific_storage": 0.0}
        picked = np.where(self._passing, self.grid.size, np.arange(self.grid.size))
        for name in given.keys() & self.properties.keys():
            self.carried[name] = Carried((name, np.array([given[name]])), picked)

    def _bound(self, real: Deck, wet: np.ndarray) -> None:
        lists = {
            kind: Lists(real, [own for own in self.packaged if own.kind == kind], wet.ravel())
            for kind in sorted({entries.kind for entries in self.packaged})
        }
        self.boundaries = boundaries = NearestBoundaries(real, lists, wet)
        for own in lists.values():
            self.carried |= own.carried
            self.properties |= dict.fromkeys(own.carried, Property(0.0 * own.cells, own.cells))
        if isinstance(real, Mf2005Deck):
            boundaries.fixed_heads, recharge = real.boundaries.fixed_heads, real.boundaries.recharge
            self.carried.pop("level:CHD", None)
            self.properties["level:CHD"] = boundaries.fixed_heads.level
        else:
            assert isinstance(real, Mf6Deck)
            boundaries.fixed_heads = FixedHeads(self.layout, boundaries.listed("CHD"))
            recharge = tuple(modflow6.recharge(real))
        boundaries.recharge = tuple(
            replace(period, cells=sunk(period.cells, wet)) if period.highest else period
            for period in recharge or ()
        )
