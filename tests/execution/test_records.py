"""Stored records can be read by several threads at once."""

import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gwcv.execution import records


def test_threads_that_change_places_while_reading_all_get_the_record(tmp_path):
    """A collection of garbage that runs Python code lets another thread into the parser."""
    records.save(path := tmp_path / "record.npz", (np.arange(3.0), np.arange(2.0)))

    def read(depth):
        return read(depth - 1) if depth else records.load(path, [])[0].tolist()

    def give_way(*_):
        if sys._getframe(1).f_code.co_name == "parse":
            time.sleep(0.002)

    usual = gc.get_threshold()
    gc.callbacks.append(give_way)
    gc.set_threshold(5, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(read, [n % 7 for n in range(20)]))
    finally:
        gc.callbacks.remove(give_way)
        gc.set_threshold(*usual)
    assert found == [[0, 1, 2]] * 20
