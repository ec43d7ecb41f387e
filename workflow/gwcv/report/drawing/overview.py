"""The picture that `gwcv check` draws: the wells over each candidate's zones."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.colors import Normalize

from gwcv.report.drawing import figures
from gwcv.report.drawing.maps import mark_wells
from gwcv.report.drawing.plan_view import PlanView


def draw_overview(
    path: Path,
    maps: Mapping[str, np.ndarray],
    wells: Mapping[str, np.ndarray],
    zones: Mapping[str, np.ndarray],
) -> None:
    """Draw one panel for each entry of `zones`, and save the picture.

    `zones` maps a panel's title to the zone number of each cell in a layer, or -1 for no zone.
    """
    view, columns = PlanView(maps), 2 if len(zones) in (2, 4) else min(len(zones), 3)
    with figures.report_style():
        height = view.height(7.6 / columns - 0.2, 5)
        figure, axes = figures.panels(len(zones), columns, height, x_label="x", y_label="y")
        for panel, (title, zone) in zip(axes, zones.items(), strict=True):
            # Stepping through the colours by 7 keeps consecutive zones from sharing a hue.
            view.fill(panel, zone * 7 % 20, zone >= 0, cmap="tab20", norm=Normalize(0, 19))
            view.outline(panel)
            panel.set_title(figures.shortened(title, 100 // columns))
            view.frame(panel)
            mark_wells(panel, wells, named=columns < 3)
        figure.savefig(path)
