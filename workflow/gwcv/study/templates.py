"""Copy one of the templates that come with gwcv into a user's folder."""

import re
from pathlib import Path

from gwcv.errors import InputError
from gwcv.study.choices import AQUIFERS
from gwcv.study.shipped import shipped

_DESCRIPTION = re.compile(rb'"\.\./\.\./models/([^"]+)"')


def copy_template(name: str, folder: Path) -> None:
    """Copy a template, and any shipped aquifer that it names, without overwriting anything."""
    # The schema is slow to load, and the command line imports this module as it starts.
    from gwcv.study.describing import json_schema

    study, templates = Path("study.toml"), shipped("templates")
    names = [path.name for path in sorted(templates.iterdir()) if path.is_dir()]
    if name not in names:
        raise InputError(f"There is no template {name}. Choose from {', '.join(names)}.")
    source = templates / name
    files = {p.relative_to(source): p.read_bytes() for p in source.rglob("*") if p.is_file()}
    for aquifer in AQUIFERS:
        line = f'aquifer = "{aquifer}"'.encode()
        if line in files[study]:
            files[study] = files[study].replace(line, b'aquifer = "aquifer.toml"')
            files[Path("aquifer.toml")] = (shipped("models") / f"{aquifer}.toml").read_bytes()
    for file, content in list(files.items()):
        for found in map(bytes.decode, _DESCRIPTION.findall(content)):
            files[Path(found)] = (shipped("models") / found).read_bytes()
        files[file] = _DESCRIPTION.sub(rb'"\1"', content)
    files[Path("study.schema.json")] = json_schema().encode()
    files[study] = b"#:schema ./study.schema.json\n" + files[study]
    for path in (folder / file for file in files):
        if path.exists():
            raise InputError(f"{path} already exists. Choose another folder.")
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)
