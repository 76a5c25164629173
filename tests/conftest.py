import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import markovcore as mc

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, params=["native", "python"])
def backend(request):
    """Every test runs on both backends. Without the extension, the native ones fail."""
    with mc.options(backend=request.param):
        yield request.param


@pytest.fixture
def data():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("MARKOVCORE_DATA"):
        pytest.skip("MARKOVCORE_DATA is not set")
    return Path(os.environ["MARKOVCORE_DATA"])
