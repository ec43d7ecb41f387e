"""Run a joined deck in stages, flow and then transport, so that steady flow is solved once.

In one simulation MODFLOW solves the flow again in every transport step. Here the flow takes one
step for each steady period and saves its results, which each transport model then reads (FMI).
"""

from collections.abc import Iterable, Mapping, Sequence

from gwcv.decks.mf6.blocks import Line, Package, bare, block_text, body_text
from gwcv.decks.mf6.clock import Clock, PeriodRow, following_series, input_packages
from gwcv.decks.mf6.coupling import was_joined
from gwcv.decks.mf6.files import SIMULATION
from gwcv.decks.mf6.simulation import Mf6Model, Simulation
from gwcv.decks.text.files import patched
from gwcv.decks.text.fortran import Edit, Span

_FLOW_TIMING = "gwcv-flow.tdis"
# Each of these transport packages needs the budget of the flow package that it follows.
_FOLLOWERS = ("LKT6", "SFT6", "MWT6", "UZT6")


def suits(simulation: Simulation, clock: Clock) -> bool:
    """Tell whether stages save time and change nothing. A deck that came coupled stays so."""
    flow, transports = simulation.flow, simulation.having("GWT6")
    if not was_joined(simulation) or flow.having("BUY6", "VSC6"):
        return False
    if not all(model.having("FMI6") for model in transports):
        return False
    if clock.adaptive:
        # Several species would each choose other steps than they do together.
        return len(transports) == 1
    return _flow_rows(flow, clock) != clock.rows


def name_files(simulation: Simulation, models: Iterable[str]) -> list[str]:
    """Name the simulations that run these models, in order.

    Each species has its own, since MODFLOW cannot open the saved flows twice.
    """
    return [_name_file(model) for model in simulation.models if model.name in models]


def _name_file(model: Mf6Model) -> str:
    return f"gwcv-run-{model.file}"


def staged(texts: Mapping[str, str], heads: str, flows: str) -> dict[str, str]:
    """Rewrite a run's files so that flow runs first, and each species then runs by itself.

    The flow model must save the files `heads` and `flows` in every step.
    """
    simulation = Simulation(texts)
    flow, clock = simulation.flow, Clock(simulation)
    timing = simulation.timing
    steady = [timing.with_options(w for w in timing.lines("OPTIONS") if bare(w[0]) != "ATS6")]
    steady += clock.rewritten(_flow_rows(flow, clock))
    files = {_FLOW_TIMING: patched(texts, steady)[timing.file]}
    for model in simulation.models:
        alone = simulation.only({model.name})
        if model is flow:
            alone.append(simulation.block("TIMING").replaced([["TDIS6", _FLOW_TIMING]]))
        files[_name_file(model)] = patched(texts, alone)[SIMULATION]
    return patched(texts, _handover(flow, simulation.having("GWT6"), heads, flows)) | files


def _flow_rows(flow: Mf6Model, clock: Clock) -> list[PeriodRow]:
    """Return the flow stage's periods, with one step for each that is steady.

    If the flow is steady from the last change of stress, the periods from there on become one.
    """
    if following_series([flow]):
        return clock.rows
    steady = [period.steady for period in clock.periods(flow)]
    rows = [(row[0], 1, 1.0) if steady[n] else row for n, row in enumerate(clock.rows)]
    changes = [b.period for package in input_packages([flow]) for b in package.named("PERIOD")]
    last = max((period for period in changes if period < len(rows)), default=0)
    if steady[last]:
        rows[last:] = [(sum(row[0] for row in rows[last:]), 1, 1.0)]
    return rows


def _handover(flow: Mf6Model, transports: Sequence[Mf6Model], heads: str, flows: str) -> list[Edit]:
    """Return the edits that make flow save what the transport models need, and them read it."""
    if not transports:
        return []
    edits = [
        _with_more_options(flow, [["SAVE_FLOWS"]]),
        _with_more_options(
            flow.package("NPF6"), [["SAVE_SPECIFIC_DISCHARGE"], ["SAVE_SATURATION"]]
        ),
    ]
    budgets: dict[Package, str] = {}
    for model in transports:
        sources = [["GWFHEAD", "FILEIN", heads], ["GWFBUDGET", "FILEIN", flows]]
        for label, package in _followed(flow, model).items():
            file = budgets.setdefault(package, f"gwcv-{package.file}.bud")
            sources.append([label, "FILEIN", file])
        interface = model.package("FMI6").file
        end = len(model.texts[interface])
        text = "\n" + block_text("PACKAGEDATA", body_text(sources))
        edits.append((Span(interface, end, end), text))
    return edits + [_with_more_options(p, [["BUDGET", "FILEOUT", f]]) for p, f in budgets.items()]


def _followed(flow: Mf6Model, transport: Mf6Model) -> dict[str, Package]:
    """Return the flow packages whose budgets a transport model reads, by FMI's name for each."""
    names = {
        bare("".join(package.options.get("FLOW_PACKAGE_NAME", [])[:1])) or package.name
        for package in transport.having(*_FOLLOWERS)
    }
    found = {package.name: package for package in flow.packages if package.name in names}
    if transport.having("MVT6"):
        found["GWFMOVER"] = flow.package("MVR6")
    return found


def _with_more_options(package: Package, lines: Sequence[Line]) -> Edit:
    added = {line[0] for line in lines}
    kept = [line for line in package.lines("OPTIONS") if bare(line[0]) not in added]
    return package.with_options([*kept, *lines])
