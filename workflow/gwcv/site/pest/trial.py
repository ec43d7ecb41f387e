"""Try a setup out before any fit: do its parameters move anything, and how exact is its output?"""

import numpy as np

from gwcv.errors import InputError, RunError
from gwcv.site.protocol import StudySite

_FEW_DRAWS = 5


def fewest_digits(site: StudySite) -> int:
    """Return the significant digits to which the coarsest observation group is written.

    Raises InputError if no sample responds to the parameters.
    """
    rung, starting = site.widest_rung, site.first_run(site.starting_properties)
    assert rung and rung.draws is not None
    # A prior ensemble may hold the initial values themselves, as its member "base".
    draws = np.clip(rung.draws[:_FEW_DRAWS], *rung.candidate.bounds)
    differing = ~np.isclose(draws, rung.candidate.start, rtol=1e-4)
    drawn = rung.candidate.properties(draws[np.argmax(differing.sum(axis=1))])
    (moved,) = site.simulator.run([drawn], site.sample_rows)
    if isinstance(moved, RunError):
        moved = starting
    elif np.array_equal(moved, starting, equal_nan=True):
        raise InputError(
            "No weighted observation changes when every parameter does. Check that the templates "
            "write the files that the model reads, and that the instructions read its new output."
        )
    values, variable = np.append(starting, moved), np.tile(site.samples.variable, 2)
    digits = np.array([len(f"{own:.9e}".partition("e")[0].strip("-0")) - 1 for own in values])
    varies = [name for name in np.unique(variable) if len(set(values[variable == name])) > 1]
    return int(min((digits[variable == name].max() for name in varies), default=10))
