"""The names that gwcv uses in a results folder, so that a clash is found before any work is done.

Each is a pattern for `Path.glob`, and a folder's ends in a slash.
"""

_TABLES = (
    *("forecast", "curve", "candidate_curves", "scenarios", "scenario_curves", "answers"),
    *("candidate_scenarios", "budgets", "spectrum", "identifiability", "correlations", "surface"),
    *("worth", "checks", "statistics", "inputs", "versions", "truth", "wells", "samples"),
    *("residuals", "held_out", "candidates", "rungs", "folds", "noise", "fits", "history"),
    *("parameters", "rung_parameters", "dry_wells", "lost_pumping"),
)
# The files of one group are replaced together.
CONTENTS = {
    "results": (
        *("deck/", "deck-scenario-[0-9]/", "deck-scenario-[0-9][0-9]/", "ensemble/"),
        *("summary.json", "maps.npz", *(f"{table}.csv" for table in _TABLES)),
    ),
    "report": ("report.html", "figures/", "tables/"),
    "handover": ("handover/",),
    "simulated": ("simulated.csv",),
    "check": ("check.png",),
}
# These are written while a study runs, so no list of their files is kept.
WORKING_FOLDERS = ("cache", "pest", "failed-run")
