"""Compiled code that different processes left in numba's cache must link together."""

import subprocess
import sys

NAME = """
import sys, numba, numpy as np
from numba.core.itanium_mangler import mangle_type
import gwcv.simulators.builtin.numerics.compiling
from gwcv.simulators.builtin.lanes import packed
print(mangle_type(numba.typeof(packed(np.ones((1, int(sys.argv[1]))))).dtype))
"""


def test_lane_widths_have_their_own_names_whichever_a_process_meets_first():
    narrow, wide = (subprocess.check_output([sys.executable, "-c", NAME, n]) for n in ("8", "16"))
    assert narrow != wide
