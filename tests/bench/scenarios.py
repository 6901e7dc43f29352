"""Each scenario yields its runs and the figures drawn from them. Sizes and limits are for 1,000 pages."""

from functools import partial
from itertools import pairwise

from tests.simulator import FLAVOURS, standard_space

from . import rival, wikis
from .budgets import requests
from .conversion import conversion
from .export_zips import export_zip, kept_sources
from .html_exports import html_export
from .page_history import history
from .remote import remote_site
from .runs import Figure, run_command, run_library
from .service import one_client, recent
from .streams import stream
from .whole_site import million, whole_site

STANDARD_PAGES = 1000
DEFAULT_RPM = 1200
STALL_MS = 100


def _standard(pages, flavour="cloud", latency=0.0):
    return remote_site(partial(standard_space, pages), flavour, latency)


def _stall(run):
    return Figure(f"{run.name}: longest stall", run.inside["exports"][0]["stall_ms"], "ms", STALL_MS)


def warm_up():
    """Compiles what an export imports, so that no measured run pays for that."""
    for flavour in FLAVOURS:
        with _standard(10, flavour) as ask:
            run_command(f"warm-up on {flavour}", ask)


def comparison(options):
    """This exporter and confluence-markdown-exporter, both on Data Center."""
    rival.install()
    tools = {"confluence-crawler": run_command, f"{rival.NAME} {rival.VERSION}": rival.run_rival}
    first, unchanged = {name: [] for name in tools}, {}
    with _standard(options.pages, "datacenter") as ask:
        # In turns, so that a slow spell of the machine meets both.
        for _ in range(options.best_of):
            for name, run in tools.items():
                first[name].append(run(name, ask))
                unchanged[name] = run(f"{name}, no change", ask, fresh=False)
    ours, theirs = (min(runs, key=lambda run: run.cpu) for runs in first.values())
    yield from (ours, theirs, *unchanged.values())
    yield Figure(f"CPU as a share of {rival.NAME}'s", 100 * ours.cpu / theirs.cpu, "%", 5)


def rate(options):
    """Wall time at the default rate limit, with 80 ms of latency."""
    with _standard(options.pages, latency=0.08) as ask:
        run = run_command("default rate limit, 80 ms latency", ask, settings={})
    ideal = run.requests / DEFAULT_RPM * 60
    yield from (run, Figure("wall time above requests / rate", 100 * (run.wall / ideal - 1), "%", 5))


def scale(options):
    """CPU and memory at 1,000 and 10,000 pages, and with --long at 100,000."""
    best = {}
    for factor, most_mb in ((1, None), (10, 160), (100, 700))[: 3 if options.long else 2]:
        pages = options.pages * factor
        with _standard(pages) as ask:
            runs = [run_command(f"{pages:,} pages", ask) for _ in range(options.best_of)]
            runs.append(run_command(f"{pages:,} pages, no change", ask, fresh=False))
        best[pages] = min(run.cpu for run in runs[:-1])
        yield from runs
        yield Figure(f"peak memory at {pages:,} pages", max(run.peak_mb for run in runs), "MB", most_mb)
    for small, large in pairwise(best):
        yield Figure(f"CPU at {large:,} pages over CPU at {small:,}", best[large] / best[small], "times", 12)


def huge_file(options):
    """The standard space through the library, without and with one 1 GB attachment."""
    size = 2**30 * options.pages // STANDARD_PAGES
    with _standard(options.pages) as ask:
        plain = run_library("standard space", ask)
    with remote_site(partial(wikis.with_huge_file, options.pages, size)) as ask:
        loaded = run_library(f"with a file of {size / 2**20:,.0f} MB", ask)
    yield from (plain, loaded, _stall(plain), _stall(loaded))
    yield Figure("memory that the file adds", loaded.peak_mb - plain.peak_mb, "MB", 25)
    for run in (plain, loaded):
        yield Figure(
            f"{run.name}: other pages done after", run.inside["exports"][0]["other_pages_seconds"], "s"
        )


def extremes(options):
    """A page with 5,000 comments, a page with 5,000 files, and a tree 500 deep."""
    count, depth = options.pages * 5, options.pages // 2
    shapes = {
        f"{count:,} comments": partial(wikis.many_comments, count),
        f"{count:,} files": partial(wikis.many_files, count),
        f"tree {depth:,} deep": partial(wikis.deep_tree, depth),
    }
    for flavour in FLAVOURS:
        for name, build in shapes.items():
            with remote_site(build, flavour) as ask:
                run = run_library(f"{flavour}, {name}", ask)
            yield from (run, _stall(run))


def repeated(options):
    """Fifty exports of 100 pages in one process."""
    with _standard(options.pages // 10) as ask:
        run = run_library("fifty exports in one process", ask, times=50)
    yield run
    # Caches and the allocator's pools fill during the first few.
    settled, last = run.inside["exports"][9], run.inside["exports"][-1]
    for key, unit, most in (
        ("resident_mb", "MB", 2),
        ("objects", "", None),
        ("tasks", "", 0),
        ("open_files", "", 0),
    ):
        name = key.replace("_mb", " memory").replace("_", " ")
        yield Figure(f"growth in {name}, export 10 to 50", last[key] - settled[key], unit, most)


SCENARIOS = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (
        requests,
        comparison,
        rate,
        scale,
        huge_file,
        extremes,
        repeated,
        export_zip,
        kept_sources,
        html_export,
        history,
        stream,
        one_client,
        recent,
        whole_site,
        million,
        conversion,
    )
}
