"""Running exports against the simulator, and reading what they wrote."""

import itertools
import json
import os
import re
from contextlib import nullcontext
from urllib.parse import unquote

import pytest
import yaml

from crawler import Settings, export_space, stream_pages
from crawler.api import verify
from crawler.items import Page
from tests.scenarios.memory import truth_of
from tests.simulator import FLAVOURS, bodies

both_flavours = pytest.mark.parametrize("flavour", FLAVOURS)
in_memory = pytest.mark.parametrize("flavour", ["memory"])
UNFILTERED = {
    "comments": True,
    "blogposts": True,
    "archived": False,
    "exclude_restricted": False,
    "exclude_labels": [],
    "exclude_pages": [],
    "attachments": {"download": True},
}
"""Undoes what earlier runs have left to be remembered."""
OF_PAST_RUNS = ("remembered", "format_version")
EXPORT_TIME = re.compile(rb'^crawled_at: ".*"$', re.MULTILINE)


def settings_for(
    site, *, profile=None, output=None, attachments=None, retry=None, confluence=None, markdown=None, **crawl
):
    access = {name.removeprefix("CONFLUENCE_").lower(): value for name, value in site.env().items()}
    return Settings(
        confluence=access | (confluence or {}),
        crawl={"rate_limit_rpm": 6_000_000, **crawl},
        output=({"profile": profile} if profile else {}) | (output or {}),
        attachments=attachments or {},
        markdown=markdown or {},
        retry={"initial_backoff_ms": 1, "max_attempts": 2, **(retry or {})},
    )


def _places(root):
    """Of every file outside `.crawler/`, less Git's own, by its path."""
    places = {}
    for directory, below, names in os.walk(root):
        prefix = f"{directory[len(str(root)) :]}/".replace(os.sep, "/")[1:]
        below[:] = [name for name in below if prefix or name not in (".crawler", ".git")]
        places |= {prefix + name: os.path.join(directory, name) for name in names}
    return {path: place for path, place in places.items() if not path.startswith(".git-blame")}


def files_in(root):
    files = {}
    for path, place in _places(root).items():
        with open(place, "rb", buffering=0) as file:
            files[path] = file.read()
    return files


def _stamps(root):
    return {path: os.stat(place).st_mtime_ns for path, place in _places(root).items()}


def timeless(root):
    """The folder without its export times and the hashes that cover them."""
    files = {name: EXPORT_TIME.sub(b"", content) for name, content in files_in(root).items()}
    manifest = json.loads(files.pop("metadata.json"))
    for record in manifest["pages"].values():
        del record["crawled_at"], record["comments_last_fetched"], record["sha256"], record["sync"]
    return files | {
        "metadata.json": {
            key: value for key, value in manifest.items() if "crawl" not in key and key not in OF_PAST_RUNS
        }
    }


def pad(wiki, count=12, **details):
    """Enough pages for a survey to pay."""
    return [wiki.add_page(f"Filler {len(wiki.content)}", **details) for _ in range(count)]


def handbook(wiki, fillers=4):
    """A small space in which pages depend on each other in every way.

    A test of the survey takes more `fillers`, or the audit would often ask the very page that it is about.
    """
    home = wiki.content[wiki.add_space("ENG", "Engineering", home="Home").home_id]
    guide = wiki.add_page("Guide", parent=home, labels=["howto"])
    logo = wiki.attach(guide, "logo.png", b"first logo")
    wiki.attach(guide, "notes.txt")
    wiki.edit(guide, ["Read this first.", bodies.image(logo)])
    snippet = wiki.add_page("Snippet", "Shared words.", parent=home)
    wiki.add_page("Includer", [bodies.include(snippet), bodies.image(logo)], parent=guide)
    wiki.add_page(
        "Linker", [bodies.link(guide, "the guide"), bodies.link(snippet, "the snippet")], parent=home
    )
    wiki.add_page("By label", bodies.macro("contentbylabel", labels="howto"), parent=home)
    wiki.edit(home, ["Welcome.", bodies.children()])
    reviewer = wiki.add_user("Reviewer")
    wiki.reply(wiki.comment(guide, "Is this current?", author=reviewer), "It is.")
    wiki.reply(wiki.comment(guide, "Say more here.", quote="Read this"), "Will do.", author=reviewer)
    wiki.comment(wiki.add_blogpost("Launch"), "Well done.")
    pad(wiki, fillers, parent=home)
    return home


class Runner:
    async def prepare(self, *targets, **options):
        """A run that only sets the scene, and so reads the site's content directly."""
        with truth_of(self.site):
            await self(*targets, **options)


class Exporter(Runner):
    """`await export(...)` runs an export; the rest reads its folder."""

    def __init__(self, site, root):
        self.site, self.root = site, root
        self.events = []
        self.on_event = None
        self._serial = itertools.count()

    async def __call__(self, targets=None, *, only=None, **options):
        self.site.clear_log()
        self.events.clear()
        settings = settings_for(self.site, **options)
        return await export_space(targets, self.root, only=only, settings=settings, on_event=self._receive)

    def _receive(self, event):
        self.events.append(event)
        if self.on_event:
            self.on_event(event)

    @property
    def manifest(self):
        return json.loads((self.root / "metadata.json").read_bytes())

    @property
    def pages(self):
        return self.manifest["pages"]

    @property
    def files(self):
        return files_in(self.root)

    def path(self, page):
        return self.root / self.pages[page.id]["local_path"]

    def text(self, page):
        return self.path(page).read_text(encoding="utf-8")

    def front_matter(self, page):
        return yaml.safe_load(self.text(page).split("\n---\n")[0])

    def linked_files(self, page):
        """Where the page's relative links and images lead."""
        hrefs = re.findall(r"\]\(<?([^)>#]+)", self.text(page))
        return [(self.path(page).parent / unquote(href)).resolve() for href in hrefs if "://" not in href]

    def mentions(self, words):
        """The files, the report and the journal included, that hold these words."""
        # intact.bin is nothing but digests of file times, in which any byte turns up by chance.
        paths = (path for path in self.root.rglob("*") if path.is_file() and path.name != "intact.bin")
        return [path.name for path in paths if words.encode() in path.read_bytes()]

    async def fresh(self, kind, targets=None, **options):
        """A `kind` of exporter, after it has put what the site truly holds into an empty folder."""
        # Kept sources hold more of each reply than the source in memory gives.
        with nullcontext(self.site) if options.get("keep_sources") else truth_of(self.site) as site:
            fresh = kind(site, self.root.with_name(f"fresh-{next(self._serial)}"))
            assert (await fresh(targets, **options)).complete
        return fresh

    async def assert_as_fresh(self, targets=None, **options):
        """The folder is what an export into an empty one makes."""
        fresh = await self.fresh(Exporter, targets, **options)
        assert timeless(self.root) == timeless(fresh.root)
        assert (await verify(self.root)).damage == {}

    async def assert_settled(self, targets=None, **options):
        """Another run writes nothing."""
        stamps = _stamps(self.root)
        result = await self(targets, **options)
        assert result.changes == ()
        assert _stamps(self.root) == stamps
        return result


class Follower(Runner):
    """`await follow(...)` reads a stream to its end, and returns the items by id."""

    def __init__(self, site, state):
        self.site, self.state = site, state
        self.pages = {}
        """What a consumer holds after all the runs so far."""

    def open(self, targets=None, *, only=None, **options):
        self.site.clear_log()
        return stream_pages(targets, state=self.state, only=only, settings=settings_for(self.site, **options))

    def store(self, item):
        if isinstance(item, Page):
            self.pages[item.id] = item
        else:
            self.pages.pop(item.id, None)

    async def __call__(self, targets=None, **options):
        found = self.last = {}
        async with self.open(targets, **options) as items:
            async for item in items:
                found[item.id] = item
                self.store(item)
        self.result = items.result
        return found

    async def assert_as_fresh(self, targets=None, **options):
        """The consumer holds what a stream with no state yields of what the site truly holds."""
        with truth_of(self.site) as site:
            fresh = await Follower(site, None)(targets, **options)
        assert {k: page.markdown for k, page in self.pages.items()} == {
            k: p.markdown for k, p in fresh.items()
        }
        assert self.pages == fresh
