"""Writing and reading what is recorded of a release."""

import io
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from tests.simulator import process_environment

ARCHIVE = "folders.tar.xz"


def record(home, release, record_folders):
    """Save in `home` the surface of the code in `release`, and the files that `record_folders` writes."""
    release = str(Path(release).resolve())
    command = [sys.executable, Path(__file__).with_name("surface.py")]
    surface = subprocess.check_output(command, env=process_environment(PYTHONPATH=release))
    (home / "surface.txt").write_bytes(surface)
    with tempfile.TemporaryDirectory() as scratch:
        record_folders(release, Path(scratch))
        with tarfile.open(home / ARCHIVE, "w:xz") as archive:
            for path in sorted(Path(scratch).rglob("*")):
                if path.is_file() and path.name not in ("report.json", "intact.bin"):
                    member = tarfile.TarInfo(path.relative_to(scratch).as_posix())
                    member.size = path.stat().st_size
                    archive.addfile(member, io.BytesIO(path.read_bytes()))


@cache
def _unpacked(home):
    with tarfile.open(home / ARCHIVE) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def recorded_files(home, directory):
    """The content of each file below this directory of the archive, by its path from there."""
    files = _unpacked(home).items()
    return {
        path.removeprefix(f"{directory}/"): data for path, data in files if path.startswith(f"{directory}/")
    }
