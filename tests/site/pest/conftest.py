import pytest
from helpers.pest_setups import SmallSetup


@pytest.fixture
def setup(tmp_path):
    """A small PEST setup that has yet to be written."""
    return SmallSetup(tmp_path / "my setup")
