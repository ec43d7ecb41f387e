"""Say what a PEST folder holds, and how its answers will differ from gwcv's."""

import textwrap
from collections.abc import Iterator

from gwcv.results.finished import FinishedStudy
from gwcv.sentences import joined

_GUIDE = """\
This folder is a PEST++ setup of the candidate that gwcv chose, starting from its calibrated values.
Run either of these here, or in a copy of the folder:

    pestpp-glm case.pst
    pestpp-ies case.pst

Each model run needs a Python with gwcv, and the deck's own MODFLOW and any MT3D.

FILES

case.pst          The control file. It asks for three iterations, and for 50 realisations under IES.
prior.unc         The prior covariance, with any matrices in prior-1.cov and so on.
parameters.csv    The property and zone behind each name, and its values in the model's units.
observations.csv  The well, time and measured value behind each name, and gwcv's simulated value.
deck/             The model before calibration. Each scenario has a deck-scenario-N/.
forward_run.py    Reads parameters.txt, runs a patched copy of each deck, and writes outputs.txt.
setup.npz         How the parameters set the decks' values, and where the observations lie.
case.bpa          The best parameters, after GLM. case.par may be neither the best nor the last.

PARAMETERS

A name gives the property, any layer, and the zone or pilot point. With _mult it multiplies the
deck's values, and otherwise it replaces them. These parameters are log-transformed.

An _offset is added to a boundary's level, and a _delay to the time at which a source starts. GLM
cannot move a parameter that is zero, so these use PEST's SCALE and OFFSET: the model takes the
value in PEST's files times SCALE, plus OFFSET.

OBSERVATIONS

A name gives the variable, the well, and the date or else the model time (t36p5 is 36.5). A second
value on one day has repeat2 before its date. Wells whose names would be the same get n2, n3 and so
on. The groups begin as follows.

measured_   A sample. Its weight is one over the standard deviation of its whole noise, and is lower
            for an outlier or in an unusually dense series. Under held_out the weight is zero.
less_than_  A non-detect, at its limit. GLM ignores inequalities, so the model reports the limit
            whenever it is below it.
forecast_   A forecast, with no weight. Its observed value is the one that gwcv found for this
            candidate. "highest" and "lowest" are over the time from the last sample to the date in
            the name, and "change" is a scenario less the base forecast. ++forecasts names the key
            ones.

Where the noise grows with the value, a sample's name begins with asinh_, and PEST++ compares
asinh(value / scale). The value is scale x sinh of that, and observations.csv has each scale.

At a dry well, a sampled head is the bottom of its cell, and any other sample is given a value far
from the measured one. A dry forecast is -1e30, or 1e30 for a drawdown or a highest value. Leave
such values out of any statistics, but count them.

HOW THE ANSWERS WILL DIFFER FROM GWCV'S

"""


def readme(finished: FinishedStudy, has_equations: bool, uncorrelated: int) -> str:
    """Return the text of README.txt. `uncorrelated` counts parameters that lost their matrix."""
    differences = _differences(finished, has_equations, uncorrelated)
    items = (
        textwrap.fill(d, 100, initial_indent="- ", subsequent_indent="  ") for d in differences
    )
    return _GUIDE + "\n".join(items) + "\n"


def _differences(finished: FinishedStudy, has_equations: bool, uncorrelated: int) -> Iterator[str]:
    site, final = finished.site, finished.comparison.final
    shared, unused = joined(list(final.misfit.shared) or [""]), " This study's fit used none."
    yield (
        "PEST's objective is a plain sum of squares, which cannot carry the errors that samples "
        "share: a well's offset, a round's shift and drift."
    ) + (
        f" This study's fit allowed for them in {shared}. PEST++ will take those samples as "
        "independent, so it will move from the starting values, and its spread will be too narrow."
        if shared
        else unused
    )
    yield "Nor can it carry a robust loss, under which a large residual counts for less." + (
        " This study's fit used one, so large residuals pull harder here."
        if final.misfit.robust
        else unused
    )
    if final.misfit.censored.any():
        yield (
            "A non-detect costs nothing up to its limit here. In gwcv it begins to count a little "
            "below that, by the chance that the noise would have carried it over."
        )
    yield (
        "The folder holds one candidate. gwcv's default forecast averages several, and its bands "
        "also allow for the detail that they leave out and for their errors on held-out samples. "
        "Expect a narrower spread from PEST++, and do not take it for a better one."
    )
    if held := [own.words for own in site.held_inputs(final.candidate)]:
        yield f"These inputs count in gwcv's bands, but are taken as exact here: {joined(held)}."
    yield (
        "IES ignores the prior equations, and draws its realisations about the starting values, "
        "which have already seen the samples. To start from the prior, use the column "
        "uncalibrated in parameters.csv: PARVAL1 is that less OFFSET, divided by SCALE."
    )
    if final.rung.regularisation.absolute.any():
        yield "The L1 penalty is written as the squares that pull as hard at the starting values."
    if final.rung.stop_early:
        yield "gwcv stopped this fit early to keep it from fitting the noise. PEST++ will go on."
    if not has_equations:
        yield (
            "The prior equations were too large to write, so nothing keeps GLM from fitting the "
            "noise. Use IES, or add regularisation of your own."
        )
    if uncorrelated:
        yield (
            f"The covariance of {uncorrelated:,} correlated parameters was too large to write, so "
            "prior.unc has only their standard deviations. Their realisations will be too rough, "
            "and vary too little over large areas. Supply a covariance or an ensemble of your own."
        )
    if site.choose_simulator()[0] != "modflow":
        yield (
            "The study ran on gwcv's own simulator, and this folder runs the real programs. The "
            "report's check against the real programs shows how closely they agree."
        )
