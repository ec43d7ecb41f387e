"""Load a deck's files, and set up the link file that carries MODFLOW's flows to MT3D."""

import re
from pathlib import Path

from gwcv.decks.mf2005.discretisation import read_sizes
from gwcv.decks.mf2005.placement import REFERENCE_FILE
from gwcv.decks.text.files import (
    DeckFiles,
    Entries,
    NameFileEntry,
    as_text,
    find_file,
    free_units,
    opening,
)
from gwcv.errors import InputError

LINK_KINDS = frozenset({"LMT6", "LMT7", "LMT8"})
NameFiles = dict[str, Entries]
"""The lines of the flow name file and then of any transport name file, by each file's name."""


def load_files(flow: Path, transport: Path | None) -> tuple[dict[str, str], NameFiles]:
    """Return the text of each of a deck's files, and the lines of its name files."""
    if dis := opening(flow, "DIS"):
        read_sizes(dis)
    files = DeckFiles()
    entries = {
        files.name_for(str(path.resolve())): files.read_names(path)
        for path in (flow, transport)
        if path
    }
    if reference := find_file(flow.parent, REFERENCE_FILE):
        files.texts[REFERENCE_FILE] = as_text(reference.read_bytes())
    if transport:
        if len(entries) == 1:
            raise InputError(
                f"[model] flow and transport both name {flow.name}. Give MT3D's name file "
                "as transport."
            )
        _link(files, entries)
    return files.texts, entries


def _link(files: DeckFiles, entries: NameFiles) -> None:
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
