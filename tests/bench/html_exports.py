"""A real HTML export, beside pandoc on each of its pages, and beside ten copies of itself."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor

from .runs import BYTECODE, OUTPUT, ROOT, WORK, BenchError, Figure, measure

SAMPLE = ROOT.parent / "shared/corpus/html-exports/cloud-2025.zip"
COPIES = 10
_ID = re.compile(rb"(?<![0-9])[0-9]{7,10}(?![0-9])")


def _write_copies(path):
    """One space that holds each page and file of the sample ten times, under other ids."""
    with zipfile.ZipFile(SAMPLE) as sample, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as larger:
        for name in sample.namelist():
            data = sample.read(name)
            if name.endswith("/index.html"):
                start, end = data.index(b"<ul>"), data.rindex(b"</ul>") + len(b"</ul>")
                trees = b"".join(_renumbered(data[start:end], copy) for copy in range(COPIES))
                larger.writestr(name, data[:start] + trees + data[end:])
            elif _ID.search(name.encode()):
                for copy in range(COPIES):
                    content = _renumbered(data, copy) if name.endswith(".html") else data
                    larger.writestr(_renumbered(name.encode(), copy).decode(), content)


def _renumbered(text, copy):
    return _ID.sub(lambda match: b"%d%s" % (copy + 1, match[0].zfill(10)), text)


def _export(name, path):
    """The run, and how many pages it wrote."""
    command = [sys.executable, "-m", "crawler", str(path), "-o", str(OUTPUT)]
    run = measure(name, lambda *_: {}, command, {"PYTHONPATH": str(ROOT), **BYTECODE}, None, fresh=True)
    if json.loads((OUTPUT / ".crawler/report.json").read_bytes())["failures"]:
        raise BenchError(f"{name}: the export in {OUTPUT} is not whole")
    return run, len([*OUTPUT.glob("*_*.md")])


def _pandoc_cpu():
    before = os.times()
    with zipfile.ZipFile(SAMPLE) as sample:
        for name in sample.namelist():
            if name.endswith(".html") and not name.endswith("/index.html"):
                command = ["pandoc", "--from=html", "--to=gfm"]
                subprocess.run(command, input=sample.read(name), capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def html_export(options):
    """A real HTML export of 405 files, pandoc on each of them, and an export of ten times the size."""
    if not SAMPLE.exists():
        print("  skipped: the corpus in ../shared is absent")
        return
    path = WORK / "html-export.zip"
    with ProcessPoolExecutor(1) as elsewhere:
        elsewhere.submit(_write_copies, path).result()
    small, pages = min(
        (_export("the sample", SAMPLE) for _ in range(options.best_of)), key=lambda r: r[0].cpu
    )
    large, more_pages = _export(f"{COPIES} copies of it", path)
    path.unlink()
    if more_pages != COPIES * pages:
        raise BenchError(f"{more_pages} pages came of {COPIES} copies of {pages}")
    yield from (small, large)
    yield Figure("CPU for ten times the pages", large.cpu / small.cpu, "times", 12)
    yield Figure("memory for ten times the pages", large.peak_mb / small.peak_mb, "times", 2)
    if shutil.which("pandoc"):
        yield Figure("CPU of pandoc on each page", pandoc := _pandoc_cpu(), "s")
        yield Figure("CPU as a share of pandoc's", 100 * small.cpu / pandoc, "%", 16.6)
    else:
        print("  the comparison with pandoc is skipped: it is not installed")
