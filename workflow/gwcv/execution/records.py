"""Turn plain values into JSON and arrays, to hash them and to store them without pickles."""

import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PARTIAL = ".gwcv-partial"

# NumPy reads each array's header with Python's parser, which in some releases of 3.11 and 3.12
# raises a SystemError if a second thread enters it.
_READING = threading.Lock()


def _flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if is_dataclass(value):
        parts = [_flatten(getattr(value, field.name), arrays) for field in fields(value)]
        return {"record": type(value).__name__, "fields": parts}
    if isinstance(value, Mapping):
        return {"mapping": {key: _flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(tree: Any, arrays: Mapping[str, np.ndarray], kinds: Mapping[str, type]) -> Any:
    if isinstance(tree, list):
        return tuple(_rebuild(item, arrays, kinds) for item in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[f"arr_{tree['array']}"]
    if "record" in tree:
        return kinds[tree["record"]](*_rebuild(tree["fields"], arrays, kinds))
    return {key: _rebuild(item, arrays, kinds) for key, item in tree["mapping"].items()}


def fingerprint(value: Any) -> str:
    arrays: list[np.ndarray] = []
    digest = hashlib.sha256(json.dumps(_flatten(value, arrays)).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        # A large grid's arrays are hashed where they lie, since a copy would take as long again.
        is_plain = array.flags.c_contiguous and array.dtype.kind in "biuf"
        digest.update(array.data if is_plain else array.tobytes())
    return digest.hexdigest()[:32]


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Open a file to write. It appears under its name whole, or not at all."""
    # A file from `tempfile` could be read by its owner alone.
    partial = path.with_name(f".{os.urandom(6).hex()}{PARTIAL}")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, value: Any) -> None:
    arrays: list[np.ndarray] = []
    tree = np.frombuffer(json.dumps(_flatten(value, arrays)).encode(), np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as file:
        np.savez(file, *arrays, tree=tree)


def load(path: Path, kinds: Iterable[type]) -> Any:
    """Read a value that `save` stored. Only the dataclasses in `kinds` are ever constructed."""
    with _READING, path.open("rb") as file, np.load(file) as arrays:
        tree = json.loads(arrays["tree"].tobytes())
        return _rebuild(tree, arrays, {kind.__name__: kind for kind in kinds})
