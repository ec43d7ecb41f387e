"""A small MODFLOW-2005 deck as a person would type it."""

from gwcv.decks.reading import read_deck

STATUS = "INTERNAL 1 (FREE) 0\n-1 1 1\n-1 1 1\n"
LAYERS = "0 0\n0 0\n1 1\n0 0\n0 0\n"
PLAIN = {
    "dis": "2 2 3 3 4 2\n0 0\nCONSTANT 10\nCONSTANT 20\nCONSTANT 9\nCONSTANT 4\nCONSTANT 0\n"
    + "1 1 1 SS\n" * 3,
    "bas6": f"FREE\n{STATUS * 2}-999\nCONSTANT 0\nCONSTANT 0\n",
    "pcg": "50 50 1\n1e-8 1e-6 1 0 0 0 1\n",
    "lpf": f"0 -1e30 0\n{LAYERS}" + "CONSTANT 1\n" * 4,
    "rch": "1 0\n1\nCONSTANT 1e-2\n-1\n-1\n",
}
NAMED = {
    "mult": "3\nramp\nINTERNAL 1 (FREE) 0\n1 2 3\n4 5 6\ntwo\nCONSTANT 2\n"
    "Mixed FUNCTION\nramp + two * two - ramp / two 0\n",
    "zone": "1\nrock\nINTERNAL 1 (FREE) 0\n1 1 2\n3 2 2\n",
    "pval": "# calibrated\n2\nSAND 5\nwet 0.02\n",
    "lpf": f"0 -1e30 4\n{LAYERS}sand HK 1 2\n1 mixed rock 1 3\n2 NONE ALL\nup VK 0.5 2\n"
    "1 NONE ALL\n2 ramp ALL\nclay HK 0.1 1\n1 NONE rock 2 0 1\nextra hk 1 1\n2 ramp rock 2\n"
    + "0\n"
    * 4,
    "rch": "PARAMETER 2\n1 0\nwet RCH 1 1 INSTANCES 2\nspring\nramp ALL\nfall\nNONE rock 2\n"
    "base RCH 0.001 1\nNONE ALL\n2\nwet SPRING\nbase 3\n-1\n1\nwet fall\n",
}


def small_deck(folder, data=None, **packages):
    """Two layers of two rows and three columns. `data` has the texts of units from 50."""
    folder.mkdir(exist_ok=True)
    lines = ["LIST 2 flow.lst"]
    texts = {kind: text for kind, text in (PLAIN | packages).items() if text is not None}
    for unit, (kind, text) in enumerate(texts.items(), 11):
        (folder / f"flow.{kind}").write_text(text)
        lines.append(f"{kind} {unit} flow.{kind}")
    for unit, text in enumerate(data or (), 50):
        (folder / f"{unit}.dat").write_text(text)
        lines.append(f"DATA {unit} {unit}.dat")
    (folder / "flow.nam").write_text("\n".join(lines))
    return read_deck(folder / "flow.nam")
