import pytest


@pytest.fixture(autouse=True)
def _reading_only(reading_only):
    pass
