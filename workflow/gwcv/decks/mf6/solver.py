"""Write a study's solver settings into the deck's IMS packages."""

from typing import TYPE_CHECKING

from gwcv.decks.mf6.blocks import Package, bare, block_text, body_text
from gwcv.decks.mf6.simulation import Mf6Model, Simulation
from gwcv.errors import InputError

if TYPE_CHECKING:
    from gwcv.study.solver import Solver, SolverPreset

ImsBlocks = dict[str, dict[str, list[str]]]

# The most outer and inner iterations that each preset allows.
_PRESETS: dict["SolverPreset", tuple[int, int]] = {
    "simple": (25, 50),
    "moderate": (50, 100),
    "complex": (100, 500),
}


def tuned(simulation: Simulation, given: "Solver") -> dict[str, str]:
    """Return the new text of each IMS file that the settings apply to."""
    package = simulation.solver(simulation.flow)
    preset = given.complexity
    settings = _preset(package, preset, simulation.flow) if preset else _read_settings(package)
    outer, inner = settings["NONLINEAR"], settings["LINEAR"]
    if given.outer_iterations:
        outer["OUTER_MAXIMUM"] = [str(given.outer_iterations)]
    if given.inner_iterations:
        inner["INNER_MAXIMUM"] = [str(given.inner_iterations)]
    if given.head_closure:
        # The outer iterations cannot settle unless the inner ones are finer.
        finer = given.head_closure / 10
        finer = min(finer, package.real("LINEAR", "INNER_DVCLOSE", finer))
        outer["OUTER_DVCLOSE"], inner["INNER_DVCLOSE"] = [repr(given.head_closure)], [repr(finer)]
    if given.residual_closure:
        inner["INNER_RCLOSE"] = [repr(given.residual_closure), *inner.get("INNER_RCLOSE", [])[1:]]
    texts = {package.file: _settings_text(settings)}
    if given.transport_iterations:
        if not simulation.having("GWT6"):
            raise InputError(
                "model.solver.transport_iterations is given, but the deck has no transport model. "
                "Remove it."
            )
        for package in map(simulation.solver, simulation.having("GWT6")):
            settings = _read_settings(package)
            settings["LINEAR"]["INNER_MAXIMUM"] = [str(given.transport_iterations)]
            texts[package.file] = _settings_text(settings)
    return texts


def _read_settings(package: Package) -> ImsBlocks:
    return {name: package.settings(name) for name in ("OPTIONS", "NONLINEAR", "LINEAR")}


def _preset(package: Package, complexity: "SolverPreset", flow: Mf6Model) -> ImsBlocks:
    """Return the package's settings under a preset.

    Any setting would override the preset, so only closure criteria and higher limits stay.
    """
    settings = _read_settings(package)
    settings["OPTIONS"]["COMPLEXITY"] = [complexity]
    limits = zip(("NONLINEAR", "LINEAR"), ("OUTER", "INNER"), _PRESETS[complexity], strict=True)
    for block, loop, most in limits:
        settings[block] = {key: words for key, words in settings[block].items() if "CLOSE" in key}
        key = f"{loop}_MAXIMUM"
        settings[block][key] = [str(max(most, int(package.real(block, key, 0))))]
    # The simple preset's method needs a symmetric matrix.
    options = {bare(key) for p in (flow, flow.package("NPF6")) for key in p.options}
    if options & {"NEWTON", "XT3D"} or flow.having("GNC6", "BUY6"):
        settings["LINEAR"]["LINEAR_ACCELERATION"] = ["BICGSTAB"]
    return settings


def _settings_text(settings: ImsBlocks) -> str:
    return "".join(
        block_text(name, body_text([key, *words] for key, words in lines.items()))
        for name, lines in settings.items()
    )
