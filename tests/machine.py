"""The pytest plugin of `make test` that spares it the disk, other cores and the system's certificates."""

import os
from pathlib import Path

import pytest

MEMORY_DISK = Path("/dev/shm")
ROOM_NEEDED = 2**30

# Every process would read them twice on importing aiohttp, and no server on loopback has one of theirs.
os.environ["SSL_CERT_FILE"] = os.devnull


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if worker := getattr(config, "workerinput", None):
        _stay_on_one_core(int(worker["workerid"].removeprefix("gw")))
    elif _memory_disk_will_do():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY_DISK))


def _memory_disk_will_do():
    if not os.access(MEMORY_DISK, os.W_OK):
        return False
    disk = os.statvfs(MEMORY_DISK)
    # Some tests run scripts that they have written.
    return disk.f_bavail * disk.f_frsize >= ROOM_NEEDED and not disk.f_flag & os.ST_NOEXEC


def _stay_on_one_core(number):
    """An export often hands work to a thread, and it is dear to wake one on another core."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[number % len(cores)]})
