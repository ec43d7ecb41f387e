"""Which column is which: the usual names, and the study's own."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from gwcv.monitoring.units import measured_below, plain, split_unit

# Names after the bar are vaguer, and count only if none before it is there.
USUAL = {
    "well": "well wellid wellname wellno wellnumber obswell monitoringwell bore boreid borehole "
    "boreholeid piezometer locationid loccode locid sysloccode siteno stationid "
    "monitoringlocationidentifier | name gauge gage location locationname station site siteid "
    "point id",
    "x": "x easting eastings xcoord xcoordinate utmx utme | east",
    "y": "y northing northings ycoord ycoordinate utmy utmn | north",
    "layer": "layer modellayer lay toplayer firstlayer",
    "last_layer": "lastlayer bottomlayer",
    "top": "screentop topofscreen topscreen scntop screentopelevation screentopelev | top",
    "bottom": "screenbottom screenbot screenbotm screenbase bottomofscreen bottomscreen scnbot "
    "screenbottomelevation screenbottomelev | bottom",
    "top_depth": "topdepth screentopdepth depthtoscreentop depthtotopofscreen screenfrom",
    "bottom_depth": "bottomdepth screenbottomdepth depthtoscreenbottom depthtobottomofscreen "
    "screento",
    "ground": "ground groundlevel groundelevation groundelev groundsurface landsurface "
    "surfaceelevation groundsurfaceelevation landsurfaceelevation",
    "datum": "toc topofcasing tocelevation tocelev casingelevation measuringpoint mpelevation "
    "referenceelevation | datum",
    "date": "date datetime timestamp sampledate sampleddate datesampled sampledatetime "
    "sampleddatetime samplingdate measurementdate collectiondate activitystartdate levdt",
    "time": "time modeltime elapsedtime sampletime timeofday activitystarttimetime levtm "
    "| t day days",
    "value": "value result resultvalue resultnumeric resultmeasurevalue | reading measurement "
    "observed obsval",
    "head": "head heads hydraulichead waterlevelelevation waterelevation groundwaterelevation "
    "gwelevation gwe | waterlevel groundwaterlevel",
    "depth_to_water": "depthtowater dtw waterdepth depthtogroundwater levva",
    "concentration": "concentration conc",
    "drawdown": "drawdown",
    "flow": "flow baseflow discharge seepage",
    "variable": "variable | quantity",
    "analyte": "analyte analytename parameter parametername chemical chemicalname chemname "
    "originalchemname constituent compound determinand characteristicname | species",
    "unit": "unit units uom resultunit resultunits resultmeasuremeasureunitcode",
    "qualifier": "qualifier qualifiers qual labqualifier labqualifiers resultqualifier "
    "measurequalifiercode levstatuscd | flag flags q",
    "prefix": "prefix resultprefix sign operator remarkcd resultdetectionconditiontext",
    "detected": "detected detect detectflag",
    "censored": "censored nondetect nd",
    "detection_limit": "detectionlimit reportinglimit reportingdetectionlimit limitofreporting "
    "lor eql rl detectionquantitationlimitmeasuremeasurevalue | mdl dl lod loq pql limit",
    "limit_unit": "limitunit eqlunits detectionlimitunit "
    "detectionquantitationlimitmeasuremeasureunitcode",
    "error": "error stdev stddev sd sigma standarddeviation standarderror uncertainty",
}
_NAMES = {
    name: (role, vague)
    for role, names in USUAL.items()
    for vague, part in enumerate(names.split("|"))
    for name in part.split()
}
_AS_DEPTH = {"top": "top_depth", "bottom": "bottom_depth", "head": "depth_to_water"}
Found = dict[str, list[int]]


@dataclass(frozen=True)
class Wanted:
    """What to look for in a table, and the settings to name if it cannot be found.

    `columns` has a key for each role: its header in the study, "" for none, or None for the usual.
    `lacking` gives the roles that a header row still needs, and `also` a further usual name.
    """

    columns: Mapping[str, str | None]
    lacking: Callable[[Found, list[str]], list[str]]
    columns_key: str = ""
    sheet_key: str = ""
    sheet: str | None = None
    also: Mapping[str, str] = field(default_factory=dict)

    def find(self, header: list[str]) -> Found:
        """The columns that could fill each role."""
        found = {role: named(name, header) for role, name in self.columns.items() if name}
        for role, name in self.also.items():
            if self.columns[role] is None and (places := named(name, header)):
                found[role] = places
        taken = {n for places in found.values() for n in places}
        usual: dict[str, dict[int, list[int]]] = {}
        for n, text in enumerate(header):
            name, unit = split_unit(text)
            role, vague = _NAMES.get(plain(name)) or _NAMES.get(plain(text)) or ("", 0)
            if measured_below(unit):
                role = _AS_DEPTH.get(role, role)
            if n not in taken and role not in found and self.columns.get(role, "") is None:
                usual.setdefault(role, {}).setdefault(vague, []).append(n)
        found |= {role: places[min(places)] for role, places in usual.items()}
        return {role: places for role, places in found.items() if places}

    def unfound(self, found: Found, header: list[str]) -> list[str]:
        mapped = [role for role, name in self.columns.items() if name and role not in found]
        return mapped or self.lacking(found, header)

    def remedy(self, role: str) -> str:
        if self.columns.get(role):
            return f"Correct {self.columns_key}.{role}, which is '{self.columns[role]}'."
        if self.columns_key:
            return f'Name its header in the study: {self.columns_key}.{role} = "...".'
        return "Correct the header."


def named(name: str, header: list[str]) -> list[int]:
    """The columns of this name: as written, or else loosely, or else without their units."""
    for form in (str, plain, lambda text: plain(split_unit(text)[0])):
        wanted = name if form is str else plain(name)
        if places := [n for n, text in enumerate(header) if text and form(text) == wanted]:
            return places
    return []


def needing(roles: Collection[str]) -> Callable[[Found, list[str]], list[str]]:
    return lambda found, _: [role for role in roles if role not in found]
