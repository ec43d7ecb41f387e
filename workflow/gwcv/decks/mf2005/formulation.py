"""Give the cells and the rules of flow that a MODFLOW-2005 or MODFLOW-NWT deck sets."""

from gwcv.aquifer.cells import Cells
from gwcv.aquifer.model import FlowRules
from gwcv.decks.mf2005.discretisation import Discretisation
from gwcv.decks.mf2005.layers import LayerFlow, LayerProperties
from gwcv.decks.text.arrays import Units


def flow_rules(units: Units, layout: Discretisation, layers: LayerProperties) -> FlowRules:
    # Under UPW, vertical conductance takes no notice of the water table.
    newton = isinstance(layers, LayerFlow) and layers.newton.any()
    return FlowRules(
        by_leakance=not isinstance(layers, LayerFlow),
        vertical_thins=not (newton or "CONSTANTCV" in layers.options),
        limits_falling=not (newton or "NOVFC" in layers.options),
        skips_drained=not (newton or {"CONSTANTCV", "NOCVCORRECTION"} & layers.options),
        counts_fixed_to_fixed=layout.counts_fixed_to_fixed,
        elastic_below_top="UPW" in units.packages,
    )


def flow_cells(layout: Discretisation, layers: LayerProperties) -> Cells:
    return Cells.of(
        layout.grid,
        starting_head=layout.starting_head,
        thins=layers.thins[:, None, None],
        converts=layers.converts[:, None, None],
        starts_fixed=layout.fixed_head,
        horizontal_anisotropy=layers.column_anisotropy,
        bedded=layout.confining_beds[:, None, None],
        bed_conductivity=layers.bed_conductivity,
    )


def omitted_options(units: Units, layers: LayerProperties) -> list[str]:
    """Name the options of the flow package that the cells and the rules do not express."""
    options = {
        "the UPW package": "UPW" in units.packages,
        "averaging other than harmonic (LAYAVG)": not layers.harmonic,
        "rewetting (LAYWET or IWDFLG)": layers.rewets,
        "thicknesses taken from starting heads (THICKSTRT)": "THICKSTRT" in layers.options,
    }
    return [option for option, used in options.items() if used]
