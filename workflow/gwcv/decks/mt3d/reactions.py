"""Read and patch MT3D's reaction package: the sorption and decay of each species."""

import numpy as np

from gwcv.aquifer.properties import Properties, of_species
from gwcv.aquifer.transport import DecayRates
from gwcv.decks.mt3d.basic import BasicTransport
from gwcv.decks.text.arrays import Array, Units, replaced, stacked
from gwcv.decks.text.fortran import Edit

_FIRST_ORDER, _MONOD, _CHAIN, _ZERO_ORDER = 1, 2, 3, 100
_DUAL_DOMAIN, _DUAL_SORBING = 5, 6


class Reactions:
    """The contents of the RCT package. A deck without one has flags of zero, and no terms.

    `terms` holds its arrays, by name and by species from zero. A term is an array for each layer
    or, in the old form, one array with a value for each layer.
    """

    def __init__(self, units: Units, basic: BasicTransport) -> None:
        self.shape = shape = basic.status.shape
        self.flags: tuple[int, ...] = (0,) * 5
        self.terms: dict[tuple[str, int], tuple[Array, ...]] = {}
        rct = units.optional("RCT")
        if rct is None:
            return
        start = rct.position
        flags = rct.fixed("(4I10)", 4, required=2)
        rct.position = start
        self.flags = (*map(int, flags), int(rct.fixed("(5I10)", 5, required=0)[4]))
        self._flags_span = rct.since(start)
        isotherm, reaction, form, reads_sorbed, coupled = self.flags
        sorbs, dual = isotherm != 0, abs(isotherm) in (_DUAL_DOMAIN, _DUAL_SORBING)
        reacts = reaction in (_FIRST_ORDER, _MONOD, _CHAIN, _ZERO_ORDER)
        counts = {
            "bulk density": int(coupled == 2 or isotherm not in (0, _DUAL_DOMAIN)),
            "immobile porosity": int(dual),
            "sorbed concentration": basic.species if sorbs and reads_sorbed else 0,
            "sorption": basic.species if sorbs else 0,
            "immobile sorption": basic.species if isotherm < 0 else 0,
            "second constant": basic.species if sorbs else 0,
            "decay": basic.species if reacts else 0,
            "sorbed decay": basic.species if reacts else 0,
            "half saturation": basic.species if reaction == _MONOD else 0,
        }
        shapes = [shape[1:]] * shape[0] if form >= 2 else [shape[:1]]
        for name, count in counts.items():
            for species in range(count):
                self.terms[name, species] = tuple(units.mt3d_array(rct, size) for size in shapes)

    @property
    def needs_usgs(self) -> bool:
        isotherm, reaction, _, _, coupled = self.flags
        return isotherm < 0 or reaction in (_MONOD, _CHAIN) or coupled != 0

    def by_cell(self, name: str, species: int = 0) -> np.ndarray:
        """Return a term's value in every cell."""
        values = stacked(self.terms[name, species])
        layers, rows, columns = self.shape
        return np.broadcast_to(values.reshape(layers, -1), (layers, rows * columns)).ravel()

    @property
    def properties(self) -> dict[str, np.ndarray]:
        """The sorption and decay that can be calibrated, by the name of each one's property."""
        isotherm, reaction = self.flags[:2]
        has = {
            "sorption": isotherm not in (0, _DUAL_DOMAIN),
            "decay": reaction in (_FIRST_ORDER, _CHAIN),
        }
        return {of_species(*term): self.by_cell(*term) for term in self.terms if has.get(term[0])}

    def decay_rates(self, species: int) -> DecayRates:
        """Return the deck's own rates of decay for a species."""
        return DecayRates(self.by_cell("decay", species), self.by_cell("sorbed decay", species))

    def edits(self, properties: Properties) -> list[Edit]:
        """Return the edits that give sorption and decay these values."""
        named = {term: of_species(*term) for term in self.terms if term[0] in ("sorption", "decay")}
        new = {term: properties[name] for term, name in named.items() if name in properties}
        for (name, species), rate in list(new.items()):
            if name == "decay":
                multiple, constant = self.decay_rates(species).following(rate)
                new["sorbed decay", species] = rate * multiple + constant
        if self.flags[2] >= 2 or not new:
            return [
                edit for term, values in new.items() for edit in replaced(self.terms[term], values)
            ]
        # One value for each layer cannot hold zones, and the package has one form throughout.
        flags = (*self.flags[:2], 2, *self.flags[3:])
        edits = [(self._flags_span, "".join(f"{flag:10}" for flag in flags) + "\n")]
        for term, (array,) in self.terms.items():
            values = new[term] if term in new else self.by_cell(*term)
            edits += array.overwritten("".join(map(array.text_for, values.reshape(self.shape))))
        return edits
