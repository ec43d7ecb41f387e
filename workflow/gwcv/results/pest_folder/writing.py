"""Write the hand-over's PEST folder."""

from pathlib import Path

import numpy as np

from gwcv.calibrators import pest_outputs
from gwcv.calibrators.pest.files import ControlFile, write_control
from gwcv.calibrators.pest_forward import DECK, SETUP
from gwcv.calibrators.pest_outputs import OUTPUTS, OutputSetup, StoredFuture
from gwcv.execution import records
from gwcv.results.finished import FinishedStudy
from gwcv.results.pest_folder import prior
from gwcv.results.pest_folder.names import parameter_names
from gwcv.results.pest_folder.observations import pest_observations
from gwcv.results.pest_folder.readme import readme
from gwcv.spreadsheet import write_table

# GLM starts near its answer, and an ensemble collapses if it is given many more.
_ITERATIONS = 3
_OPTIONS = {
    "parcov": prior.UNCERTAINTY_FILE,
    "ies_num_reals": 50,
    # Unless this is stated, IES adds no noise to the samples, and its spread is too narrow.
    "ies_no_noise": False,
    # Drawing each group by itself would lose the correlation between layers.
    "ies_group_draws": False,
}


def write_pest_folder(folder: Path, finished: FinishedStudy) -> None:
    site, final = finished.site, finished.comparison.final
    model, candidate = site.forward_model(on_programs=True), final.candidate
    observations, (names, groups) = pest_observations(finished), parameter_names(candidate)
    futures = []
    for n, name_files in enumerate([model.name_files, *model.scenario_files]):
        deck = f"{DECK}-scenario-{n}" if n else DECK
        site.futures[n].export(folder / deck, {})
        futures.append(StoredFuture(deck, name_files, site.futures[n].probes))
    # A time limit that gwcv measured on the samples' runs would not suit forecasts run elsewhere.
    time_limit = site.study.model.time_limit
    setup = OutputSetup(
        time_limit, candidate, tuple(futures), observations.names, observations.rules
    )
    records.save(folder / SETUP, setup)

    penalties = prior.fitted_penalties(final)
    uncorrelated = prior.write_covariance(folder, candidate, penalties, names)
    has_equations = prior.fit_in_control_file(penalties)
    start, keys = np.clip(final.parameters, *candidate.bounds), observations.key_forecasts
    control = ControlFile(
        candidate,
        start,
        names,
        groups,
        model.increment,
        observations.for_control,
        pest_outputs.__name__,
        OUTPUTS,
        penalties if has_equations else {},
        _ITERATIONS,
        _OPTIONS | ({"forecasts": keys} if keys else {"uncertainty": False}),
    )
    write_control(folder, control)

    properties, zones = zip(*candidate.labels, strict=True)
    lower, upper = candidate.bounds
    values = {"value": start, "lower": lower, "upper": upper, "uncalibrated": candidate.start}
    write_table(
        folder / "parameters.csv",
        {"name": names, "group": groups, "property": properties, "parameter": zones}
        | {key: candidate.natural(own) for key, own in values.items()},
    )
    write_table(folder / "observations.csv", observations.table)
    (folder / "README.txt").write_text(readme(finished, has_equations, uncorrelated), "utf-8")
