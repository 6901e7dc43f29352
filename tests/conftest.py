"""What every test gets: a clean environment, aioresponses for aiohttp 3.14, and less garbage collection."""

import gc
import os
from types import SimpleNamespace
from unittest.mock import Mock

import aiohttp
import aioresponses.core
import pytest

from tests.simulator import SHARED
from tests.simulator.environment import steers_exports


class MockedResponse(aiohttp.ClientResponse):
    def __init__(self, *arguments, **options):
        options.setdefault("stream_writer", SimpleNamespace(output_size=0))
        super().__init__(*arguments, **options)


def mocked_stream(loop=None):
    # The stub protocol absorbs the flow control that a large body sets off.
    return aiohttp.StreamReader(Mock(), limit=2**16, loop=loop)


# Dozens of tests start the command, and each would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

aioresponses.core.ClientResponse = MockedResponse
aioresponses.core.stream_reader_factory = mocked_stream


@pytest.fixture(autouse=True, scope="session")
def clean_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(steers_exports, list(os.environ)):
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds Atlassian's specs and the corpus."""
    if not (SHARED / "specs").is_dir():
        pytest.skip("the specs and the corpus are not in ../shared")
    return SHARED


def pytest_collection_finish():
    # The collected tests live to the end, so the garbage collector need not walk them again and again.
    gc.freeze()
    gc.set_threshold(20_000)  # Exports allocate a lot, and the default would collect far more often.
