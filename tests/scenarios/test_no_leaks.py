"""No stream or published folder shows a person a word that the site never let them read.

`LEAK_SEEDS=500` runs more histories, and `LEAK_SEEDS=57-57` replays one.
"""

import os
import random
import re
from contextlib import suppress
from copy import copy

import pytest

from crawler import fetch_page
from crawler.errors import DeletionGuardError, RequestError, SettingsError
from crawler.events import PageDone
from crawler.items import Page, Removed
from tests.scenarios.harness import Follower, settings_for
from tests.simulator import FLAVOURS, Group, bodies, faults
from tests.simulator.permissions import EVERY_ACCOUNT, may_read

BOARD, LEGAL = Group("board"), Group("legal")
MARKER = re.compile(r"marker[0-9]+x")
FAILING = ["restriction", "permissions", "pages", "container", "comments", "attachments", "search", "listing"]


class World:
    """Three spaces that change at random. The oracle: for each marker word, who could ever read it."""

    def __init__(self, site, seed):
        self.site, self.wiki, self.random = site, site.wiki, random.Random(seed)
        wiki, choose = self.wiki, self.random.choice
        # Search is not believed about a page that was edited minutes ago, but is after an hour.
        wiki.clock_shift = choose([0, -3600])
        self.people = [
            wiki.add_user(f"Reader {number}", groups=groups)
            for number, groups in enumerate([(), [BOARD], [LEGAL]])
        ]
        self.tops = [wiki.add_page(f"Top {key}", space=wiki.add_space(key)) for key in ("ENG", "OPS", "HR")]
        wiki.permit(wiki.space("HR"), [BOARD])
        self.lockable_spaces = wiki.spaces
        self.nodes = []
        for top, size in zip(self.tops, (8, 3, 1), strict=True):
            own = [top]
            for number in range(size):
                add = wiki.add_folder if site.cloud and number % 4 == 1 else wiki.add_page
                own.append(add(f"{top.space.key} {number}", parent=choose(own)))
            self.nodes += own[1:]
        pages = self.pages()
        if site.cloud:
            choose(pages).live = True
        wiki.comment(choose(pages))
        wiki.attach(choose(pages), "old.txt")
        included = self.random.sample(pages, 3)
        # Copies, or these bodies would follow a page's title and space without getting a new version.
        body = [bodies.children(all="true"), bodies.macro("listlabels"), bodies.macro("recently-updated")]
        body += [*map(bodies.include, map(copy, included)), *map(bodies.card, map(copy, pages))]
        for top in self.tops[:2]:
            wiki.edit(top, body)
        self.holders, self.readers = {}, {}

    def pages(self):
        return [node for node in self.nodes if node.type == "page"]

    def change(self):
        """A lock or a move, mostly with a secret right after it, as that is what leaks."""
        wiki, choose = self.wiki, self.random.choice
        node = choose(self.nodes)
        below = [node, *wiki.descendants(node)]
        kind = choose(["lock", "lock", "lock", "move", "move", "space", "space", "none"])
        if kind == "move":
            wiki.move(node, choose([each for each in (*self.tops, *self.nodes) if each not in below]))
        elif kind == "lock":
            wiki.restrict(node, choose([None, [BOARD], [LEGAL], [self.people[1], LEGAL]]))
        elif kind == "space" and node.space in self.lockable_spaces:
            wiki.permit(node.space, choose([[EVERY_ACCOUNT], [BOARD], [LEGAL]]))
        word = f"marker{len(self.readers)}x"
        print(f"After {self.site.log[-2:]}: {kind} {node}, below {wiki.ancestors(node)}")
        if kind == "none" or self.random.random() < 0.7:
            with wiki.just_now():
                self.holders[word], self.readers[word] = self._write(choose(below), word), set()
        for word, holder in self.holders.items():
            if holder.id in wiki.content:
                page = wiki.content[getattr(holder, "page_id", holder.id)]
                self.readers[word].update(each for each in self.people if may_read(wiki, each, page))

    def _write(self, node, word):
        wiki = self.wiki
        ways = ["child", "rename"]
        ways += ["edit", "edit", "comment", "file", "label"] if node.type == "page" else []
        way = self.random.choice(ways)
        print(f"  then {word} is written, by {way} of {node}")
        match way:
            case "child":
                self.nodes.append(wiki.add_page(word, parent=node))
                return self.nodes[-1]
            case "rename":
                wiki.rename(node, word)
            case "edit":
                (wiki.edit_live if node.live else wiki.edit)(node, word)
            case "label":
                wiki.set_labels(node, word)
            case "comment" if threads := wiki.comments(node):
                self.random.choice([wiki.edit, wiki.reply])(threads[0], word)
            case "comment":
                return wiki.comment(node, word)
            case "file" if files := wiki.attachments(node):
                wiki.replace_file(files[0], word)
            case "file":
                return wiki.attach(node, f"{word}.txt", word)
        return node

    def stir(self, requests):
        """Change the site now, and again during the next run, which takes about so many requests."""
        site, rng = self.site, self.random
        lagging = site.search
        site.clear_log()
        print("Before the next run:")
        site.heal()
        if rng.random() < 0.3:
            site.search = lagging
        elif rng.random() < 0.7:
            site.search.freeze(self.wiki, child_types=rng.random() < 0.5)
        for _ in range(rng.randrange(4)):
            self.change()
        for _ in range(rng.randrange(6)):
            site.inject(faults.before(self.change), after=rng.randrange(requests), times=1)
        if rng.random() < 0.2:
            site.inject(faults.status(500), *rng.sample(FAILING, 2), rate=0.6, seed=rng.random())

    def some_scope(self):
        """A listing, a poll, or a webhook for a few of the pages."""
        ids = [node.id for node in self.random.sample([*self.tops, *self.nodes], 4)]
        return self.random.choice([{}, {"mode": "recent"}, {"only": ids}])

    def assert_may_know(self, person, text):
        leaked = [word for word in MARKER.findall(text.lower()) if person not in self.readers[word]]
        assert not leaked, f"{person.name} is shown {leaked}, of {self.holders[leaked[0]]}, in {text}"

    async def check_item(self, item, *, with_files=True):
        text = repr(item)
        for file in item.attachments if isinstance(item, Page) and with_files else ():
            with suppress(RequestError):
                text += repr([chunk async for chunk in file.chunks()])
        for person in () if isinstance(item, Removed) else self.people:
            groups = [
                group.id if self.site.cloud else group.name for group in (EVERY_ACCOUNT, *person.groups)
            ]
            if item.readers.allows(person.account_id if self.site.cloud else person.key, groups):
                self.assert_may_know(person, text)


class Stream:
    targets, options = ("ENG", "OPS", "HR"), {}

    def __init__(self, world, export):
        self.world, self.follow = world, Follower(world.site, export.root.with_name("index.state"))

    async def run(self, **options):
        async with self.follow.open(self.targets, **self.options, **options) as items:
            async for item in items:
                await self.world.check_item(item)
                self.follow.store(item)

    async def assert_as_fresh(self):
        fresh = await Follower(self.world.site, None)(self.targets, survey=False, **self.options)
        assert self.follow.pages.keys() == fresh.keys()
        for key, page in fresh.items():
            assert self.follow.pages[key] == page


class OneSpaceStream(Stream):
    targets = ("ENG",)


class WholeSiteStream(Stream):
    targets, options = None, {"all_spaces": True}

    async def assert_as_fresh(self):
        # A link to a page that has just left its space keeps the title "Restricted page" for one run.
        await self.run()
        await super().assert_as_fresh()


class SinglePages(Stream):
    async def run(self, **options):
        world = self.world
        for page in (world.tops[0], world.random.choice(world.pages())):
            with suppress(RequestError, SettingsError):
                item = await fetch_page(page.id, settings_for(world.site))
                await world.check_item(item, with_files=False)

    async def assert_as_fresh(self):
        pass


class PublishedFolder:
    """Whoever publishes chosen spaces declares them open, so these stay open on the site."""

    targets, options = ("ENG", "OPS"), {"profile": "mkdocs", "exclude_restricted": True}

    def __init__(self, world, export):
        self.world, self.export = world, export
        world.site.release = world.random.choice([8, 10])
        world.lockable_spaces = [each for each in world.wiki.spaces if each.key not in (self.targets or ())]
        # A run can be killed at any moment, so what it writes on the way counts too.
        export.on_event = lambda event: isinstance(event, PageDone) and event.path and self._check(event.path)

    async def run(self, **options):
        try:
            await self.export(self.targets, **self.options, **options)
        finally:
            self._check("**/*")

    def _check(self, pattern):
        for path in self.export.root.glob(pattern):
            name = path.relative_to(self.export.root).as_posix()
            if path.is_file() and not name.startswith(".crawler/"):
                self.world.assert_may_know(self.world.people[0], f"{name}: {path.read_bytes()}")

    async def assert_as_fresh(self):
        await self.export.assert_as_fresh(self.targets, **self.options)


CONSUMERS = [Stream, PublishedFolder, WholeSiteStream, OneSpaceStream, SinglePages]
FIRST, _, LAST = os.environ.get("LEAK_SEEDS", str(len(CONSUMERS))).rpartition("-")
SEEDS = range(int(FIRST), int(LAST) + 1) if FIRST else range(int(LAST))


@pytest.mark.parametrize(("seed", "flavour"), [(seed, FLAVOURS[seed % 3 == 2]) for seed in SEEDS])
async def test_no_one_is_shown_a_word_that_the_site_never_let_them_read(site, export, seed):
    world = World(site, seed)
    consumer = CONSUMERS[seed % len(CONSUMERS)](world, export)
    for _ in range(5):
        world.stir(requests=site.count() or 60)
        with suppress(DeletionGuardError, RequestError):
            await consumer.run(**world.some_scope())
    # Showing nothing at all would pass so far.
    site.heal()
    await consumer.run(allow_mass_delete=True)
    await consumer.assert_as_fresh()
