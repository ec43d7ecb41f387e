"""A deck that the built-in simulator can run, as close to the real one as it allows."""

import copy
from dataclasses import replace

import numpy as np

from gwcv.decks.deck import Deck, Properties, Property
from gwcv.decks.fixed_heads import FixedHeads
from gwcv.decks.layers import LayerFlow
from gwcv.decks.mf6.deck import Mf6Deck
from gwcv.decks.mf2005 import Mf2005Deck
from gwcv.decks.mt3d import Transport
from gwcv.decks.quantities import kind_of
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


def nearest_mt3d(own: Transport | None) -> Transport | None:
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
        self.texts, self.periods, grid = {}, real.periods, real.grid
        self.carried: dict[str, Carried] = {}
        self.properties = {
            name: own
            for name, own in real.properties.items()
            if kind_of(name) not in ("level", "conductance", "pumping")
        }
        self.packaged = own_entries(real)
        passing = np.zeros(grid.size, bool)
        if isinstance(real, Mf2005Deck):
            layout, layers, transport = real.layout, real.layers, nearest_mt3d(real.transport)
            if isinstance(layers, LayerFlow) and layers.newton.any():
                layers = replace(layers, options=layers.options | modflow6.FULL_VERTICAL)
        else:
            assert isinstance(real, Mf6Deck)
            layout, layers, transport = modflow6.layout(real), modflow6.layers(real), None
            passing = modflow6.passing_through(real)
            if real.transports:
                transport = solutes = modflow6.Mf6Transport(real)
                self.packaged = solutes.flushing + self.packaged
                self.properties = {
                    name: own
                    for name, own in self.properties.items()
                    if kind_of(name) not in _OF_SOLUTES
                } | solutes.solutes

        full, bottom = layout.thickness.ravel(), grid.bottom.ravel()
        thins = np.repeat(layers.thins, grid.plan_size) & ~passing
        converts = np.repeat(layers.converts, grid.plan_size)
        # BCF's unconfined layer has no top.
        depth = np.clip(survey.heads - bottom, _THINNEST * full, np.where(converts, full, np.inf))
        saturated = np.where(
            thins, np.maximum(np.nan_to_num(depth).mean(axis=0), _THINNEST * full), full
        )
        conductivity = properties.get("conductivity", real.properties["conductivity"].values)
        wet = np.isfinite(survey.heads).any(axis=0) | real.fixed_head.ravel()
        wet &= conductivity > 0
        active = (wet | passing).reshape(grid.shape)
        start = np.where(
            np.isfinite(survey.starting_head), survey.starting_head, bottom + saturated
        )

        top = grid.top
        if not water_table:
            top = np.where(thins, bottom + saturated, top.ravel()).reshape(grid.shape)
            self._drain_at_the_water_table(
                ~converts | (survey.heads < grid.top.ravel()).any(axis=0)
            )
            layers = replace(layers, thins=layers.thins & False, converts=layers.converts & False)
        self.grid = replace(layout.grid, top=top, active=active)
        self.layout = replace(layout, grid=self.grid, starting_head=start.reshape(grid.shape))
        self.layers = layers
        if transport and not water_table:
            basic = transport.basic
            thickness = np.where(thins.reshape(grid.shape), top - grid.bottom, basic.thickness)
            transport.basic = replace(basic, thickness=thickness, convertible=layers.thins)
        self.transport = transport
        if passing.any():
            self._pass_through(passing, float(np.median(conductivity[wet])))
        self.packaged += [
            stand_in(real, n, survey, conductivity * saturated * wet) for n in survey.flows
        ]
        self._bound(real, wet.reshape(grid.shape))

    def _drain_at_the_water_table(self, holds_it: np.ndarray) -> None:
        """A confined cell's storage includes any specific yield that it is given."""
        if own := self.properties.get("specific_yield"):
            every = np.arange(len(own.cells))
            self.carried["specific_yield"] = Carried(
                ("specific_yield",), every, holds_it[own.cells]
            )

    def _pass_through(self, passing: np.ndarray, conductivity: float) -> None:
        """Such a cell holds nothing, and conducts only downwards."""
        given = {"conductivity": _SLIGHT * conductivity, "anisotropy": _SLIGHT**1.5}
        given |= {"porosity": _SLIGHT, "specific_storage": 0.0, "specific_yield": 0.0}
        picked = np.where(passing, len(passing), np.arange(len(passing)))
        for name in given.keys() & self.properties.keys():
            scale = self.carried[name].scale if name in self.carried else 1.0
            self.carried[name] = Carried((name, np.array([given[name]])), picked, scale)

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
