"""Translate a MODFLOW 6 deck's transport into a medium, and name what that leaves out."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gwcv.aquifer.grid import StructuredGrid
from gwcv.aquifer.properties import Drawn, Values, of_species
from gwcv.aquifer.timing import Period
from gwcv.aquifer.transport import Advection, DecayRates, Ellipsoids, Species, TransportMedium
from gwcv.decks.mf6 import geometry
from gwcv.decks.mf6.arrays import Arrays
from gwcv.decks.mf6.blocks import Package, bare
from gwcv.decks.mf6.input import Mf6Input
from gwcv.decks.mf6.omissions import FLOW_BLOCKS, listed_blocks, short, unknown_input
from gwcv.decks.mf6.simulation import Mf6Model
from gwcv.decks.mf6.solute_sources import SpeciesSources

# The blocks of each kind of file, with the keywords or arrays that each block may hold.
_BLOCKS: dict[str, dict[str, str | None]] = {
    **{kind: FLOW_BLOCKS[kind] for kind in ("DIS6", "DISV6", "DISU6", "IC6")},
    "GWT6": {"OPTIONS": "LIST NETCDF_MESH2D NETCDF_STRUCTURED", "PACKAGES": None},
    "OC6": {"OPTIONS": "BUDGET BUDGETCSV CONCENTRATION", "PERIOD": "SAVE PRINT"},
    # The limit on the Courant number acts only on adaptive steps.
    "ADV6": {"OPTIONS": "SCHEME ATS_PERCEL"},
    "DSP6": {"OPTIONS": "XT3D_OFF", "GRIDDATA": "DIFFC ALH ALV ATH1 ATH2 ATV"},
    "MST6": {
        "OPTIONS": "FIRST_ORDER_DECAY SORPTION SORBTION SORBATE",
        "GRIDDATA": "POROSITY DECAY DECAY_SORBED BULK_DENSITY DISTCOEF SP2",
    },
    "SSM6": {"OPTIONS": "", "SOURCES": None, "FILEINPUT": ""},
    # The flows here have no imbalance to correct.
    "FMI6": {"OPTIONS": "FLOW_IMBALANCE_CORRECTION", "PACKAGEDATA": ""},
    "CNC6": listed_blocks(""),
    "SRC6": listed_blocks(""),
}
_SCHEMES = {
    "UPSTREAM": Advection("upstream"),
    "CENTRAL": Advection("central"),
    "TVD": Advection("TVD"),
}
# Each dispersivity in the order of `Ellipsoids`, and the one that it equals if it is not given.
_DISPERSIVITIES = {"ALH": "", "ATH1": "", "ATH2": "ATH1", "ALV": "ALH", "ATV": "ATH2"}


def _is_same_grid(first: Package, second: Package) -> bool:
    """Tell whether two packages give the same cells and connections, wherever they are placed."""
    texts = ([b.text for b in own.blocks if b.name != "OPTIONS"] for own in (first, second))
    if next(texts) == next(texts):
        return True
    return all(
        np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-9, atol=1e-12)
        for a, b in zip(_measures(first), _measures(second), strict=True)
    )


def _measures(package: Package) -> Iterator[np.ndarray]:
    grid = geometry.read_grid(package)
    links = grid.connections().among(grid.active.ravel())
    yield np.sign(geometry.read_domain(package))
    yield from (
        np.broadcast_to(a, grid.shape)[grid.active] for a in (grid.top, grid.bottom, grid.area)
    )
    yield from (links.first, links.second, links.vertical, links.width, links.lengths)
    yield from (np.zeros(len(links)) if a is None else a for a in (links.angle, links.staggered))


class _TransportModel:
    """The arrays and options of one species' model."""

    def __init__(self, model: Mf6Model, shape: tuple[int, ...]) -> None:
        packages = model.having("MST6", "DSP6", "ADV6")
        blocks = (block for package in packages for block in package.named("GRIDDATA"))
        self.arrays = {n: a.values for block in blocks for n, a in Arrays(block, shape).items()}
        self.options = {key: words for own in packages for key, words in own.options.items()}
        self.none = np.zeros(np.prod(shape))
        self.disperses = bool(self.arrays.keys() & {"DIFFC", *_DISPERSIVITIES})
        self.scheme = self._word("SCHEME", "UPSTREAM") if model.having("ADV6") else None
        isotherms = (
            self._word(key, "LINEAR") for key in ("SORPTION", "SORBTION") if key in self.options
        )
        self.isotherm = next(isotherms, None)

    def _word(self, option: str, default: str) -> str:
        return bare((self.options.get(option) or [default])[0])

    def array(self, name: str) -> np.ndarray:
        """Return an array, or what MODFLOW takes in its place."""
        other = _DISPERSIVITIES.get(name)
        return self.arrays.get(name, self.array(other) if other else self.none)


class MediumTranslator:
    """The deck's transport models, of which it must have at least one.

    Every isotherm is taken as linear, and decay of zero order is left out. All species take the
    advection, dispersivities, porosity and bulk density of the first model that has each.
    """

    def __init__(self, deck: Mf6Input) -> None:
        self._deck = deck
        self._models = [_TransportModel(model, deck.grid.shape) for model in deck.transports]

    @cached_property
    def _sources(self) -> list[SpeciesSources]:
        return [SpeciesSources(self._deck, n) for n in range(len(self._models))]

    def medium(self) -> TransportMedium:
        deck, models = self._deck, self._models
        scheme = next((model.scheme for model in models if model.scheme), None)
        return TransportMedium(
            tuple(Period(period.steps, steady=False) for period in deck.periods),
            (),
            tuple(map(self._species, range(len(models)))),
            deck.grid.active.ravel(),
            (deck.grid.top - deck.grid.bottom).ravel(),
            deck.can_dry.ravel(),
            _SCHEMES.get(scheme, _SCHEMES["TVD"]) if scheme else None,
            self._ellipsoids(),
            next((model.array("BULK_DENSITY") for model in models if model.isotherm), None),
            is_coupled=True,
        )

    def _species(self, number: int) -> Species:
        model, decay = self._models[number], None
        if of_species("decay", number) in self._deck.properties:
            decay = DecayRates(model.array("DECAY"), model.array("DECAY_SORBED"))
        sources = self._sources[number].periods
        return Species(sources, diffusion=model.arrays.get("DIFFC"), decay=decay)

    def _ellipsoids(self) -> Ellipsoids | None:
        if not any(model.disperses for model in self._models):
            return None
        model = max(self._models, key=lambda own: ("ALH" in own.arrays, own.disperses))
        leader = model.array("ALH")

        def following(own: np.ndarray) -> Values:
            """The others keep their ratio to ALH, and stay as they are where it is zero."""
            if "ALH" not in model.arrays:
                return own
            ratio = np.divide(
                own, leader, out=1.0 * (own is leader) + model.none, where=leader != 0
            )
            return Drawn("dispersivity", np.arange(len(own)), ratio, own * (leader == 0))

        along, beside, above, along_vertical, across_vertical = (
            following(model.array(name)) for name in _DISPERSIVITIES
        )
        return Ellipsoids(
            along,
            beside,
            above,
            along_vertical,
            across_vertical,
            np.reshape(self._deck.grid.centres, (2, -1)),
            has_axes=isinstance(self._deck.grid, StructuredGrid),
            upstream_faces="NEWTON" in self._deck.flow.options,
            cross_terms="XT3D_OFF" not in model.options,
        )

    def omissions(self) -> list[str]:
        """List every reason why the medium is not exact."""
        found = [phrase for model in self._deck.transports for phrase in self._unknown(model)]
        if "GWT6-GWT6" in self._deck.simulation.settings("EXCHANGES"):
            found.append("the GWT-GWT exchange")
        for model in self._models:
            if model.scheme and model.scheme not in _SCHEMES:
                found.append(f"advection by {model.scheme}")
            if model.isotherm not in ("LINEAR", None):
                found.append(f"the {model.isotherm.title()} isotherm")
            needed = ["BULK_DENSITY", "DISTCOEF"] if model.isotherm else []
            if "FIRST_ORDER_DECAY" in model.options:
                needed += ["DECAY", "DECAY_SORBED"] if model.isotherm else ["DECAY"]
            found += [f"MST with no {name} array" for name in needed if name not in model.arrays]
        # Flow and the other schemes never use those distances.
        measures = any(model.disperses or model.scheme == "TVD" for model in self._models)
        if measures and any(map(self._has_own_heights, [self._deck.flow, *self._deck.transports])):
            found.append("dispersion or TVD with a vertical CL12 that is not half the thickness")
        found += [f"species that differ in {name}" for name in self._differences()]
        found += [phrase for own in self._sources for phrase in own.omitted]
        return list(dict.fromkeys(found))

    def _unknown(self, model: Mf6Model) -> Iterator[str]:
        yield from unknown_input(model, _BLOCKS["GWT6"], "the transport model")
        for package in model.packages:
            if package.kind in _BLOCKS:
                yield from unknown_input(package, _BLOCKS[package.kind], short(package.kind))
            elif package.kind != "OBS6":
                yield f"the {short(package.kind)} package"
        if not model.having("MST6"):
            yield "transport without the MST package"
        if not _is_same_grid(model.discretisation, self._deck.flow.discretisation):
            yield "a transport grid that differs from the flow grid"

    def _has_own_heights(self, model: Mf6Model) -> bool:
        """Tell whether DISU puts the faces above and below a cell other than half way from it."""
        if (package := model.discretisation).kind != "DISU6":
            return False
        grid, sizes = self._deck.grid, (package.count("NJA"),)
        arrays = Arrays(package.block("CONNECTIONDATA"), sizes, IAC=(package.count("NODES"),))
        own = np.repeat(np.arange(grid.size), arrays["IAC"].values.astype(int))
        used = (np.diff(own, prepend=-1) == 0) & (arrays["IHC"].values == 0) & grid.active.flat[own]
        halves = (grid.top - grid.bottom).flat[own[used]] / 2
        return not np.allclose(arrays["CL12"].values[used], halves, rtol=1e-5, atol=0)

    def _differences(self) -> Iterator[str]:
        models, active = self._models, self._deck.grid.active.ravel()
        shared = {
            "advection": [model.scheme for model in models],
            "porosity": [model.array("POROSITY")[active] for model in models],
            "dispersivity": [
                [own.array(name)[active] for name in _DISPERSIVITIES] for own in models
            ],
            "their use of XT3D": ["XT3D_OFF" in own.options for own in models if own.disperses],
            "bulk density": [own.array("BULK_DENSITY")[active] for own in models if own.isotherm],
        }
        for name, values in shared.items():
            if not all(np.array_equal(own, values[0]) for own in values[1:]):
                yield name
