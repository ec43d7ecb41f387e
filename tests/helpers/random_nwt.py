"""Seeded decks that add MODFLOW-NWT, dry cells, FHB, ETS and DRT to the random flow decks."""

from pathlib import Path

import numpy as np

from gwcv.decks.reading import read_deck
from helpers.random_flow import random_flow_model
from helpers.random_streams import add_streams
from helpers.random_transport import linked_flow, transport_model

FURTHER = ("FHB", "ETS", "DRT")
_UNITS = {"FHB": 83, "ETS": 84, "DRT": 85}


def further_model(folder, seed, flow=(), **chosen):
    """FloPy's model, and the text of each package that is written by hand.

    Keywords override the draws, and `flow` those of `random_flow_model`.
    """
    rng = np.random.default_rng([seed, 2])
    options = {
        "package": rng.choice(["UPW", "UPW", "UPW", "LPF", "BCF"]),
        "further": [kind for kind in FURTHER if rng.random() < 0.6],
        "averages": rng.random() < 0.5,
        "dry": rng.random() < 0.7,
        "ramp": rng.choice(["", "SPECIFY 0.01", "OPTIONS\nSPECIFY 0.4 0\nEND"]),
        "named": rng.random() < 0.4,
        "returns": rng.random() < 0.8,
    } | chosen
    model = random_flow_model(folder, seed, **{"package": options["package"]} | dict(flow))
    _change_layers(model, rng, options)
    writer = _Writer(model, rng, options)
    writers = {"FHB": writer.flows_and_heads, "ETS": writer.evaporation, "DRT": writer.drains}
    texts = {kind: writers[kind]() for kind in options["further"]}
    if options["package"] == "UPW":
        model.nwt.thickfact = rng.choice([1e-5, 1e-3])
        if options["dry"] and model.upw.laytyp.array[0]:
            _raise_bottom(model, rng)
        texts["heading"] = options["ramp"]
    return model, texts


def write_further(model, texts):
    model.write_input()
    folder = Path(model.model_ws)
    with (folder / "flow.nam").open("a") as names:
        for kind in filter(texts.get, FURTHER):
            (folder / f"own.{kind}").write_text(texts[kind])
            names.write(f"{kind} {_UNITS[kind]} own.{kind}\n")
    if model.get_package("WEL") and (ramp := texts.get("heading")):
        comment, counts, *rest = (folder / "flow.wel").read_text().splitlines()
        lines = [ramp, counts] if "OPTIONS" in ramp else [counts, ramp]
        (folder / "flow.wel").write_text("\n".join([comment, *lines, *rest, ""]))


def further_deck(folder, seed, flow=(), streams=False, **chosen):
    write_further(*further_model(folder, seed, flow, **chosen))
    if streams:
        return add_streams(folder, seed)
    return read_deck(folder / "flow.nam", None)


def further_plume_deck(folder, seed, flow=(), **chosen):
    """A deck with transport, and with only what MT3DMS takes from the link file as it should."""
    plain = {"further": ["FHB", "DRT"][: seed % 3], "returns": False}
    model, texts = further_model(folder, seed, linked_flow(seed) | dict(flow), **plain | chosen)
    places = []
    if "FHB" in texts:
        rows = [
            line.split()
            for line in texts["FHB"].partition(_line(_UNITS["FHB"], 2, 0))[2].splitlines()
        ]
        places = [([int(index) - 1 for index in row[:3]], 23) for row in rows[:3]]
    transport_model(model, seed, places=places, uptake=-1.0).write_input()
    write_further(model, texts)
    return read_deck(folder / "flow.nam", folder / "transport.nam")


def _change_layers(model, rng, options):
    layers = model.get_package({"BCF": "BCF6"}.get(options["package"], options["package"]))
    codes = rng.integers(3, size=model.nlay) * options["averages"]
    if options["package"] == "BCF":
        # The last method needs a layer whose transmissivity follows its head.
        layers.intercellt = codes + (codes == 2) * np.isin(layers.laycon.array, (1, 3))
        return
    layers.layavg = codes
    if options["package"] == "UPW":
        # MODFLOW-NWT misplaces specific yields unless the convertible layers come first.
        layers.laytyp = np.sort(layers.laytyp.array)[::-1]


def _listed_cells(model, *kinds):
    packages = filter(None, map(model.get_package, kinds))
    lists = (rows for package in packages for rows in package.stress_period_data.data.values())
    return [tuple(row)[:3] for rows in lists for row in rows]


def _raise_bottom(model, rng):
    """Lift the top layer's bottom to about the water table in places, and under its wells."""
    chance = np.full(model.bas6.ibound.shape, 0.5)
    for cell in _listed_cells(model, "WEL"):
        chance[cell] = 1
    # MODFLOW-NWT stops at a boundary whose level is below its cell.
    for cell in _listed_cells(model, "RIV", "DRN", "GHB", "CHD"):
        chance[cell] = 0
    raised = (rng.random(chance.shape) < chance)[0] & (model.bas6.ibound.array[0] > 0)
    top, bottom = model.dis.top.array, model.dis.botm.array
    lifted = rng.uniform(3, 10, top.shape).round(1)
    model.dis.top = np.where(raised, np.maximum(top, lifted + 3), top)
    bottom[0] = np.where(raised, lifted, bottom[0])
    model.dis.botm = bottom


def _line(*fields):
    return "".join(f" {field:9.6g}" for field in fields) + "\n"


class _Writer:
    """Every line suits both fixed and free format."""

    def __init__(self, model, rng, options):
        self.model, self.rng, self.options = model, rng, options
        self.shape, self.head = model.bas6.ibound.shape, model.bas6.strt.array

    def _cells(self, count):
        chosen = self.rng.integers(np.prod(self.shape), size=count)
        return np.transpose(np.unravel_index(chosen, self.shape))

    def _flags(self, period, count):
        return np.where((self.rng.random(count) < 0.5) | (period == 0), 1, -1)

    def flows_and_heads(self):
        """The tables may end before the deck does, and hold an auxiliary variable."""
        rng, unit, count = self.rng, _UNITS["FHB"], int(self.rng.choice([1, 3, 5]))
        times = np.append(0, np.cumsum(rng.uniform(0.25, 0.5, count - 1))) * 4 / (count + 1)
        flowing, fixed = self._cells(3), self._cells(rng.integers(3))
        extra = rng.integers(2)
        text = _line(count, 3, len(fixed), rng.integers(2), 0, extra, 0) + "SALT 0.5\n" * extra
        text += _line(unit, self.model.dis.perlen.array.sum(), 0) + _line(*times.round(3))
        text += _line(unit, 2, 0)
        text += "".join(_line(*c + 1, 0, *rng.uniform(-5, 8, count).round(1)) for c in flowing)
        text += (_line(unit, 1, 0) + _line(*range(count)) * 3) * extra
        text += _line(unit, 1, 0) * bool(len(fixed))
        for cell in fixed:
            heads = self.head[tuple(cell)] + rng.uniform(-0.5, 0.5, count)
            text += _line(*cell + 1, 0, *heads.round(2))
        return text

    def _array(self, low, high, whole=False):
        values = self.rng.uniform(low, high, self.shape[1:])
        rows = np.floor(values) if whole else values.round(5)
        return "INTERNAL 1 (FREE) -1\n" + "".join(_line(*row) for row in rows)

    def evaporation(self):
        rng, named = self.rng, self.options["named"]
        option, segments = rng.integers(1, 4, 2)
        text = _line(option, 0, named, segments) + "MOST ETS 0.003 1\nNONE ALL\n" * named
        for period in range(self.model.nper):
            flags = self._flags(period, 5)
            parts = [
                self._array(5, 9),
                "MOST\n" if named else self._array(0, 4e-3),
                self._array(2, 4),
                self._array(0, self.shape[0] + 1, whole=True) * int(option == 2),
                "".join(
                    self._array((n + 0.5) / segments, (n + 1.4) / segments)
                    + self._array(0.5 - 0.4 * n, 0.9 - 0.4 * n)
                    for n in range(segments - 1)
                ),
            ]
            text += _line(*flags)
            text += "".join(part for part, flag in zip(parts, flags, strict=True) if flag > 0)
        return text

    def _drain_list(self, count):
        rng, text = self.rng, ""
        for cell, receiver in zip(self._cells(count), self._cells(count), strict=True):
            level = self.head[tuple(cell)] + rng.uniform(-2, 0.5)
            row = [*cell + 1, round(level, 2), round(rng.uniform(5, 60), 1)]
            if self.options["returns"]:
                row += [*receiver + 1, round(rng.random(), 2)] if rng.random() < 0.75 else [0] * 4
            text += _line(*row)
        return text

    def drains(self):
        named = self.options["named"]
        text = _line(9, 0, named, 2).rstrip() + " RETURNFLOW" * self.options["returns"] + "\n"
        if named:
            text += "TILES DRT 0.5 2\n" + self._drain_list(2)
        for period in range(self.model.nper):
            (given,) = self._flags(period, 1) > 0
            text += _line(4 if given else -1, named) + self._drain_list(4 * given)
            text += "TILES\n" * named
        return text
