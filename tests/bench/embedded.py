"""A host program that awaits `export_space` and watches its own loop, memory, tasks and files.

Usage: python -m tests.bench.embedded TIMES FINDINGS.json
"""

import asyncio
import gc
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from crawler import export_space
from crawler.events import PageDone

TICK = 0.002


async def _watched_export():
    started, stall, pages_done = time.perf_counter(), 0.0, []

    async def tick():
        nonlocal stall
        while True:
            before = time.perf_counter()
            await asyncio.sleep(TICK)
            stall = max(stall, time.perf_counter() - before - TICK)

    def note(event):
        if isinstance(event, PageDone):
            pages_done.append(time.perf_counter() - started)

    ticker = asyncio.create_task(tick())
    await asyncio.sleep(0)
    await export_space(os.environ["CONFLUENCE_SPACE"], on_event=note)
    # One more tick, so that a stall at the very end is seen.
    await asyncio.sleep(2 * TICK)
    ticker.cancel()
    await asyncio.wait([ticker])
    # The last page is left out because it may be waiting for a huge file of its own.
    return {"stall_ms": stall * 1000, "other_pages_seconds": max(pages_done[:-1], default=0.0)}


def _resident_mb():
    statm = Path("/proc/self/statm")
    if statm.exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024


def _holdings():
    gc.collect()
    return {
        "resident_mb": _resident_mb(),
        "objects": len(gc.get_objects()),
        "tasks": len(asyncio.all_tasks()),
        "open_files": len(os.listdir("/dev/fd")),
    }


async def main(times):
    exports = []
    for _ in range(times):
        shutil.rmtree(os.environ["CRAWLER_OUTPUT_DIR"], ignore_errors=True)
        exports.append(await _watched_export() | _holdings())
    return {"exports": exports}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(asyncio.run(main(int(sys.argv[1])))))
