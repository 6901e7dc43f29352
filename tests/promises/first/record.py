"""Records the first release's folders and public surface. The argument is a folder that holds its code."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.promises.first import story
from tests.promises.recording import record
from tests.simulator import Simulator, faults, process_environment


def export(release, site, folder, profile, *, killed=False):
    command = [sys.executable, "-m", "crawler", "--quiet", "--profile", profile, "--output", folder]
    environment = process_environment(**site.env()) | {"PYTHONPATH": release}
    if not killed:
        subprocess.run(command, cwd=release, env=environment, check=True, stdout=subprocess.DEVNULL)
        return
    hang = site.inject(faults.hang(), "download", when=story.is_unfinished_file)
    with subprocess.Popen(command, cwd=release, env=environment) as process:
        while not hang.hits:
            time.sleep(0.1)
        time.sleep(3)  # for all the other pages
        process.kill()
    site.heal()


def record_folders(release, root):
    for profile, flavour in story.FLAVOUR_BY_PROFILE.items():
        folders = root / profile
        with Simulator(story.first_wiki(), flavour, context_path=story.CONTEXT_PATH) as site:
            export(release, site, folders / "finished", profile)
            export(release, site, folders / "killed-in-first-run", profile, killed=True)
            story.change(site.wiki)
            for name in ("killed-in-update", "updated"):
                shutil.copytree(folders / "finished", folders / name)
                export(release, site, folders / name, profile, killed=name == "killed-in-update")
            (folders / "origin").write_text(site.origin)


if __name__ == "__main__":
    record(Path(__file__).parent, sys.argv[1], record_folders)
