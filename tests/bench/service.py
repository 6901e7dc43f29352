"""What a service pays: many calls on one client, a frequent poll, and a webhook."""

import os
import shutil
import sys
from bisect import bisect_left
from functools import partial

from tests.simulator import FLAVOURS, Simulator, standard_site, standard_space

from .remote import remote_site
from .runs import BYTECODE, OUTPUT, ROOT, UNLIMITED, WORK, BenchError, Figure, measure
from .whole_site import EVERY_SPACE

IDS = WORK / "ids"
RATE_LIMIT_RPM = 300  # so that the calls take over a minute


def _call(name, ask, call, settings, *, ids=(), expected=()):
    """The run, and how many pages it got or wrote. Those `expected` must be among them."""
    command = [sys.executable, "-m", "tests.bench.client_call", call, OUTPUT, IDS, *ids]
    variables = ask(Simulator.env) | settings | BYTECODE | {"PYTHONPATH": str(ROOT)}
    run = measure(name, ask, command, variables, partial(_lacking, expected), fresh=False)
    if run.missing:
        raise BenchError(f"{name}: pages are missing")
    with IDS.open() as lines:
        return run, sum(1 for _ in lines)


def _lacking(expected, site, folder):
    count = len(set(expected) - set(IDS.read_text().split()))
    return {"pages": count} if count else {}


def _spread(site, count):
    pages = site.wiki.pages()
    return [page.id for page in pages[len(pages) // count // 2 :: max(len(pages) // count, 1)][:count]]


def _edit(site, ids):
    with site.wiki.just_now():
        for page in map(site.wiki.content.get, ids):
            site.wiki.edit(page, [*(page.body() if callable(page.body) else page.body), "Added later."])


def _time_requests(site):
    site.times = []

    async def note(call, answer):
        site.times.append(call.time)
        return answer()

    site.inject(note)


def _busiest_minute(site):
    return max(bisect_left(site.times, start + 60) - index for index, start in enumerate(site.times))


def _files_outside_the_cache():
    """A digest of their names and times, as a list would make this process, and so its children, larger."""
    stamps = (
        hash((folder, name, os.stat(os.path.join(folder, name)).st_mtime_ns))
        for folder, _, names in os.walk(OUTPUT)
        for name in names
        if ".crawler" not in folder
    )
    return sum(stamps)


def one_client(options):
    """Thirty fetch_page calls at once on one client, under a limit of 300 requests a minute."""
    limited = UNLIMITED | {"CRAWLER_RATE_LIMIT_RPM": str(RATE_LIMIT_RPM)}
    for flavour in FLAVOURS:
        with remote_site(partial(standard_space, options.pages), flavour) as ask:
            ids = ask(_spread, 30)
            ask(_time_requests)
            run, _ = _call(f"{flavour}, thirty pages", ask, "fetch", limited, ids=ids, expected=ids)
            rate = ask(_busiest_minute)
        yield from (run, Figure(f"{run.name}: busiest minute", rate, "requests", RATE_LIMIT_RPM))
        yield Figure(f"{run.name}: sign-ins", run.routes["user"], "", 1)


def recent(options):
    """`recent` and `only`, as a folder and a stream, on 20 spaces of 500 pages; with --long on 200."""
    site = partial(standard_site, 200 if options.long else 20, options.pages // 2)
    for flavour in FLAVOURS:
        with remote_site(site, flavour) as ask:
            for call in ("folder", "stream"):
                shutil.rmtree(OUTPUT, ignore_errors=True)
                yield from _polls_and_webhooks(f"{flavour}, {call}", ask, call, judge_cpu=options.long)


def _polls_and_webhooks(name, ask, call, *, judge_cpu):
    polling = EVERY_SPACE | {"CRAWLER_MODE": "recent"}
    first, _ = _call(f"{name}, first run", ask, call, EVERY_SPACE)
    updates, _ = _call(f"{name}, updates, no change", ask, call, EVERY_SPACE)
    before = _files_outside_the_cache()
    quiet, _ = _call(f"{name}, recent, no change", ask, call, polling)
    yield from (first, updates, quiet, Figure(quiet.name, quiet.requests, "requests", 12))
    # On a smaller site, most of either run is the start of Python.
    yield Figure(
        f"{quiet.name}: CPU", 100 * quiet.cpu / updates.cpu, "% of updates", 5 if judge_cpu else None
    )
    if call == "folder" and _files_outside_the_cache() != before:
        raise BenchError(f"{quiet.name}: a file outside .crawler/ has changed")
    ids = ask(_spread, 10)
    for way, settings, only in (("recent", polling, ()), ("only", EVERY_SPACE, ids)):
        ask(_edit, ids)
        run, pages = _call(f"{name}, {way}, ten edits", ask, call, settings, ids=only, expected=ids)
        more = (run.requests - quiet.requests) / pages
        yield from (run, Figure(f"{run.name}: more requests", more, "a page", 10))
