"""Name, in plain words, the inputs that a deck has but that gwcv cannot vary."""

from collections.abc import Collection, Iterable

# The inputs of each type of package, in either family of programs, and the property that would
# vary each. An input that gwcv never varies has no property. The braces take the package's label.
_INPUTS: dict[str, dict[str, str]] = {
    "RCH": {"recharge": "recharge"},
    "WEL": {"the rates of {}": "pumping:{}"},
    "CHD": {"the heads of {}": "level:{}"},
    "GHB": {"the heads of {}": "level:{}", "the conductance of {}": "conductance:{}"},
    "RIV": {"the stages of {}": "level:{}", "the riverbed of {}": "conductance:{}"},
    **{
        kind: {"the elevations of {}": "level:{}", "the conductance of {}": "conductance:{}"}
        for kind in ("DRN", "DRT")
    },
    **{
        kind: {"the streambed of {}": "conductance:{}", "the inflows of {}": "inflow:{}"}
        for kind in ("SFR", "STR")
    },
    "LAK": {"the lakebed of {}": "conductance:{}", "the rainfall and evaporation of {}": ""},
    "UZF": {"the infiltration of {}": ""},
    **{kind: {"evapotranspiration": ""} for kind in ("EVT", "ETS")},
    **{kind: {"the rates of {}": ""} for kind in ("MNW1", "MNW2", "MAW", "AG")},
    **{kind: {"the barriers of HFB": ""} for kind in ("HFB", "HFB6")},
    **{kind: {"the compaction of {}": ""} for kind in ("IBS", "SUB", "SWT", "CSUB")},
    "FHB": {"the flows and heads of {}": ""},
    "RES": {"the reservoirs of {}": ""},
    "SWR": {"the channels of {}": ""},
    "HSS": {"the sources of {}": ""},
    "IST": {"the immobile domain of {}": ""},
}


def unvaried_inputs(
    packages: Iterable[tuple[str, str]], covered: Collection[str]
) -> tuple[str, ...]:
    """Name the inputs of these packages, each given by its type and label, that nothing varies.

    `covered` names the properties that the deck offers, and those that it is known not to need.
    """
    found = (
        phrase.format(label)
        for kind, label in packages
        for phrase, name in _INPUTS.get(kind, {}).items()
        if name.format(label) not in covered
    )
    return tuple(dict.fromkeys(found))
