"""This file lists the headers, codes and units that gwcv knows. It holds data and no rules.

Everything is written as `plain` leaves it, in lower case with letters and digits only, unless a
comment says otherwise. A column whose header is missing here is not read, and `judging/` decides
by its contents whether that is safe.
"""

from typing import Literal, NamedTuple

from gwcv.study.observations import DateOrder, Meaning

CodeMeaning = Meaning | Literal["unknown"]
# Codes and kinds of row differ between water levels and a laboratory's results.
ReadingKind = Literal["level", "laboratory"]

# Headers, by role. The names after a bar count only if no name before it heads a filled column.
HEADERS = {
    "well": "well wellid wellname wellno wellnumber obswell monitoringwell bore boreid borehole "
    "boreholeid piezometer locationid loccode locid sysloccode siteno stationid "
    "monitoringlocationidentifier | locationcode locationidentifier monitoringlocationid "
    "fieldptname gmwellid statewellnumber boreno borename boreholename boreholeno piezometerid "
    "monitoringpoint samplepoint samplingpoint samplelocation | name gauge gage location "
    "locationname station site siteid point id | sitecode stationname",
    "x": "x easting eastings xcoord xcoordinate utmx utme | east",
    "y": "y northing northings ycoord ycoordinate utmy utmn | north",
    "node": "node nodeid nodenumber nodenum nodeno modelnode",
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
    "referenceelevation | topofcasingelevation measuringpointelevation | datum",
    "date": "date datetime timestamp sampledate sampleddate datesampled sampledatetime "
    "sampleddatetime samplingdate measurementdate collectiondate activitystartdate levdt "
    "| dateandtime datetimesampled readingdate dateofreading datemeasured dateofmeasurement "
    "datecollected dategauged gaugingdate monitoringdate observationdate dipdate sampdate sampledt "
    "logdate msmtdate gmsampcollectiondate fieldcollectionstartdate",
    "year": "year | yr",
    "month": "month | mo mon mth",
    "time": "time modeltime elapsedtime sampletime timeofday activitystarttimetime levtm "
    "| timesampled samplingtime collectiontime timecollected measurementtime timemeasured "
    "readingtime activitystarttime sampletm logtime | t days",
    "day": "day | dy dd",
    "value": "value result resultvalue resultnumeric resultmeasurevalue | reading measurement "
    "observed obsval | resultmeasure resultva gmresult parval",
    "head": "head heads hydraulichead waterlevelelevation waterelevation groundwaterelevation "
    "gwelevation gwe | gwelev groundwaterelev waterlevelelev watertableelevation "
    "watersurfaceelevation wse piezometrichead | waterlevel groundwaterlevel",
    "depth_to_water": "depthtowater dtw waterdepth depthtogroundwater levva | depthtowaterlevel "
    "depthtowatertable depthtogw waterleveldepth dip",
    "concentration": "concentration conc",
    "drawdown": "drawdown",
    "flow": "flow baseflow discharge seepage",
    "variable": "variable | quantity",
    "analyte": "analyte analytename parameter parametername chemical chemicalname chemname "
    "originalchemname constituent compound determinand characteristicname | species "
    "| resultcharacteristic resultparametername gmchemicalname parlabel",
    "unit": "unit units uom resultunit resultunits resultmeasuremeasureunitcode | unitofmeasure "
    "resultmeasureunit resultvalueunits gmresultunits",
    "qualifier": "qualifier qualifiers qual labqualifier labqualifiers resultqualifier "
    "measurequalifiercode levstatuscd | flag flags q | resultdataqualifier "
    "resultmeasurequalifiercode",
    "prefix": "prefix resultprefix sign operator remarkcd resultdetectionconditiontext | parvq "
    "gmresultmodifier resultresultdetectioncondition",
    "remark": "comment comments note notes remark remarks status",
    "detected": "detected detect detectflag",
    "censored": "censored nondetect nd",
    "detection_limit": "detectionlimit reportinglimit reportingdetectionlimit limitofreporting "
    "lor eql rl detectionquantitationlimitmeasuremeasurevalue | mdl dl lod loq pql limit "
    "| gmreportinglimit repdl detectionlimitmeasurea",
    "limit_unit": "limitunit eqlunits detectionlimitunit "
    "detectionquantitationlimitmeasuremeasureunitcode | detectionlimitmeasureunita",
    "error": "error stdev stddev sd sigma standarddeviation standarderror uncertainty",
}
# These headers stand over elevations in some tables and over depths in others.
EITHER_WAY = r"(ground|static|standing|rest)?(water)?level"
# The USGS gives the units of these headers only in a file's preamble.
IMPLIED_UNITS = {"levva": "ft bls"}

# Parts of headers. They never give a column a role, but they say which columns to suspect.
HINTS = {
    "value": "val|result|level|lev|conc|head|depth|elev|reading|measure|stand",
    "well": "well|bore|loc|site|station|point|piezo|name",
    "unit": "unit|uom",
    "limit": "limit|lim$|dl$|rl$|lo[dqr]$",
    "analyte": "param|parm|analyte|chem|determin|substance|constituent|characteristic",
    "marks": "qual(if|s?$)|flag|below|lessthan|nondetect|censor|valid",
    # Yes and no under these headers sort the rows into kinds, of which the user must choose one.
    "choice": "^(?!total).*filt|reportable|pump",
    "screen": "screen(no|id|name)?$|^port|filter(no|num)|^(tube|pipe)",
    # Rows that differ under these headers are from different places in the well.
    "place": "^(?!total|well).*depth(?!to)|intake|port$|screen|interval|zone|sensor",
    "duplicate": "dup|replicate",
    # Initials and the weather may look like codes, such as ND and "dry".
    "chatter": "sampler|(sampled|measured?|collected)by|collector|"
    "initials|technician|analyst|staff|weather",
    # A laboratory's own records differ between true duplicates.
    "laboratory": "batch|sdg|dil(ution|fac)|^df$|"
    "instrument|workorder|parent|^labname|^lab(oratory)?(name|id|"
    "report(no|number)?)?$|analy(sis|[sz]ed)(date|time)|(date|time)(analy|extract|prep|receiv|report)|"
    "(extract|prep|receiv|report).*(date|time)",
    # Sondes and loggers record these beside a water level or a concentration.
    "field": "^(water|air)?temp|^ph$|^ec$|conduct|pressure|baro|batter|volt|turbid|oxygen|^do$|"
    "^orp|redox|purge|totaldepth|rain|precip",
    "elapsed": "elapsed|model|^t$|^days?$",
}
# A date column's header may show the order of its parts.
DATE_ORDERS: dict[str, DateOrder] = {
    "ddmm": "day-first",
    "mmdd": "month-first",
    "yymm": "year-first",
}

# What the codes in a qualifier column mean. Spaces, stops and the signs + - * are dropped.
_ANY_CODES: dict[CodeMeaning, str] = {
    "use": "= j e estimated",
    "leave-out": "r rejected",
    "dry": "dry drywell welldry wellisdry wellwasdry dryhole",
}
CODES: dict[ReadingKind, dict[CodeMeaning, str]] = {
    "laboratory": _ANY_CODES
    | {
        "use": _ANY_CODES["use"] + " b d jb bj dj jd detected found",
        "leave-out": _ANY_CODES["leave-out"] + " ur",
        "non-detect": "< <= \u2264 u uj nd bdl brl bql lt <dl <mdl <rl <lod <loq <lor <pql "
        "nondetect nondetected notdetected undetected notfound lessthan belowdetection "
        "belowdetectionlimit belowreportinglimit presentbelowquantificationlimit",
    },
    # On a field sheet D is more often "dry" than "diluted", and U may be "unchecked".
    "level": _ANY_CODES | {"use": _ANY_CODES["use"] + " static", "non-detect": "< <="},
}
# Some agencies' columns have codes of their own. To the USGS, R is "pumped recently".
CODES_UNDER: dict[str, dict[CodeMeaning, str]] = {
    "levstatuscd": {"use": "1", "dry": "d", "unknown": "r e j"}
}
# A value's own cell marks a non-detect in these ways. Either group may hold its limit.
NON_DETECT_CELL = (
    r"(?:(?:n\.?d\.?|bdl|u|non-? ?detect|not detected) ?<?|<=?|\u2264) ?"
    r"(?:[mr]?dl|rl|lo[dqr]|pql|\(<? ?(.*)\)|([^a-z].*|))"
)
# In running text, these words suggest a non-detect.
NON_DETECT_WORDS = (
    r"\b(not|non|un)[ -]?detect|^nd\b|^[<>]=? ?[\d.,]*$|(\bbelow |\bless than |< ?)(the )?"
    r"(method )?(detection|reporting|quanti|limit|[mr]?dl\b|rl\b|lo[dqr]\b)"
)
YES, NO = "y yes true t 1", "n no false f 0"
# Cells as they are written, in any letter case.
BLANKS = "na n/a #n/a n.a. nan null none"
NO_READING = (
    r"frozen|n[ms]|not (measured|sampled|analy[sz]ed)|no (data|sample)"
    r"|-9{3,}([.,](9+|0+))?|-?1(\.0*)?e\+?30"
)
# Words that mark a row as a field duplicate, wherever they stand in a cell.
DUPLICATES = "dup dupe dupl duplicate replicate rep split triplicate fd fr fieldd interlabd"


class Kind(NamedTuple):
    """A kind has two sorts of row that must not be mixed, each as a pattern for a whole cell.

    `codes` are short forms of the `other` sort. They count only beside a `usual` cell, or under a
    header that has the `hint`, or as part of a sample's name. Without `has_a_right_sort`, only the
    user can say which sort to keep. With `is_wrong_even_alone`, the other sort is refused even if
    no row is of the usual sort.
    """

    mixture: str
    usual: str
    other: str
    codes: str = "(?!)"
    hint: str = "(?!)"
    is_wrong_even_alone: bool = False
    has_a_right_sort: bool = True


_CHECKS = Kind(
    "samples of the aquifer and quality-control checks",
    usual="n|normal.*|reg(ular)?|routine|sampleroutine|primary|cs|(field)?sample|original",
    other="(qualitycontrol|qc|sample|field|trip|travel|equipment|lab|laboratory|method|matrix|"
    "rinse|rinsate|reagent|blank)*(blank|spiked?|rinsate|surrogate|controlsample)"
    r"(dup|duplicate|water|sample|\d)*|(trip|field)[bs]",
    codes=r"([tfermls]b|msd?|lcsd?|bsd?|surr?|srm|crm)\d?",
    hint="type|qc|purpose",
    is_wrong_even_alone=True,
)
_FRACTIONS = Kind(
    "dissolved and total results",
    usual="diss|dissolved.*|(um|field|lab)?filtered.*|d|f",
    other="tot(al)?|total(recoverable|metals?)|recoverable|(un|not)filtered.*|suspended",
    codes="t|tr|uf",
    hint="filt|fraction|diss",
)
_MEDIA = Kind(
    "groundwater and other media",
    usual="groundwater|wg|gw",
    other="surfacewater|soil|sediment|leachate|effluent|soil(gas|vapou?r)|air",
    codes="ws|sw|so|se",
    hint="matrix|medi",
)
_DISTURBED = Kind(
    "sound readings and disturbed or doubtful ones",
    usual="static|rest|restlevel",
    other="(well|recently)?pump(ing|ed)(level|recently)?|dynamic|recovering|suspect|questionable",
    is_wrong_even_alone=True,
)
_FORMS = Kind(
    "results that are reported in different forms",
    usual="as[npsc]",
    other="as(no3|no2|nh3|nh4|po4|so4|caco3|hco3)",
    has_a_right_sort=False,
)
_DATUMS = Kind(
    "depths from the casing and from the ground, which need a table each",
    usual="toc|(topof)?casing|mp|measuringpoint",
    other="ground(level|surface)?|landsurface",
    has_a_right_sort=False,
)
_SEA_LEVELS = Kind(
    "elevations on different datums", usual="navd", other="ngvd", has_a_right_sort=False
)
KINDS: dict[ReadingKind, tuple[Kind, ...]] = {
    "laboratory": (_CHECKS, _FRACTIONS, _MEDIA, _FORMS),
    "level": (_DISTURBED, _DATUMS, _SEA_LEVELS),
}

MONTHS = "january february march april may june july august september october november december"

_METRES = {
    "m|meters?|metres?": 1.0,
    "cm": 0.01,
    "mm": 0.001,
    "ft|feet|foot": 0.3048,
    "inch|inches": 0.0254,
}
_MILLIGRAMS_PER_LITRE = {
    "(g|grams?)(per)?(l|lit(er|re))|kgm3": 1e3,
    "(mg|milligrams?)(per)?(l|lit(er|re)|dm3)|gm3|ugml|ppm": 1.0,
    "(ug|mcg|micrograms?)(per)?(l|lit(er|re)|dm3)|mgm3|ngml|ppb": 1e-3,
    "(ng|nanograms?)(per)?(l|lit(er|re))|ugm3": 1e-6,
}
_SECONDS = {
    "s|sec|seconds?": 1.0,
    "min|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": 86400.0,
    "weeks?": 7 * 86400.0,
    "y|yrs?|years?": 365.25 * 86400,
}
_CUBIC_METRES = {
    "m3": 1.0,
    "l|liters?|litres?": 1e-3,
    "megalit(er|re)s?": 1e3,
    "cm3|ml": 1e-6,
    "ft3": 0.3048**3,
    "gal": 3.785411784e-3,
    "acreft|acft|acrefeet": 43560 * 0.3048**3,
}
_CUBIC_METRES_PER_SECOND = {
    f"({volume})(per)?({time})": size / seconds
    for volume, size in _CUBIC_METRES.items()
    for time, seconds in _SECONDS.items()
} | {
    "cumecs?": 1.0,
    "lps": 1e-3,
    "lpm": 1e-3 / 60,
    "cfs": _CUBIC_METRES["ft3"],
    "cfd": _CUBIC_METRES["ft3"] / 86400,
    "gpm": _CUBIC_METRES["gal"] / 60,
    "gpd": _CUBIC_METRES["gal"] / 86400,
    "mgd": _CUBIC_METRES["gal"] * 1e6 / 86400,
}
_KILOGRAMS = {"kg|kilograms?": 1.0, "g|grams?": 1e-3, "lbs?": 0.45359237, "tonnes?": 1e3}

# What may follow a length to say that it is a depth below this level, or that it is an elevation.
BELOW = {
    "ground": "bgs|bgl|bls|blsd|bg|tovmv|(below|from)(the)?(ground|land|surface|grade|gl|gs|ls).*",
    "datum": "btoc|btor|btic|bmp|btc|brp|tovmp|(below|from)(the)?(toc|top|casing|meas|datum|mp|"
    "ref).*",
}
ABOVE = r"a?msl|asl|a?od|aodn|ahd|rl|ref|ngf|(tov)?nap|nhn|navd\d*|ngvd\d*|above(mean)?sea.*"
# What a concentration may be reported as, in "mg/L as N" or "mg N/L".
REPORTED_AS = "n|p|s|c|no3|no2|nh3|nh4|po4|so4|caco3|hco3|cl|o2|sio2|fe|cr"
# As written, these are concentrations too, though gwcv cannot convert them.
OTHER_CONCENTRATIONS = r"[^\s/]+ ?/ ?(l|kg|g|ml)"
# For each kind of unit: its spellings with their sizes, and what may follow them.
UNITS = {
    "length": (_METRES, "|".join([ABOVE, *BELOW.values()])),
    "concentration": (_MILLIGRAMS_PER_LITRE, "1"),
    "time": (_SECONDS, ""),
    "flow": (_CUBIC_METRES_PER_SECOND, "1"),
    "mass": (_KILOGRAMS, ""),
}
