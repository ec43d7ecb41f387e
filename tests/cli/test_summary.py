"""What `gwcv run` prints at its end."""

import re
from pathlib import Path

import numpy as np
from helpers.report_text import first_page_of
from helpers.sites import resample, run, samples, save

from gwcv.cli.display import show_summary
from gwcv.decks.reading import read_deck


def printed(summary, capsys, tmp_path):
    show_summary(summary, tmp_path, has_report=False)
    return capsys.readouterr().out


def test_several_variables_fit_eighty_columns_with_a_line_for_each_row(gwcv_cli, tmp_path):
    assert gwcv_cli("init", "pump-and-treat", "site").status == 0
    out = gwcv_cli("run", "site/study.toml", "--no-report", "--out", "out").out
    tables = out[out.index("The lowest test loss") : out.index("Cautions:")].splitlines()
    assert max(map(len, tables)) <= 80
    losses, errors = (line.split()[2:] for line in tables if line.startswith("2 zones"))
    assert len(losses) == 5 and len(errors) == 3
    assert re.search(r"TCE +head +removed\nCandidate +\(mg/L\) +\(m\) +\(kg\)", out)
    assert 'the changes in "second well" and "shut down"' in out
    assert "The forecast reaches far beyond the samples. It runs 16 years" in out


def test_long_names_and_six_variables_are_folded_and_lose_no_number(site, capsys, tmp_path):
    summary = run(site).summary
    names = [f"a species with a long name {n}" for n in range(6)]
    for record in (*summary["candidates"], *summary["yardsticks"]):
        record["test_rms"] = {name: -1.234e-5 * 10**n for n, name in enumerate(names)}
    summary["candidates"][0]["name"] = "geology, with the river's terraces and the buried channel"
    out = printed(summary, capsys, tmp_path)
    tables = out[out.index("The lowest test loss") : out.index("Cautions:")]
    assert max(map(len, tables.splitlines())) <= 80
    assert tables.count("-1.234e-05") == tables.count("-0.1234") == 4


def test_the_headline_owns_up_to_a_rival_with_a_lower_rms(gwcv_cli, tmp_path):
    """The flows favour one zone, but the heads outweigh them in the loss."""
    assert gwcv_cli("init", "drawdown-permit", "site").status == 0
    results = run(tmp_path / "site")
    table = results.candidates.set_index("name")
    rival = table["test_rms_flow"].idxmin()
    assert rival != results.selected == table["test_loss"].idxmin()
    headline = results.summary["headline"]
    assert f"the lowest loss, {table['test_loss'].min():.3g}" in headline
    lower = f'"{rival}" ({table["test_rms_flow"].min() / 86.4:.3g} L/s in flow)'
    assert f"The RMS is lower for {lower}, but it is the loss that decides." in headline


def test_a_yardstick_that_wins_on_loss_too_is_left_to_its_caution(site):
    """The starting model is exact for the test samples, and the training samples mislead."""
    deck = read_deck(site / "deck" / "flow.nam", site / "deck" / "transport.nam")
    deck.write(site / "deck", {"conductivity": np.full(deck.grid.size, 5.0)})
    resample(site, ["concentration"], relative=0.0, absolute=0.0)
    table = samples(site)
    save(site, table.assign(value=table["value"] * np.where(table["time"] <= 5110, 1.5, 1)))
    summary = run(site, candidates=[{"zones": [1, 1]}]).summary
    assert "the starting model" in summary["cautions"]["yardstick"]
    assert "the starting model (" not in summary["headline"]


def test_with_a_report_the_terminal_gives_its_answer(site, gwcv_cli):
    out = gwcv_cli("run", site / "study.toml", "--out", "out").out
    (said,) = re.findall(r"The forecast:\n- (.*)", out)
    assert "the highest forecast concentration is" in said and said in first_page_of(Path("out"))
