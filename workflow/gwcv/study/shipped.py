"""The templates and aquifer descriptions that come with gwcv."""

import re
from pathlib import Path

from gwcv.errors import InputError

AQUIFERS = ("small", "standard", "large")
_DESCRIPTION = re.compile(rb'"\.\./\.\./models/([^"]+)"')


def shipped(folder: str) -> Path:
    """A wheel carries these folders inside the package; a checkout has them at its top."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder


def copy_template(name: str, folder: Path) -> None:
    """Copy a template, and any shipped aquifer that it names, without overwriting anything."""
    from gwcv.study.reference import json_schema

    templates = {
        path.name: path for path in sorted(shipped("templates").iterdir()) if path.is_dir()
    }
    if name not in templates:
        raise InputError(f"There is no template {name}. Choose from {', '.join(templates)}.")
    files = {
        p.relative_to(templates[name]): p.read_bytes()
        for p in templates[name].rglob("*")
        if p.is_file()
    }
    for aquifer in AQUIFERS:
        line = f'aquifer = "{aquifer}"'.encode()
        if line in files[Path("study.toml")]:
            files[Path("study.toml")] = files[Path("study.toml")].replace(
                line, b'aquifer = "aquifer.toml"'
            )
            files[Path("aquifer.toml")] = (shipped("models") / f"{aquifer}.toml").read_bytes()
    for file, content in list(files.items()):
        for found in map(bytes.decode, _DESCRIPTION.findall(content)):
            files[Path(found)] = (shipped("models") / found).read_bytes()
        files[file] = _DESCRIPTION.sub(rb'"\1"', content)
    files[Path("study.schema.json")] = json_schema().encode()
    files[Path("study.toml")] = b"#:schema ./study.schema.json\n" + files[Path("study.toml")]
    for path in (folder / file for file in files):
        if path.exists():
            raise InputError(f"{path} already exists. Choose another folder.")
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)
