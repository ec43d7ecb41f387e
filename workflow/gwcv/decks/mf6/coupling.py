"""Join a transport simulation that reads saved flows (FMI) to its flow simulation.

The deck is then one simulation, which is read, patched and delivered like any other, and which
cannot read a stale budget file.
"""

from collections.abc import Mapping

import numpy as np

from gwcv.decks.mf6.blocks import Package, bare, block_text, body_text
from gwcv.decks.mf6.clock import CALENDAR_OPTIONS, Clock, following_series, without_later_periods
from gwcv.decks.mf6.files import SIMULATION
from gwcv.decks.mf6.simulation import Simulation
from gwcv.decks.text.files import patched
from gwcv.decks.text.fortran import Edit
from gwcv.errors import InputError

_EXCHANGE = "gwcv-{}.gwfgwt"


def joined(texts: Mapping[str, str], first: str, second: str) -> dict[str, str]:
    """Return the files of one simulation that holds both flow and transport.

    `first` and `second` are the texts of the flow's and the transport's simulation name files.
    """
    flows, solutes = (Simulation({**texts, SIMULATION: text}) for text in (first, second))
    flow, transports = flows.flow, solutes.having("GWT6")
    if flows.having("GWT6") or solutes.having("GWF6") or not transports:
        raise InputError(
            "[model] transport must name a simulation with transport (GWT) and no flow model, and "
            "[model] flow one with no transport. If one simulation holds both, remove [model] "
            "transport."
        )
    _check_steps(flows, solutes)
    # Two simulations may well have given their models the same name.
    names = {m.name: f"{m.name[:13]}_T" if m.name == flow.name else m.name for m in transports}
    blocks = {
        "OPTIONS": [line for line in flows.lines("OPTIONS") if bare(line[0]) != "HPC6"],
        "TIMING": solutes.lines("TIMING"),
        "MODELS": [["GWF6", flow.file, flow.name]]
        + [["GWT6", model.file, names[model.name]] for model in transports],
        "EXCHANGES": [
            ["GWF6-GWT6", _EXCHANGE.format(n), flow.name, name]
            for n, name in enumerate(names.values())
        ],
        "SOLUTIONGROUP 1": [["IMS6", flows.solver(flow).file, flow.name]]
        + [["IMS6", solutes.solver(model).file, names[model.name]] for model in transports],
    }
    edits = without_later_periods([flow], len(Clock(flows).rows))
    edits += _shared_calendar(flows.timing, solutes.timing)
    edits += [
        (block.whole, "")
        for model in transports
        for package in model.having("FMI6")
        for block in package.named("PACKAGEDATA")
    ]
    result = patched(texts, edits) | {_EXCHANGE.format(n): "\n" for n in range(len(transports))}
    result[SIMULATION] = "".join(block_text(name, body_text(v)) for name, v in blocks.items())
    return result


def was_joined(simulation: Simulation) -> bool:
    """Tell whether the simulation came from `joined`."""
    return any(_EXCHANGE.format(0) in line for line in simulation.lines("EXCHANGES"))


def _shared_calendar(flow: Package, transport: Package) -> list[Edit]:
    """Return the edits that give the transport's timing file any unit and date that it lacks.

    They come from the flow's timing file, since the transport's will serve both models.
    """
    options = {key: flow.options[key] for key in CALENDAR_OPTIONS if key in flow.options}
    if options.keys() <= transport.options.keys():
        return []
    return [transport.with_options([key, *v] for key, v in (options | transport.options).items())]


def _check_steps(flows: Simulation, solutes: Simulation) -> None:
    """Refuse transport steps that would change the flow, since the flow model takes them on."""
    own, other = Clock(flows), Clock(solutes)
    periods = own.periods(flows.flow)
    constant = [period.steady and not following_series([flows.flow]) for period in periods]
    if constant == [True]:
        return
    if len(own.rows) != len(other.rows) or not np.allclose(
        [row[0] for row in own.rows], [row[0] for row in other.rows], rtol=1e-9, atol=0
    ):
        raise InputError(
            f"{own.package.file} and {other.package.file} give the flow and transport simulations "
            "different stress periods. Give both the same periods."
        )
    for n, (_, steps, growth) in enumerate(own.rows):
        _, other_steps, other_growth = other.rows[n]
        same = steps == other_steps and (steps == 1 or growth == other_growth)
        if not constant[n] and (not same or n in own.adaptive | other.adaptive):
            raise InputError(
                f"Flow changes within period {n + 1}, where {own.package.file} and "
                f"{other.package.file} give different time steps. gwcv runs flow and transport "
                "together, so give both the same steps, without ATS."
            )
