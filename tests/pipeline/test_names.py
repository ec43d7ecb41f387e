"""Names from users stay text wherever they go."""

import csv

import pandas as pd
from helpers.sites import run, samples, save

WELLS = ["=1+1", "<script>alert(1)</script>", "../up", r"$\frac{a$", "007", "NA", "Puits é, n°2"]
CANDIDATES = ["@SUM(A1)", "<b>x</b> [red] ../../y $_$"]


def test_names_stay_text(site):
    wells = pd.read_csv(site / "wells.csv")
    renamed = dict(zip(wells["well"], WELLS, strict=False))
    wells.replace({"well": renamed}).to_csv(site / "wells.csv", index=False)
    save(site, samples(site).replace({"well": renamed}))
    ladder = [{"name": name, "zones": [1, n]} for n, name in enumerate(CANDIDATES, 1)]
    out = site / "out"
    scenario = {
        "name": "=<b>x $^$ ../z",
        "flow": "deck/flow.nam",
        "transport": "deck/transport.nam",
    }
    named = {"candidates": ladder, "scenarios": [scenario]}
    results = run(site, out, options={"report": True}, **named)

    assert results.wells["well"].tolist()[: len(WELLS)] == WELLS
    assert results.candidates["name"].tolist() == CANDIDATES
    page = (out / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert "<b>x" not in page
    assert not any(tag in results._repr_html_() for tag in ("<script>", "<b>x"))
    assert "&lt;script&gt;" in page
    assert r"$\frac{a$" in (out / "figures" / "forecast-concentration.svg").read_text("utf-8")
    for path in out.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)
    assert all(path.name.isascii() and " " not in path.name for path in out.rglob("*"))
    control = (out / "handover" / "pest" / "case.pst").read_bytes().decode("ascii")
    assert "concentration_script_alert_1_script_t365 " in control
    assert not set("<>$@\\") & set(control)
