"""What `--history` costs, beside a plain export of the same space."""

import random
import subprocess
from functools import partial

from tests.simulator import FLAVOURS, Wiki, bodies, standard_site, standard_space

from .remote import remote_site
from .runs import OUTPUT, ROOT, UNLIMITED, BenchError, Figure, run_command
from .whole_site import EVERY_SPACE

VERSIONS = 10
# The export gets a repository of its own, whatever the checkout ignores.
HISTORY = {"CRAWLER_HISTORY": "true", "GIT_CEILING_DIRECTORIES": str(ROOT)}


def _with_notes(body, count):
    return [*body(), *(f"A note from edit {number + 1}." for number in range(count))]


def edited(build, *sizes):
    """A standard space or site, in which the pages take turns to gain a line."""
    wiki, chance = build(*sizes), random.Random(0)
    texts, authors = {page: page.body for page in wiki.pages()}, list(wiki.users.values())
    for count in range(1, VERSIONS):
        for page in chance.sample(list(texts), len(texts)):
            wiki.edit(page, partial(_with_notes, texts[page], count), author=chance.choice(authors))
    return wiki


def _require_commits(count):
    def git(*arguments):
        return subprocess.check_output(["git", "--git-dir", ".git", *arguments], cwd=OUTPUT)

    if int(git("rev-list", "--count", "HEAD")) != count or git("status", "--porcelain"):
        raise BenchError(f"The history in {OUTPUT} is not whole")


def _cost(name, build, flavour, pages, settings):
    versions = pages * VERSIONS
    with remote_site(build, flavour) as ask:
        plain = run_command(f"{name}, plain", ask, settings=settings)
        first = run_command(f"{name}, {versions:,} versions", ask, settings=settings | HISTORY)
        again = run_command(f"{name}, no change", ask, settings=settings | HISTORY, fresh=False)
    _require_commits(versions + 1)
    yield from (plain, first, again)
    yield Figure(f"{name}: memory over a plain export's", first.peak_mb / plain.peak_mb, "times", 1.5)
    share = (first.cpu - plain.cpu) / versions / (plain.cpu / pages)
    yield Figure(f"{name}: CPU of a version, as a share of a page's", 100 * share, "%", 100)
    yield Figure(f"{name}: requests that history adds", first.requests - plain.requests, "requests")


def linked_table(rows):
    wiki = Wiki()
    link = bodies.link(wiki.add_page("Target"), "see")
    wiki.add_page("Table", bodies.table(["Row", "Link"], *([str(row), link] for row in range(rows))))
    return wiki


def rename_target(site):
    site.wiki.rename(site.wiki.find("Target"), "Elsewhere")
    site.wiki.edit(table := site.wiki.find("Table"), [table.body, "An edit in the same night."])


def _rename(name, settings):
    with remote_site(partial(linked_table, 10_000)) as ask:
        run_command(name, ask, settings=settings)
        ask(rename_target)
        return run_command(name, ask, settings=settings, fresh=False)


def history(options):
    """--history on 2,000 pages of ten versions, and with --long on a site. Git's CPU and memory count."""
    pages = options.pages * 2
    for flavour in FLAVOURS:
        yield from _cost(flavour, partial(edited, standard_space, pages), flavour, pages, UNLIMITED)
    plain = _rename("10,000 links to a renamed page, plain", UNLIMITED)
    committed = _rename("10,000 links to a renamed page", UNLIMITED | HISTORY)
    yield Figure("10,000 links to a renamed page: CPU over plain", committed.cpu / plain.cpu, "times", 2)
    if options.long:
        build = partial(edited, standard_site, 20, options.pages // 2)
        yield from _cost("20 spaces", build, "cloud", 20 * (options.pages // 2), EVERY_SPACE)
