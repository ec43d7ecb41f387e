"""Write a copy of a FloPy model for MODFLOW-2005, MODFLOW-NWT or MT3D."""

import copy
import re
import shutil
from pathlib import Path
from typing import Any

from flopy.modflow import Modflow
from flopy.utils import MfList

from gwcv.decks.text.files import DeckFiles, as_text, find_file
from gwcv.errors import InputError
from gwcv.objects.models import digits
from gwcv.study.snapshots import Snapshot

# A model is the same without these: they list or report its results, or FloPy has applied them.
_NEEDLESS = {
    *("LIST", "GLOBAL", "DATA", "DATA(BINARY)", "FTL", "LMT6", "LMT7", "LMT8", "OC", "GAGE", "HYD"),
    *("HOB", "CHOB", "DROB", "GBOB", "RVOB", "STOB", "TOB", "MNWI", "PVAL", "ZONE", "MULT"),
}
# SSM holds a concentration for these flows only if the flow model has one of their packages.
_AREAL_FLOWS = {"crch": ("RCH",), "cevt": ("EVT", "ETS")}

_COMMENT_FOR_FLAGS = re.compile(rb"(?:#.*\n)+[ \t]*\d")


def write_flow(given: Any, key: str) -> tuple[Snapshot, Any]:
    """Return the copy's name file, and its FloPy grid."""
    model, parts = _copied(given, key, "DIS")
    digits.keep_flow_digits(model, parts)
    return _written(model, parts), model.modelgrid


def write_transport(given: Any, flow: Any, key: str) -> Snapshot:
    """Return the copy's name file. `flow` is the study's flow model, if that is an object too."""
    model, parts = _copied(given, key, "BTN")
    flow = flow if isinstance(flow, Modflow) else given.mf
    if model.ssm:
        _refuse_misread_sources(Path(given.ssm.fn_path), key)
    if model.ssm and flow is not None:
        _match_areal_flows(model.ssm, flow, key)
    digits.keep_transport_digits(model, parts)
    return _written(model, parts)


def _copied(given: Any, key: str, needed: str) -> tuple[Any, list[Any]]:
    """Return a copy of a model, and every object inside that copy."""
    if given.get_package(needed) is None:
        raise InputError(f"{key} has no {needed} package. Pass a complete model.")
    _refuse_lost_packages(given, key)
    # A transport model holds its flow model, which is only read and so need not be copied.
    flow = vars(given).get("mf")
    copies: dict[int, Any] = {id(flow): flow}
    model = copy.deepcopy(given, copies)
    return model, list(copies.values())


def _refuse_lost_packages(model: Any, key: str) -> None:
    """Refuse a model from which FloPy silently left out a package as it loaded the deck."""
    name_file = find_file(Path(model.model_ws), model.namefile)
    lines = as_text(name_file.read_bytes()).upper().splitlines() if name_file else []
    listed = {line.split()[0] for line in lines if line.strip()[:1].isalpha()}
    absent = listed - _NEEDLESS - {name.upper() for name in model.get_package_list()}
    has_failed = vars(model).get("load_fail")
    # Any other package that is absent was removed by the user.
    if lost := sorted(k for k in absent if has_failed or k.lower() not in model.mfnam_packages):
        raise InputError(
            f"{key} lacks the {' and '.join(lost)} that {model.namefile} lists, since FloPy could "
            "not load it. Pass the path of that name file. If the model is meant to lack it, first "
            "move the model to a new folder, with change_model_ws."
        )


def _refuse_misread_sources(file: Path, key: str) -> None:
    """Refuse sources from a file whose first record is a comment, as ModelMuse writes it."""
    if file.is_file() and _COMMENT_FOR_FLAGS.match(file.read_bytes()):
        raise InputError(
            f"FloPy reads {file.name} one line off, since it starts with a comment, so {key} may "
            "have lost sources. Pass the path of the model's name file."
        )


def _match_areal_flows(sources: Any, flow: Any, key: str) -> None:
    """Keep SSM's records in step with the flow model, or MT3D would silently lose the sources."""
    for name, packages in _AREAL_FLOWS.items():
        if not any(map(flow.has_package, packages)):
            setattr(sources, name, None)
        elif getattr(sources, name) is None:
            raise InputError(
                f"The flow model has {packages[0]}, but the SSM package of {key} has no {name}. "
                f"Make the SSM package again with {name}, or load the model with modflowmodel."
            )


def _written(model: Any, parts: list[Any]) -> Snapshot:
    """Write the copy under plain names, since FloPy follows any path back to the user's folder."""
    names, home = DeckFiles(), Path(model.model_ws)
    path = Snapshot.named(names.name_for(str(model.namefile)))
    folder = Path(path.parent)

    def brought(file: Path | None, name: object) -> str:
        local = names.name_for(str(name))
        if file:
            shutil.copyfile(file, folder / local)
        return local

    for package in (model.lst, *model.packagelist):
        package.file_name = [brought(None, name) for name in package.file_name]
    model.output_fnames = [brought(None, name) for name in model.output_fnames]
    # The arrays are now inside their packages, so no binary file is still an input.
    model.external_fnames = [
        brought(None if is_binary else find_file(home, str(name)), name)
        for name, is_binary in zip(model.external_fnames, model.external_binflag, strict=True)
    ]
    listed = [
        (part.data, period, name)
        for part in parts
        if isinstance(part, MfList)
        for period, name in part.data.items()
        if isinstance(name, str | Path)
    ]
    for data, period, name in listed:
        data[period] = _ListFile(name, brought(Path(name), name))
    if vars(model).get("ftlfilename"):
        model.ftlfilename = brought(None, model.ftlfilename)
    model.external_path, model.namefile = None, path.name
    model.change_model_ws(str(folder))
    model.write_input()
    return path


class _ListFile(str):
    """A list's own file. FloPy counts its rows at the user's path, and writes the copy's name."""

    local: str

    def __new__(cls, path: str | Path, local: str) -> "_ListFile":
        file = super().__new__(cls, path)
        file.local = local
        return file

    def __format__(self, spec: str) -> str:
        return self.local
