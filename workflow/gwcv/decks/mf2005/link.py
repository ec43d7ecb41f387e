"""Set up the link file, which carries MODFLOW's flows to MT3D."""

import re

from gwcv.decks.text.files import DeckFiles, NameFileEntry, free_units
from gwcv.errors import InputError

LINK_KINDS = frozenset({"LMT6", "LMT7", "LMT8"})


def link(files: DeckFiles, entries: dict[str, tuple[NameFileEntry, ...]]) -> None:
    """Make the flow model write the link file where, and how, the transport model reads it."""
    (flow_name, flow), (transport_name, transport) = entries.items()
    flows = next((entry for entry in transport if entry.kind == "FTL"), None)
    if flows is None:
        raise InputError(
            f"{transport_name} lists no FTL file. Check that [model] transport names MT3D's "
            "name file."
        )
    package = next((entry for entry in flow if entry.kind in LINK_KINDS), None)
    package_unit, file_unit = free_units(flow, 4)[2:]
    package = package or NameFileEntry("LMT6", package_unit, "gwcv.lmt")
    extras = re.findall(r"^\s*PACKAGE_FLOWS.*", files.texts.get(package.file, ""), re.I | re.M)
    form = "formatted" if "FREE" in flows.options else "unformatted"
    settings = [
        f"OUTPUT_FILE_NAME {flows.file}",
        f"OUTPUT_FILE_UNIT {file_unit}",
        "OUTPUT_FILE_HEADER extended",
        f"OUTPUT_FILE_FORMAT {form}",
    ]
    files.texts[package.file] = "\n".join([*settings, *(line.strip() for line in extras), ""])
    files.texts.pop(flows.file, None)
    others = (e for e in flow if e.kind not in LINK_KINDS and e.file != flows.file)
    entries[flow_name] = (*others, NameFileEntry("LMT6", package.unit, package.file))
