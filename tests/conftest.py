"""Settings and fixtures that all tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ckmeans._engine import dispatch

pytest_plugins = ["command"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.register_profile("emulated", settings.get_profile("quick"), max_examples=25)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_addoption(parser):
    parser.addoption("--wheel", help="a built wheel for the packaging tests, which otherwise build their own")


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture(params=dispatch.available())
def isa(request):
    """Run the test on each instruction set that this CPU has."""
    before = dispatch.in_use()
    dispatch.use(request.param)
    yield request.param
    dispatch.use(before)
