"""Read the study's monitoring tables into wells and samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gwcv.aquifer.grid import Grid
from gwcv.aquifer.nodes import NodeGrid
from gwcv.aquifer.outline import Outline
from gwcv.aquifer.timing import TIME_TOLERANCE, period_ends
from gwcv.errors import InputError
from gwcv.monitoring.advice import Advice
from gwcv.monitoring.construction import Construction, read_construction
from gwcv.monitoring.dry import with_dry_bounds
from gwcv.monitoring.headers import Found, Wanted, needing
from gwcv.monitoring.judging.duplicates import check_between_tables, check_duplicates
from gwcv.monitoring.judging.effects import check_effects
from gwcv.monitoring.judging.plausibility import Surroundings, check_concentrations, check_levels
from gwcv.monitoring.judging.remedies import refuse_unknown_wells
from gwcv.monitoring.judging.roles import check_dates, check_units
from gwcv.monitoring.judging.together import check_all_tables
from gwcv.monitoring.labels import StudyNames
from gwcv.monitoring.layout import TableFiles
from gwcv.monitoring.ledger import Ledger
from gwcv.monitoring.numbers import is_blank
from gwcv.monitoring.origins import Origins
from gwcv.monitoring.quantities import by_quantity
from gwcv.monitoring.rows import read_rows
from gwcv.monitoring.samples import Samples, joined, merge_duplicates, with_safe_errors
from gwcv.monitoring.sheets import Sheet, well_key
from gwcv.monitoring.terms import users_terms
from gwcv.monitoring.times import model_times, with_whole_dates
from gwcv.monitoring.units import ModelUnits
from gwcv.monitoring.values import datums, read_values
from gwcv.monitoring.wells import SKIP_OFF_GRID, Feature, place_wells
from gwcv.study.calendar import Calendar
from gwcv.study.gauges import Point
from gwcv.study.observations import Observations, SampleTable
from gwcv.study.variables import VARIABLES, Term, Variable, removal_of, spoken


class Monitoring:
    """A study's monitoring tables, read and checked.

    The wells are placed on the grid at once. The samples are made later, by `samples`, because
    their times are checked against the deck once it has its final length.
    """

    def __init__(
        self,
        given: Observations,
        deck: Outline,
        grid: Grid,
        calendar: Calendar,
        concentration_unit: str,
        species: Sequence[str] = (),
        features: Sequence[Feature] = (),
        points: Sequence[Point] = (),
        files: TableFiles | None = None,
        starting_head: np.ndarray | None = None,
    ) -> None:
        """Read the tables. Heads are checked for plausibility only if `starting_head` is given."""
        self._files, self._starting_head = files or TableFiles(), starting_head
        self._study_names = StudyNames(species, {well_key(f.name): f.variables for f in features})
        self.ledger = Ledger()
        self._given, self._calendar, self._grid = given, calendar, grid
        length = deck.length_unit or given.deck_length_unit or ""
        self.units = ModelUnits(length, calendar.time_unit, concentration_unit)
        self._excluded = {well_key(name): name for name in given.exclude}
        self._seen: set[str] = set()
        self._built: dict[str, Construction] = {}
        wells_table = self._read_wells()
        added = [*(point.name for point in points), *(feature.name for feature in features)]
        self._check_distinct(added)
        tables = {"observations": given} if given.samples else {}
        more = {f"observations.more[{n}]": table for n, table in enumerate(given.more, 1)}
        read = [self._read(table, key, self.ledger) for key, table in (tables | more).items()]
        self._parts = [part for parts in read for part in parts]
        for parts in filter(None, read):
            check_effects(parts, wells_table, species)
        simulated = [VARIABLES[v] for v in ("head", "concentration") if deck.active(v) is not None]
        check_all_tables(
            self._parts, wells_table, given, length, grid.layer_count, simulated, species
        )
        if unknown := [name for key, name in self._excluded.items() if key not in self._seen]:
            raise InputError(
                f"observations.exclude lists '{unknown[0]}', which no table has. Correct it."
            )
        if given.samples and not self._parts:
            raise self._nothing_left()
        # The names are checked again, since the samples may have brought wells of their own.
        self._check_distinct(added)
        for point in points:
            x, y, node = np.array([point.x, point.y, point.node], float).tolist()
            well = Construction(point.name, "forecast.points", "", x, y, point.layer, node=node)
            self._built[well_key(point.name)] = well
        self.wells, self._omitted = place_wells(
            self._built.values(), grid, deck.properties["conductivity"].values, given
        )
        if wells_table:
            self._without_omitted(wells_table)
        layers = np.where(self.wells.weights > 0, grid.layer[self.wells.cells], np.nan)
        if several := int((np.nanmax(layers, axis=1) > np.nanmin(layers, axis=1)).sum()):
            self.ledger.note(
                f"{several} of {len(layers)} screens cross several layers, which are weighted by "
                "the deck's transmissivity."
            )
        if not grid.has_map:
            self.ledger.note(
                "The DISU grid has no vertices, so wells are placed by their nodes alone, and "
                "folds group them by the connections between the cells."
            )
        for feature in features:
            self.wells = self.wells.having(feature)

    @property
    def variables(self) -> list[Variable]:
        return sorted({part.variable for part in self._parts})

    def terms(self, variables: Mapping[str, Variable], analyte: str) -> dict[str, Term]:
        """Return the tables' own name and unit for each of these variables."""
        return users_terms(self._parts, variables, self.units, analyte)

    def samples(
        self, deck: Outline, ends: Mapping[Variable, float], in_order: bool = True
    ) -> Samples:
        """Return the samples, in the model's units. `ends` has each variable's last model time.

        `in_order` says that no fold trains on a well's later samples and tests its earlier ones, so
        that a sample may draw on those before it without a leak.
        """
        samples = self._samples(self._parts, deck, self.ledger, ends)
        below_limit = samples.censored & ~np.isnan(samples.value)
        for variable, count in Counter(samples.variable[below_limit].tolist()).items():
            self.ledger.note(f"{count:,} samples of {variable} are non-detects.")
        samples = with_dry_bounds(samples, self.wells, self._grid, self.ledger, in_order)
        floors, species = self._given.error_floor, self._study_names.species
        known = [*VARIABLES, *species, *map(removal_of, species)]
        for name in floors.keys() - set(known):
            raise InputError(
                f"observations.error_floor names {name}. Choose from {', '.join(known)}."
            )
        return with_safe_errors(samples, floors, self.ledger)

    def truth(self, deck: Outline) -> Samples:
        """Return the noise-free values in `observations.truth`."""
        table, ledger = self._given.model_copy(update={"samples": self._given.truth}), Ledger()
        parts = self._read(table, "observations", ledger, is_truth=True)
        return self._samples(parts, deck, ledger, {})

    def _check_distinct(self, added: Sequence[str]) -> None:
        for key, count in Counter([*self._built, *map(well_key, added)]).items():
            if count > 1:
                raise InputError(
                    f"Two wells, points, gauges or differences are called {key}. Rename one."
                )

    def _read_wells(self) -> Sheet | None:
        given = self._given
        if not given.wells:
            if idle := {"well_columns", "wells_sheet", "wells_decimal"} & given.model_fields_set:
                raise InputError(
                    f"observations.{min(idle)} has no effect, since there is no wells table. Name "
                    "one in observations.wells, or use the setting of the samples table."
                )
            return None
        by_node = isinstance(self._grid, NodeGrid)
        if given.well_columns.node and not by_node:
            raise InputError(
                "observations.well_columns.node has no effect, since the grid is not DISU. Remove "
                "it, and give each well's x and y."
            )

        def lacking(found: Found, header: list[str]) -> list[str]:
            # With no map, x and y pass here so that the refusal can say why they will not do.
            has_x_and_y = {"x", "y"} <= found.keys()
            is_by_node = by_node and ("node" in found or not (self._grid.has_map or has_x_and_y))
            return needing(("well", "node") if is_by_node else ("well", "x", "y"))(found, header)

        wanted = Wanted(
            dict(given.well_columns),
            lacking,
            "observations.well_columns",
            "observations.wells_sheet",
            given.wells_sheet,
        )
        sheet = replace(
            self._files.read(given.wells, wanted, self.ledger),
            table=given,
            decimal=given.wells_decimal,
            decimal_key="observations.wells_decimal",
        )
        sheet = self._without_excluded(sheet)
        sheet = sheet.without(self._lacks(sheet, "x", "y"), "no position")
        self._built = read_construction(sheet, self.units.length, self._grid)
        return sheet

    def _lacks(self, sheet: Sheet, *roles: str) -> np.ndarray:
        """Mark the rows that are blank in these roles, and have no node to stand in for them."""
        roles += ("node",) if isinstance(self._grid, NodeGrid) else ()
        return np.all([sheet[role].each(is_blank) for role in roles], axis=0)

    def _read(
        self, table: SampleTable, key: str, ledger: Ledger, is_truth: bool = False
    ) -> list[Sheet]:
        names = {key: well.name for key, well in self._built.items()} | self._excluded
        names |= {key: key for key in self._study_names.features}
        known = names if self._given.wells or self._built else None
        sheet = read_rows(self._files, table, key, known, self._excluded, ledger, is_truth)
        sheet = self._without_excluded(sheet)
        parts = list(by_quantity(sheet, self._study_names))
        for part in parts:
            if not (is_truth or self._given.wells) and ("x" in part or "node" in part):
                self._place(part)
        return parts

    def _place(self, sheet: Sheet) -> None:
        """Take the wells' positions from their samples. An earlier table may have given them."""
        is_gauge, is_known = sheet.of_wells(self._study_names.features), sheet.of_wells(self._built)
        if len(sheet := sheet.take(~is_gauge & ~(is_known & self._lacks(sheet, "x")))):
            built = read_construction(sheet, self.units.length, self._grid)
            for key, well in built.items():
                self._built.setdefault(key, well).check_same(well)

    def _without_excluded(self, sheet: Sheet) -> Sheet:
        # An excluded well may have only rows that `where` has dropped already.
        names = sheet["well"]
        self._seen.update(map(well_key, [*names.texts, *sheet.whole.get(names.place, names).texts]))
        excluded = sheet.of_wells(self._excluded)
        return sheet.without(excluded, "listed in observations.exclude", "well")

    def _without_omitted(self, sheet: Sheet) -> Sheet:
        """Leave out and count the rows of wells that could not be placed in the model."""
        for reason in dict.fromkeys(self._omitted.values()):
            keys = {key for key, why in self._omitted.items() if why == reason}
            sheet = sheet.without(sheet.of_wells(keys), reason, "well")
        return sheet

    def _numbered(self, sheet: Sheet) -> np.ndarray:
        """Return the index of each row's well, and refuse a well that is not known."""
        names = self.wells.names.tolist()
        number = {well_key(name): n for n, name in enumerate(names)}
        well = sheet["well"].each(lambda name: number.get(well_key(name), -1), int)
        if (well < 0).any():
            refuse_unknown_wells(sheet, well < 0, names)
        return well

    def _samples(
        self, parts: list[Sheet], deck: Outline, ledger: Ledger, ends: Mapping[Variable, float]
    ) -> Samples:
        found, sheets, dated = [], [], []
        for part in parts:
            sheet = self._without_omitted(part)
            # A well that was only ever dry is often missing from the wells table.
            unknown = ~sheet.of_wells(self._built)
            reason = "dry, in a well that the wells table lacks"
            sheet = sheet.without(unknown & sheet["dry"].each(bool), reason, "well")
            if ends:
                sheet = self._in_active_cells(sheet, deck)
            if not len(sheet):
                continue
            sheet, time = self._timed(sheet, deck)
            if ends:
                outside = self._outside(sheet, time, ends[sheet.variable])
                sheet, time = sheet.without(outside, "outside the model's times"), time[~outside]
            if len(sheet):
                found.append(self._converted(sheet, time))
                sheets.append(sheet)
                check_duplicates(sheet, found[-1], self._built)
                # In a steady period, levels of different dates are averaged on purpose.
                if not (sheet.table.steady_period and sheet.variable.basis == "head"):
                    dated.append((sheet, found[-1]))
        if not found:
            raise self._nothing_left()
        check_between_tables(dated)
        # Samples keep the order of each table's lines, however its variables were told apart.
        files = list(dict.fromkeys(sheet.name for sheet in sheets))
        file = np.concatenate([np.full(len(sheet), files.index(sheet.name)) for sheet in sheets])
        line = np.concatenate([sheet.lines for sheet in sheets])
        order = np.lexsort([line, file])
        solutes = [part.variable for part in parts if part.variable.dimension == "concentration"]
        highest = solutes if self._given.duplicates == "highest" else []
        samples, merged = merge_duplicates(joined(found).take(order), highest)
        for n, name in enumerate(files):
            lines = line[order[merged]][file[order[merged]] == n]
            reason = "merged with a sample of the same well and time"
            ledger.leave_out(name, reason, len(lines), (f"line {k}" for k in lines))
        if len(merged):
            ledger.note(
                f"{len(merged):,} duplicates merged: heads by their mean, and concentrations by "
                f"the {self._given.duplicates} of the detections."
            )
        return samples

    def _converted(self, part: Sheet, time: np.ndarray) -> Samples:
        """Convert one part's rows to samples. A dry reading is censored, and its value is NaN."""
        variable = part.variable
        well, wet = self._numbered(part), ~part["dry"].each(bool)
        (value, error), censored = np.full((2, len(well)), np.nan), ~wet
        if len(sheet := part if wet.all() else part.take(wet)):
            unit = self.units.of(variable)
            check_units(sheet, unit)
            value[wet], censored[wet], error[wet] = read_values(sheet, unit)
            if variable == "head":
                value[wet] = self._heads(sheet, well[wet], value[wet])
            elif variable.dimension == "concentration" and not sheet.table.trust_values:
                check_concentrations(sheet, value[wet])
        variables = np.full(len(well), variable)
        return Samples(well, time, variables, value, censored, error, Origins.of(part))

    def _heads(self, sheet: Sheet, well: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """Convert water levels to heads, and refuse them if they do not fit the model."""
        grid, names = self._grid, self.wells.names.tolist()
        built = [self._built[key] for key in map(well_key, names) if key in self._built]
        heads = readings
        if sheet.quantity == "depth-to-water":
            heads = datums(sheet, built, well, self.units.length) - readings
        if self._starting_head is not None and not sheet.table.trust_values:
            cell = self.wells.lowest_cells[well]
            around = Surroundings(
                grid.top.flat[grid.uppermost(cell)],
                grid.bottom.flat[grid.lowermost(cell)],
                self._starting_head.flat[cell],
                np.array([np.fmax(own.ground, own.datum) for own in built])[well],
            )
            check_levels(sheet, readings, heads, around)
        return heads

    def _in_active_cells(self, sheet: Sheet, deck: Outline) -> Sheet:
        inactive = ~np.isin(self._numbered(sheet), self.wells.simulated(deck, sheet.variable))
        if not self._given.skip_off_grid:
            sheet.refuse(
                "well",
                inactive,
                f"which lies in a cell with no {sheet.variable} in the deck. Correct its position, "
                "or set observations.skip_off_grid = true.",
                SKIP_OFF_GRID,
            )
        return sheet.without(inactive, f"in a cell with no {sheet.variable}", "well")

    def _timed(self, sheet: Sheet, deck: Outline) -> tuple[Sheet, np.ndarray]:
        """Give the rows that have a whole date, and their model times."""
        variable, period = sheet.variable, sheet.table.steady_period
        timed = "date" in sheet or "time" in sheet
        if not (period and variable.basis == "head"):
            check_dates(sheet, self._calendar.origin is not None)
        if not timed and len(deck.periods) == 1 and deck.periods[0].steady:
            period = period or 1
        if variable.basis == "head" and period:
            steady = [n for n, each in enumerate(deck.periods, 1) if each.steady]
            if period not in steady:
                raise InputError(
                    f"{sheet.key}.steady_period is {period}, but the deck's steady periods are: "
                    f"{', '.join(map(str, steady[:10])) or 'none'}. Correct or remove it."
                )
            sheet.note(f"{spoken(variable)}s of any date are compared with steady period {period}.")
            return sheet, np.full(len(sheet), period_ends(deck.periods)[period - 1])
        if not timed:
            raise InputError(
                f"{sheet.name} has no date or time column. Name it in {sheet.key}.columns.date"
                + (f", or set {sheet.key}.steady_period." if variable.basis == "head" else ".")
            )
        sheet = with_whole_dates(sheet)
        if not len(sheet):
            return sheet, np.zeros(0)
        return sheet, model_times(sheet, self._calendar)

    def _outside(self, sheet: Sheet, time: np.ndarray, end: float) -> np.ndarray:
        """Mark the rows outside the model's times, or refuse them unless they may be skipped."""
        outside = (time < 0) | (time > end * (1 + TIME_TOLERANCE))
        if not self._given.skip_outside_times:
            sheet.refuse(
                "date" if "date" in sheet else "time",
                outside,
                f"model time {time[outside.argmax()]:g}, but the model runs from 0 to {end:g}. "
                "Check [model] start, or set observations.skip_outside_times = true or "
                f"{sheet.key}.steady_period. Excel's date numbers belong in "
                f"{sheet.key}.columns.date.",
                None if outside.all() else Advice("observations", {"skip_outside_times": True}),
            )
        return outside

    def _nothing_left(self) -> InputError:
        reasons = "; ".join(
            f"{e.count:,} in {e.file}: {e.reason}, such as {e.examples[0]}"
            for e in self.ledger.left_out
        )
        return InputError(f"No sample is left to use ({reasons}). Check [observations].")
