"""Decide which variable or species each row of a samples table is a reading of."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gwcv.errors import InputError
from gwcv.monitoring.advice import TO_FILL, Unsettled
from gwcv.monitoring.sheets import Sheet, listed, well_key
from gwcv.monitoring.units import plain
from gwcv.monitoring.vocabulary import HEADERS
from gwcv.study.observations import TableVariable
from gwcv.study.variables import VARIABLES, Variable, removal_of, variables_with

# A column in one of these roles holds this quantity.
QUANTITIES: dict[str, TableVariable] = {
    "head": "head",
    "depth_to_water": "depth-to-water",
    "concentration": "concentration",
    "drawdown": "drawdown",
    "flow": "flow",
}
VALUE_ROLES = ("value", *QUANTITIES)
LABELS: dict[str, str] = {
    name: QUANTITIES[r] for r in QUANTITIES for name in HEADERS[r].split() if name != "|"
}
LABELS |= {plain(variable): variable for variable in VARIABLES}
_DEPTH = "depth-to-water"
_OTHER, _UNGAUGED = "another analyte or variable", "of a variable that no gauge there measures"


@dataclass(frozen=True)
class StudyNames:
    """The study's species, and the variables of each gauge or difference by its key."""

    species: Sequence[str] = ()
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Everything that a reading can be of, by name."""
        return VARIABLES | variables_with(self.species) | {_DEPTH: Variable(_DEPTH, "length")}

    def at_place(self, quantity: str, well: str) -> str:
        """Return what a reading is of at this well or gauge, or else why it cannot be used.

        A gauge knows what it measures, so a lake's level may stand among the heads.
        """
        own = self.features.get(well_key(well))
        if quantity == _OTHER:
            return quantity
        if own is None:
            in_wells = quantity in ("", _DEPTH) or self.variables[quantity].is_in_wells
            return quantity if in_wells else _UNGAUGED
        if not quantity or (quantity == "head" and self.variables[own[0]].dimension == "length"):
            return own[0]
        return quantity if quantity in own else _UNGAUGED


def _analyte_key(name: str) -> str:
    """Return one key for an analyte however it is punctuated, as in 1,1-DCE and 1,1 DCE."""
    return plain(name) or name


def with_quantity(sheet: Sheet, role: str, study_names: StudyNames) -> Sheet:
    """Return the rows that the study can use, with a `quantity` column."""
    table = sheet.table
    default = QUANTITIES.get(role) or table.variable or ("concentration" if table.analyte else "")

    def label_of(variable: str, analyte: str) -> str:
        is_other = LABELS.get(plain(variable), "concentration") != "concentration"
        return variable if is_other else analyte or variable

    labels = sheet["variable"].joined(sheet["analyte"], label_of)
    sheet = sheet.having(label=labels)
    known = {_analyte_key(v): v for name in study_names.species for v in (name, removal_of(name))}
    wanted = _wanted_analyte(sheet, default, known)

    def quantity(label: str) -> str:
        key, found = _analyte_key(label), LABELS.get(plain(label))
        if not label or (key == wanted and not found):
            found = default or ("concentration" if label else "")
        elif key in known and not found:
            is_mass = study_names.variables[known[key]].dimension == "mass"
            kind = "mass_removed" if is_mass else "concentration"
            return known[key] if table.variable in (None, kind) and not wanted else _OTHER
        # "Water level" may be either, and the header or the setting says which.
        elif default == "depth-to-water" and plain(label).endswith("level") and found == "head":
            return default
        elif found is None or table.variable not in (None, found):
            return _OTHER
        if not (study_names.species and found in ("concentration", "mass_removed")):
            return found
        species = known.get(wanted) or (len(study_names.species) == 1 and study_names.species[0])
        if not species:
            raise InputError(
                f"{sheet.name} does not say which species its {found} is. Set {sheet.key}.analyte "
                f"to one of {', '.join(study_names.species)}."
            )
        return species if found == "concentration" else removal_of(species)

    quantities = replace(labels, texts=[quantity(text) for text in labels.texts])
    sheet = sheet.having(quantity=quantities.joined(sheet["well"], study_names.at_place))
    sheet.refuse(
        "value",
        sheet["quantity"].each("".__eq__),
        f'but nothing says of what. Set {sheet.key}.variable to "head", "depth-to-water" or '
        '"concentration".',
        sheet.advice(variable=TO_FILL),
    )
    if study_names.features:
        sheet.refuse(
            "well",
            sheet["quantity"].each(_UNGAUGED.__eq__),
            f"but its reading is {_UNGAUGED}. Correct the name, or add it to [[gauges]] or "
            "[[differences]].",
        )
    sheet = sheet.without(sheet["quantity"].each(_UNGAUGED.__eq__), _UNGAUGED, "well")
    return sheet.without(sheet["quantity"].each(_OTHER.__eq__), _OTHER, "label")


def _wanted_analyte(sheet: Sheet, default: str, species: Mapping[str, str]) -> str:
    """Return the key of the one analyte to take from this table, or "" to take all species."""
    analytes = {_analyte_key(t): t for t in sheet["label"].texts if t and plain(t) not in LABELS}
    wanted = _analyte_key(sheet.table.analyte or "")
    if analytes and default in ("", "concentration"):
        if not wanted and analytes.keys() & species.keys():
            return ""
        sole = len(analytes) == 1 and "analyte" in sheet and not (wanted or species)
        wanted = next(iter(analytes)) if sole else wanted
        if wanted not in analytes:
            setting = "the names in model.species" if species else f"{sheet.key}.analyte"
            near = difflib.get_close_matches(wanted, analytes, 5, 0.5)
            first = [key for key in analytes if wanted and wanted in key] + near
            names = [analytes[key] for key in dict.fromkeys([*first, *analytes])]
            raise Unsettled(
                f"{sheet.name} has readings of {listed(names, quote='')}"
                f"{f', but none of {sheet.table.analyte}' if wanted else ''}. Set {setting} to "
                "the one that the deck simulates. Other variables are head and depth to water.",
                None if species else sheet.guess(analyte=names[0] if first else TO_FILL),
            )
        sheet.note(f"the analyte is {analytes[wanted]}.")
    return wanted
