"""Give the cells and the rules of flow that a MODFLOW-2005 or MODFLOW-NWT deck sets."""

from contextlib import suppress

import numpy as np

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.model import FlowRules, Upstream
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.layers import NEWTON_FILM, LayerFlow, LayerProperties
from gwcv.decks.text.arrays import Units
from gwcv.decks.text.fortran import words
from gwcv.errors import InputError

_LEAST_SMOOTHING = 1e-9


def flow_rules(units: Units, layout: Discretisation, layers: LayerProperties) -> FlowRules:
    if "UPW" in units.packages:
        return FlowRules(
            upstream=Upstream(_smoothing(units), by_thickness=True),
            counts_fixed_to_fixed=layout.counts_fixed_to_fixed,
            empties=True,
            elastic="saturated share",
        )
    return FlowRules(
        by_leakance=not isinstance(layers, LayerFlow),
        vertical_thins="CONSTANTCV" not in layers.options,
        limits_falling="NOVFC" not in layers.options,
        skips_drained=not {"CONSTANTCV", "NOCVCORRECTION", "NOVFC"} & layers.options,
        counts_fixed_to_fixed=layout.counts_fixed_to_fixed,
    )


def _smoothing(units: Units) -> float:
    """Read THICKFACT from the NWT package."""
    if cursor := units.fork().optional("NWT"):
        cursor.skip_comments()
        with suppress(InputError):
            return max(float(cursor.numbers(words(cursor.line()), 4)[3]), _LEAST_SMOOTHING)
    return _LEAST_SMOOTHING


def flow_cells(layout: Discretisation, layers: LayerProperties) -> Cells:
    grid, confined, film = layout.grid, np.zeros(len(layers.thins), bool), 0.0 * layers.thins
    if isinstance(layers, LayerFlow):
        confined[layers.never_dry], film = True, NEWTON_FILM * layers.newton
    # Under THICKSTRT, such a layer reaches up to its starting head.
    filled = (layout.starting_head - grid.bottom) / layout.thickness
    return Cells.of(
        grid,
        starting_head=layout.starting_head,
        thins=(layers.thins & ~confined)[:, None, None],
        converts=(layers.converts & ~confined)[:, None, None],
        film=film[:, None, None],
        conducting=np.where(confined[:, None, None] & grid.active, filled, 1.0),
        averaging=layers.averaging[:, None, None],
        starts_fixed=layout.fixed_head,
        horizontal_anisotropy=layers.column_anisotropy,
        bedded=layout.confining_beds[:, None, None],
        bed_conductivity=layers.bed_conductivity,
    )


def omitted_options(units: Units, layout: Discretisation, layers: LayerProperties) -> list[str]:
    """Name the options of the flow package that the cells and the rules do not express."""
    options = {"rewetting (LAYWET or IWDFLG)": layers.rewets}
    if isinstance(layers, LayerFlow):
        # To change such a head is to change the thickness of its cell too.
        options["THICKSTRT in a layer where IBOUND fixes heads"] = bool(
            "UPW" not in units.packages and layout.fixed_head[layers.never_dry].any()
        )
    if isinstance(layers, LayerFlow) and "UPW" in units.packages:
        # MODFLOW-NWT files each specific yield under the count of convertible layers so far.
        misfiled = "specific_yield" in layers.stacks and (np.diff(1 * layers.newton) > 0).any()
        options |= {
            "a negative LAYTYP in UPW": bool(len(layers.never_dry)),
            "STORAGECOEFFICIENT in UPW": "STORAGECOEFFICIENT" in layers.options,
            "a confined layer above a convertible one in a transient UPW model": bool(misfiled),
        }
    return [option for option, used in options.items() if used]
