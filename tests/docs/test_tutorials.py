"""Each tutorial's commands run as they are typed, and the report says what the tutorial quotes."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.places import ROOT
from helpers.report_text import first_page_of, text_of

import gwcv


def follow(page, folder):
    """Run the page's commands, less any download, with none of the real programs to be found."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines()
    script = "\n".join(line for line in lines if not line.startswith("git clone"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    names = os.environ | {"PATH": path, "GWCV_PROGRAMS": str(folder)}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=names, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    quotes = re.findall(r"(?:^> .*\n)+", text, re.M)
    return [" ".join(re.sub("^> ", "", quote, flags=re.M).split()) for quote in quotes]


def assert_quoted(quote, text):
    """Another machine may round a figure differently, so numbers need only agree to 5%."""
    parts = re.split(r"(?<![\w-])(\d[\d,]*(?:\.\d+)?)(?![\w-])|[A-Z][a-z]{2}(?= 20\d\d)", quote)
    words, numbers = parts[::2], parts[1::2]
    gaps = [r"([\d,.]+)" if number else r"\w{3}" for number in numbers]
    pattern = "".join(re.escape(own) + gap for own, gap in zip(words, [*gaps, ""], strict=True))
    found = re.search(pattern, text)
    assert found, quote
    for said, shown in zip(filter(None, numbers), found.groups(), strict=True):
        said, shown = (float(own.replace(",", "")) for own in (said, shown))
        assert shown == pytest.approx(said, abs=1 if 2000 < said < 2100 else 0.05 * said), quote


posix = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")


@posix
def test_the_contaminated_site_goes_from_a_wrong_model_to_the_truth(tmp_path):
    *diagnosis, answer = follow("tutorial-plume.md", tmp_path)
    works = tmp_path / "works"
    assert len(diagnosis) == 3
    for quote in diagnosis:
        assert_quoted(quote, text_of(works / "first-try-results"))
    assert_quoted(answer, first_page_of(works / "study-results"))
    assert "Do not rely" not in text_of(works / "study-results")

    script = runpy.run_path(str(ROOT / "scripts" / "plating_works.py"))
    months = pd.date_range("2025-01-01", "2050-01-01", freq="MS")
    readings = pd.DataFrame({"well": "CW-1", "date": months, "variable": "concentration"})
    rows = gwcv.read_results(works / "study-results").answers.query("well == 'CW-1'")
    base, captured = (
        script["true_values"](readings, description).set_index("date")["value"]
        for description in (None, script["TEMPLATE"] / "capture-well.toml")
    )
    peaks = np.array([base.max(), captured.max()])
    np.testing.assert_allclose(1000 * peaks, [165, 48], rtol=0.02)
    assert (rows["peak_lower"] < peaks).all() and (peaks < rows["peak_upper"]).all()
    earliest, latest = rows[["first_above_date_lower", "first_above_date_upper"]].iloc[0]
    assert earliest < (base > 0.05).idxmax() == pd.Timestamp("2032-11-01") < latest


def test_the_templates_samples_are_those_of_the_true_site(tmp_path):
    script = runpy.run_path(str(ROOT / "scripts" / "plating_works.py"))
    script["write_samples"](tmp_path)
    for name in ("laboratory.csv", "levels.csv"):
        assert (tmp_path / name).read_text() == (script["TEMPLATE"] / name).read_text()


@posix
@pytest.mark.shared
@pytest.mark.slow
def test_pleasant_lake(shared, tmp_path):
    """The public files stand in for the download, laid out as in the USGS's repository."""
    public = shared / "decks" / "mf6_pleasant_lake"
    lake = tmp_path / "python-for-hydrology/notebooks/part1_flopy/data/pleasant-lake"
    for source, target in (("model", lake), ("observations", lake / "source_data" / "tables")):
        shutil.copytree(public / source, target, copy_function=shutil.copyfile)
        for folder in (target, *filter(Path.is_dir, target.iterdir())):
            folder.chmod(0o755)
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (quote,) = follow("tutorial.md", tmp_path)
    assert_quoted(quote, first_page_of(tmp_path / "lake" / "results"))
    results = gwcv.read_results(tmp_path / "lake" / "results")
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    rows = re.findall(r"^\| [^|]+ \| ([\d.]+) \| ([\d.]+) \| [\d.]+ \|", page, re.M)
    scores = results.candidates[["test_rms_head", "test_loss"]]
    np.testing.assert_allclose(np.array(rows, float), scores, rtol=0.02)
    assert results.summary["steady"] and results.selected == "offset and 9 points"
