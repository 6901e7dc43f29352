"""Records the second release's folders, states and public surface. The argument is a folder with its code."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.promises.recording import record
from tests.promises.second import story
from tests.simulator import process_environment

CONSUMER = """
import asyncio, json
from crawler import stream_pages

async def main():
    stored = 0
    async with stream_pages(state={state!r}) as items:
        async for item in items:
            if stored == {stops_after}:
                break
            print(json.dumps(item.to_dict()))
            stored += 1

asyncio.run(main())
"""
GIT_WITHOUT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TEMPLATE_DIR": ""}


def record_one(release, folder, recording):
    folder.mkdir()
    with recording.site() as site:
        variables = site.env() | site.proxy_variables | GIT_WITHOUT_SETTINGS | recording.variables
        variables |= {"CONFLUENCE_SPACE": "ENG,OPS", "PYTHONPATH": release}
        run = partial(subprocess.check_output, cwd=folder, env=process_environment(**variables))
        if folder.name in story.STREAMS:
            program = CONSUMER.format(state=story.STATE, stops_after=recording.stops_after)
            (folder / story.DELIVERED).write_bytes(run([sys.executable, "-c", program]))
        else:
            run([sys.executable, "-m", "crawler", "--quiet", "--output", "."])
    if recording.in_git:
        for command in (
            "init",
            "add --all",
            "-c user.name=User -c user.email=user@example.com commit -m Backup",
        ):
            run(["git", *command.split()])


def record_folders(release, root):
    for name, recording in (story.FOLDERS | story.STREAMS).items():
        record_one(release, root / name, recording)


if __name__ == "__main__":
    record(Path(__file__).parent, sys.argv[1], record_folders)
