"""Seeded histories of changes, targets, settings and trouble.

`SYNC_SEEDS=200` runs more of them, and `SYNC_SEEDS=57-57` replays one.
"""

import asyncio
import os
import random

import pytest

from crawler import CrawlerError, Settings
from crawler.api import forget, verify
from tests.scenarios.harness import UNFILTERED, handbook
from tests.simulator import FLAVOURS, bodies, faults

FIRST, _, LAST = os.environ.get("SYNC_SEEDS", "4").rpartition("-")
SEEDS = range(int(FIRST), int(LAST) + 1) if FIRST else range(int(LAST))

each_history = pytest.mark.parametrize(("seed", "flavour"), [(seed, FLAVOURS[seed % 2]) for seed in SEEDS])

PROFILES = ["flat", "tree", "mkdocs", "obsidian"]
OUTPUT = {"names": ["ids", "titles"], "redirects": [False, True]}
ROUTES = ["comments", "attachments", "download", "labels", "users", "search", "pages", "restriction"]
ROUTES += ["bulk-files", "bulk-comments"]
FILTERS = [
    {"comments": False},
    {"blogposts": False},
    {"archived": True},
    {"exclude_labels": ["draft"]},
    {"exclude_restricted": True},
    {"attachments": {"download": False}},
    UNFILTERED,
]


def change_something(wiki, rng, *, spared, has_live_docs):
    pages = wiki.pages()
    page, other, word = rng.choice(pages), rng.choice(pages), f"w{rng.randrange(10**6)}"
    files, comments = wiki.all("attachment"), wiki.all("comment")
    parent = other if other.type == "page" and other not in [page, *wiki.descendants(page)] else None
    choices = [
        lambda: wiki.edit(page, [word, bodies.link(other), bodies.children()]),
        lambda: wiki.edit(page, [word, bodies.include(other), *map(bodies.image, files[-1:])]),
        lambda: wiki.edit_live(page, word) if page.live else wiki.rename(page, word),
        lambda: wiki.add_page(word, parent=parent, live=rng.random() < 0.5 and has_live_docs),
        lambda: page in spared or rng.choice([wiki.delete, wiki.trash, wiki.archive])(page),
        lambda: page.type == "page" and page not in spared and wiki.move(page, parent),
        lambda: wiki.set_labels(page, *rng.sample(["howto", "draft"], rng.randrange(3))),
        lambda: wiki.restrict(page, rng.choice(["group", None])),
        lambda: wiki.attach(page, f"{word}.png"),
        lambda: wiki.comment(page, [word, bodies.link(other)], quote=rng.choice([None, "Text"])),
    ]
    if files:
        file = rng.choice(files)
        choices += [
            lambda: wiki.replace_file(file, word),
            lambda: wiki.rename(file, word),
            lambda: wiki.delete(file),
        ]
    if comments:
        comment = rng.choice(comments)
        choices += [
            lambda: wiki.reply(comment, word),
            lambda: wiki.edit(comment, word),
            lambda: wiki.delete(comment),
        ]
    rng.choice(choices)()


async def troubled_run(site, export, rng, targets, options):
    trouble = rng.choice(["none", "none", "errors", "broken body", "lag", "cancelled", "closed space"])
    task = asyncio.create_task(export(targets, **options))
    if trouble == "errors":
        routes = rng.sample(ROUTES, 4)
        site.inject(faults.status(500), *routes, rate=0.7, seed=rng.random())
    elif trouble == "broken body":
        site.break_body(rng.choice(site.wiki.pages()))
    elif trouble == "cancelled":
        site.inject(faults.before(task.cancel), after=rng.randrange(10, 50), times=1)
    elif trouble == "closed space":
        site.wiki.close_space(site.wiki.space("OPS"), listed=rng.random() < 0.5)
    await asyncio.wait([task])
    site.wiki.reopen_space(site.wiki.space("OPS"))
    if not task.cancelled():
        assert isinstance(task.exception(), CrawlerError | None) and "Unexpected" not in str(task.exception())
    site.heal()
    if trouble == "lag":
        site.search.freeze(site.wiki)
    return None if task.cancelled() or task.exception() else task.result()


def some_scope(wiki, rng):
    """A listing, a poll or a webhook. The last may name anything that exists, and something that does not."""
    ids = [item.id for item in wiki.content.values() if item.id.isdecimal()]
    return rng.choice([{}, {}, {"mode": "recent"}, {"only": [*rng.sample(ids, 6), "987654"]}])


def holdings(wiki, export):
    """By page: those of the site's comments and files that the folder holds."""
    held, records = {}, export.pages
    for page in (page for page in wiki.pages() if page.id in records):
        record = records[page.id]
        text, files = (export.root / record["local_path"]).read_text("utf-8"), record.get("files", ())
        comments = {(each.id, each.version) for each in wiki.comments(page) if words_of(each) in text}
        held[page] = comments | {
            file["id"] for file in files if file.get("path") and file["id"] in wiki.content
        }
    return held


def words_of(comment):
    return comment.body if isinstance(comment.body, str) else comment.body[0]


class History:
    """Two spaces that point at each other, and the runs that follow them into one folder."""

    def __init__(self, site, export, seed):
        self.site, self.export, self.rng = site, export, random.Random(seed)
        wiki = site.wiki
        home, guide, self.snippet = handbook(wiki), wiki.find("Guide"), wiki.find("Snippet")
        rota = wiki.add_page("Rota", space=wiki.add_space("OPS"))
        runbook = wiki.add_page("Runbook", [bodies.link(guide), bodies.include(self.snippet)], parent=rota)
        wiki.comment(runbook, "Still true.")
        wiki.attach(runbook, "map.png")
        self.spared = (home, guide, rota)
        self.scopes = {
            "ENG": lambda page: page.space is home.space,
            "OPS": lambda page: page.space is rota.space,
            site.page_url(guide): lambda page: guide in [page, *wiki.ancestors(page)],
        }

    async def unfold(self, choices, profiles=PROFILES):
        """Change the site, and follow it with one of these choices of targets, again and again."""
        rng, wiki, export = self.rng, self.site.wiki, self.export
        settled = True
        for _ in range(6):
            for _ in range(rng.randrange(1, 6)):
                change_something(wiki, rng, spared=self.spared, has_live_docs=self.site.cloud)
            if settled and rng.random() < 0.15:
                await self._forget(rng.choice(["ENG", "OPS"]))
            targets = rng.choice(choices)
            before = holdings(wiki, export) if settled else {}
            settled = await troubled_run(self.site, export, rng, targets, self._options(profiles))
            found = await verify(export.root)
            assert not found.damage and not found.strays, found
            after = holdings(wiki, export) if settled else {}
            for page in before.keys() & after.keys():
                is_targeted = any(self.scopes[target](page) for target in targets or self.scopes)
                assert after[page] >= before[page] or is_targeted, page
        self.site.heal()

    def last_options(self):
        """Names by title depend on who had them first, so the last run goes back to ids."""
        output = {"profile": self.rng.choice(PROFILES), "names": "ids", "redirects": self.rng.random() < 0.3}
        return {"output": output, **UNFILTERED, **self.rng.choice([{}, *self._filters()])}

    def _filters(self):
        return [*FILTERS, {"exclude_pages": [self.snippet.id]}]

    def _options(self, profiles):
        rng = self.rng
        options = {
            key: value for each in self._filters() if rng.random() < 0.2 for key, value in each.items()
        }
        output = {
            key: rng.choice(values)
            for key, values in (OUTPUT | {"profile": profiles}).items()
            if rng.random() < 0.2
        }
        if scope := some_scope(self.site.wiki, rng):
            options, output = (options, output) if rng.random() < 0.2 else ({}, {})
        return options | scope | {"output": output, "allow_mass_delete": True}

    async def _forget(self, key):
        if any(page["space_key"] == key for page in self.export.pages.values()):
            await forget([key], settings=Settings(output={"dir": self.export.root}))
