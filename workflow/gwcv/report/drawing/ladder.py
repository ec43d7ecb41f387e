"""Figures of error along the ladder, along each regularisation path, and within each fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gwcv.report.drawing import figures
from gwcv.report.drawing.figures import BLUE, GREY, INK, RED, Plate
from gwcv.report.variables import sampled
from gwcv.results.reading import Results

_RING: dict[str, Any] = {
    "linestyle": "",
    "marker": "o",
    "markersize": 11,
    "markerfacecolor": "none",
    "color": INK,
    "zorder": 4,
}
_TRAINING: dict[str, Any] = {"color": BLUE, "linestyle": "--"}
_HELD_OUT: dict[str, Any] = {"color": RED, "linestyle": "-"}
_TRAINING_POINTS: dict[str, Any] = _TRAINING | {"marker": "o"}
_HELD_OUT_POINTS: dict[str, Any] = _HELD_OUT | {"marker": "s"}
_YARDSTICKS: list[dict[str, Any]] = [{"color": GREY, "linestyle": dash} for dash in (":", "-.")]
_DROPPED: dict[str, Any] = {"color": GREY, "rotation": 90, "ha": "center", "va": "center"}
ERROR_KEY = ("Training", _TRAINING_POINTS), ("Held out", _HELD_OUT_POINTS)


def scale_errors(panel: Axes) -> None:
    """Use a log scale if one poor fit would otherwise flatten the rest."""
    figures.log_scale_if_wide(panel, "y", *panel.dataLim.intervaly)


def draw_errors(panel: Axes, rungs: pd.DataFrame, measure: str, best: np.ndarray) -> None:
    """Draw each rung's training and held-out error in the order given, and ring the `best`."""
    x, test = np.arange(len(rungs)), rungs[f"test_{measure}"].to_numpy(float)
    panel.plot(x, rungs[f"train_{measure}"], **_TRAINING_POINTS)
    spread = rungs["test_loss_se"].fillna(0).to_numpy(float) if measure == "loss" else None
    panel.errorbar(x, test, spread, capsize=3, elinewidth=1, **_HELD_OUT_POINTS)
    panel.plot(x[best], test[best], **_RING)
    for place in x[rungs["is_dropped"].eq(True)] if "is_dropped" in rungs else ():
        panel.text(place, 0.5, "dropped", transform=panel.get_xaxis_transform(), **_DROPPED)
    panel.set_xlim(-0.4, len(rungs) - 0.6)


def _with_dropped(scored: pd.DataFrame, dropped: pd.DataFrame) -> pd.DataFrame:
    """Give the dropped rungs their places on the ladder, with no scores."""
    if not len(dropped):
        return scored
    places = dropped[["name", "weight", "n_parameters"]].assign(is_dropped=True)
    return pd.concat([scored, places.dropna(axis="columns", how="all")], ignore_index=True)


def complexity(results: Results) -> Iterator[Plate]:
    whole = results.dropped[~results.dropped["name"].isin(results.candidates["name"])]
    table = _with_dropped(results.candidates, whole.drop_duplicates("name"))
    if len(table) == 1:
        return
    table = table.sort_values("n_parameters", kind="stable")
    scored = [
        v for v in sampled(results) if {f"train_rms_{v.name}", f"test_rms_{v.name}"} <= {*table}
    ]
    measures = {"loss": None} | {f"rms_{v.name}": v for v in scored}
    yardsticks = list(zip(results.summary["yardsticks"], _YARDSTICKS, strict=False))
    key = [*ERROR_KEY, ("Chosen", _RING)]
    key += [(yardstick["name"].capitalize(), style) for yardstick, style in yardsticks]
    columns = 3 if len(measures) == 3 and len(table) <= 4 else 2 if len(table) <= 5 else 1
    figure, axes = figures.panels(len(measures), columns, 2.0, key, gap=0.8, foot=0.65)
    room = max(6, 100 // (columns * len(table)))
    names = [
        f"{size}\n{figures.wrapped(name, room)}"
        for size, name in zip(table["n_parameters"], table["name"], strict=True)
    ]
    for panel, (measure, variable) in zip(axes, measures.items(), strict=True):
        for yardstick, style in yardsticks:
            level = yardstick["test_rms"][variable.name] if variable else yardstick["test_loss"]
            if level is not None:
                panel.plot([-1, len(table)], [level] * 2, linewidth=1, **style)
        draw_errors(panel, table, measure, (table["name"] == results.selected).to_numpy())
        panel.set_xticks(range(len(table)), names)
        panel.set_xlabel("Number of parameters")
        panel.set_title(
            f"Error in {variable.words}" if variable else "Loss, which decides the choice"
        )
        panel.set_ylabel(variable.with_unit("RMS") if variable else "Loss")
        scale_errors(panel)
    yield Plate(
        "complexity",
        figure,
        "Error against detail. More detail pays only while the held-out error falls. Bars are one "
        "standard error of the held-out loss; grey lines are the yardsticks' held-out errors.",
    )


def regularisation_paths(results: Results) -> Iterator[Plate]:
    rungs = _with_dropped(results.rungs, results.dropped).dropna(subset="weight")
    kept = results.candidates.set_index("name")["weight"]
    paths = [
        path.sort_values("weight", ascending=False)
        for name, path in rungs.groupby("name", sort=False)
        if len(path) > 1 and name in kept
    ]
    key = [*ERROR_KEY, ("Weight kept", _RING)]
    for ending, page in figures.pages(paths, 9):
        figure, axes = figures.panels(
            len(page), 3, 1.9, key, x_label="Regularisation weight", y_label="Loss"
        )
        for panel, path in zip(axes, page, strict=True):
            name, weights = path["name"].iloc[0], path["weight"].to_numpy()
            draw_errors(panel, path, "loss", weights == kept[name])
            step = (len(path) - 1) // 6 + 1
            panel.set_xticks(range(0, len(path), step), [f"{w:.3g}" for w in weights[::step]])
            panel.set_title(figures.shortened(name, 30))
            scale_errors(panel)
        yield Plate(
            f"regularisation{ending}",
            figure,
            "Loss along each regularisation path. A smaller weight leaves the parameters freer. "
            "Bars are one standard error.",
        )


def iterations(results: Results) -> Iterator[Plate]:
    history = results.history[results.history["fold"].isin(results.folds["fold"])]
    kept = list(zip(results.candidates["name"], results.candidates["weight"], strict=True))
    key = [("Training", _TRAINING), ("Held out", _HELD_OUT)]
    for ending, page in figures.pages(kept, 12):
        columns = 4 if len(page) % 4 == 0 else 3
        figure, axes = figures.panels(
            len(page), columns, 1.7, key, x_label="Iteration", y_label="Loss"
        )
        for panel, (name, weight) in zip(axes, page, strict=True):
            mine = history[history["candidate"] == name]
            # Where each fold finds its own weight, none need equal the final fit's.
            rungs = sum(own["name"].eq(name).sum() for own in (results.rungs, results.dropped))
            if rungs > 1 and mine["weight"].eq(weight).any():
                mine = mine[mine["weight"] == weight]
            for _, fit in mine.groupby(["fold", "weight"], dropna=False):
                for loss, style in (("train_loss", _TRAINING), ("test_loss", _HELD_OUT)):
                    panel.plot(fit["iteration"], fit[loss], ".", linewidth=1, ms=3, **style)
            panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
            panel.set_title(figures.shortened(name, 88 // min(columns, len(page))))
            scale_errors(panel)
        yield Plate(
            f"iterations{ending}",
            figure,
            "Loss at each iteration, with one pair of lines for each fold. A held-out loss that "
            "rises while the training loss falls is a sign of fitting noise. A fit that starts "
            "from a simpler fit begins low.",
        )
