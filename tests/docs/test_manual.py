"""The manual's commands and code run, its settings are valid, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import tomllib

import pytest
from helpers.places import ROOT
from pydantic import ValidationError

from gwcv.study.aquifer import AquiferDescription
from gwcv.study.describing import json_schema
from gwcv.study.schema import Study

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{n}")
        for page in PAGES
        for n, text in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
    ]


def faults(kind, settings):
    """An excerpt may leave out what a whole file needs, and name files that are not here."""
    try:
        kind.model_validate({key: value for key, value in settings.items() if key != "like"})
    except ValidationError as error:
        found = (fault for fault in error.errors() if fault["type"] != "missing")
        excused = ("there is no file", "give either flow", "give wells, or samples")
        named = {fault["loc"][:3] for fault in error.errors() if excused[0] in fault["msg"]}
        return [
            f
            for f in found
            if f["loc"][:3] not in named and not any(e in f["msg"] for e in excused)
        ]
    return []


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_are_valid(text):
    settings = tomllib.loads(text)
    assert not faults(Study, settings) or not faults(AquiferDescription, settings), faults(
        Study, settings
    )


@pytest.mark.parametrize("text", blocks("python"))
def test_code_runs(text, site, monkeypatch, capsys):
    monkeypatch.chdir(site)
    exec(text, {})
    assert capsys.readouterr().out


# The tutorials' commands have tests of their own.
COMMANDS = [
    b for b in blocks("sh") if b.values[0].startswith("gwcv init") and "tutorial" not in b.id
]


@pytest.mark.parametrize("text", COMMANDS)
def test_commands_run(text, gwcv_cli):
    for line in text.splitlines():
        finished = gwcv_cli(*shlex.split(line)[1:])
        assert finished.status == 0, finished.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_scripts_exist(page):
    text = page.read_text("utf-8")
    for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if heading else [""]
        assert heading in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
        ]
    for script in re.findall(r"(?:scripts|tests)/[\w/]+\.\w+", text):
        assert (ROOT / script).exists(), script
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text("utf-8")


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*", PAGES[0].read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()


def test_the_published_schema_and_reference_are_current():
    reference_page = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["reference_page"]
    remedy = "run scripts/write_reference.py"
    assert (DOCS / "study-file.md").read_text("utf-8") == reference_page(), remedy
    published = json.loads((DOCS / "study.schema.json").read_text("utf-8"))
    for name, table in json.loads(json_schema())["$defs"].items():
        assert published["$defs"][name]["properties"].keys() == table["properties"].keys(), remedy
        assert all("description" in key for key in table["properties"].values()), name
