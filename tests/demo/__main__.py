"""`make demo`: export the demo space from the simulator into `.demo/`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.simulator import Simulator, process_environment

from . import demo_wiki

FOLDER = Path(__file__).resolve().parents[2] / ".demo"
PROFILE = "CRAWLER_OUTPUT_PROFILE"


def main(folder=FOLDER):
    # The simulator's port is new each time, so an earlier export belongs to another site.
    shutil.rmtree(folder, ignore_errors=True)
    with Simulator(demo_wiki(), latency=0.02) as site, tempfile.TemporaryDirectory() as away_from_dotenv:
        print(f"A simulated Confluence Cloud site is at {site.url}. Running: python -m crawler\n", flush=True)
        environment = process_environment(**site.env(), **{PROFILE: os.environ.get(PROFILE, "flat")})
        command = [sys.executable, "-m", "crawler", "--output", str(folder)]
        status = subprocess.run(command, env=environment, cwd=away_from_dotenv, check=False).returncode
    if status == 0:
        print(f"\nThe export is in {os.path.relpath(folder)}. Start with index.md.")
        print(f"For another layout: {PROFILE}=tree make demo (or mkdocs, or obsidian).")
    return status


if __name__ == "__main__":
    sys.exit(main())
