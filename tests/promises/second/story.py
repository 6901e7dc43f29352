"""The sites behind the recorded folders and states, and how a test unpacks one.

    async with restored("mkdocs-restricted", tmp_path) as export:   # an `Exporter`, or a `SiteExporter`
        export.site.wiki.find("Closed")
        await export(exclude_restricted=True)

Ids and times count up, so add nothing in the middle of a wiki.
"""

import os
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from tests.promises.recording import recorded_files
from tests.scenarios.harness import Exporter, Follower
from tests.scenarios.whole_site.conftest import SiteExporter
from tests.simulator import Group, Simulator, Wiki, bodies


def two_spaces():
    """ENG has Home, Guide and Launch, and OPS has Runbook. Guide and Runbook have files and two versions."""
    wiki = Wiki()
    home = wiki.content[wiki.add_space("ENG", "Engineering", home="Home").home_id]
    guide = wiki.add_page("Guide", parent=home, labels=["howto"])
    runbook = wiki.add_page("Runbook", space=wiki.add_space("OPS", "Operations"))
    logo, _ = wiki.attach(guide, "logo.png", "the logo"), wiki.attach(runbook, "map.png", "the map")
    reviewer = wiki.add_user("Reviewer")
    wiki.edit(guide, ["Read this first.", bodies.image(logo), bodies.link(runbook)], author=reviewer)
    wiki.edit(runbook, ["Pull the lever.", bodies.link(guide)])
    wiki.reply(wiki.comment(guide, "Is this current?", author=reviewer), "It is.")
    wiki.add_blogpost("Launch")
    return wiki


def archived_page(wiki):
    wiki.archive(wiki.add_page("Retired", "Archived words."))


def restricted_page(wiki):
    wiki.restrict(wiki.add_page("Closed", "Hidden words.", parent=wiki.find("Home")))


def personal_space(wiki):
    wiki.add_page("Diary", "Hidden words.", space=wiki.add_space("~ada", "Ada's space"))


def closed_space(wiki):
    wiki.permit(wiki.add_page("Payroll", "Hidden words.", space=wiki.add_space("HR")).space, [Group("hr")])


def large_file(wiki):
    """The site lists it as larger than the 100 MB that the release allowed."""
    wiki.attach(wiki.find("Guide"), "film.mp4", "the film", claimed_size=200 * 2**20)


class FixedSite(Simulator):
    """A site with the same address in every run, which commits and digests need. It is its own proxy."""

    origin = "http://wiki.localhost"

    @property
    def proxy_variables(self):
        return {"HTTP_PROXY": super().origin, "NO_PROXY": "127.0.0.1"}


class Recording(NamedTuple):
    variables: dict
    """What the release ran with. Without CRAWLER_ALL_SPACES it took ENG and OPS."""
    extra: object = None
    """Adds to `two_spaces`."""
    flavour: str = "cloud"
    in_git: bool = False
    """The user committed the folder."""
    stops_after: int | None = None
    """A stream's consumer left while it held the next item."""

    @property
    def is_whole_site(self):
        return "CRAWLER_ALL_SPACES" in self.variables

    @property
    def targets(self):
        return None if self.is_whole_site else ["ENG", "OPS"]

    def site(self):
        wiki = two_spaces()
        if self.extra:
            self.extra(wiki)
        return FixedSite(wiki, self.flavour, context_path="/confluence")


ALL = {"CRAWLER_ALL_SPACES": "true"}
HISTORY = {"CRAWLER_HISTORY": "true"}
MKDOCS = {"CRAWLER_OUTPUT_PROFILE": "mkdocs"}
TITLES = {"CRAWLER_OUTPUT_NAMES": "titles", "CRAWLER_OUTPUT_REDIRECTS": "true"}
WITHHOLDING = {"CRAWLER_EXCLUDE_RESTRICTED": "true"}

PLAIN_FOLDERS = {
    "flat": Recording({}),
    "mkdocs": Recording(MKDOCS | TITLES),
    "site": Recording(ALL | {"CRAWLER_OUTPUT_PROFILE": "obsidian"}, flavour="datacenter"),
    "site-mkdocs": Recording(ALL | MKDOCS),
}
FOLDERS_WITH_HISTORY = {
    "history": Recording(HISTORY | {"CRAWLER_OUTPUT_PROFILE": "tree"}, flavour="datacenter"),
    "site-history": Recording(ALL | HISTORY),
}
FOLDERS_THAT_NEW_DEFAULTS_AFFECT = {
    "archived": Recording({"CRAWLER_ARCHIVED": "true"}, archived_page),
    "withheld": Recording(WITHHOLDING, restricted_page),
    "site-withheld": Recording(ALL | WITHHOLDING, restricted_page),
    "mkdocs-restricted": Recording(MKDOCS, restricted_page),
    "site-mkdocs-personal": Recording(ALL | MKDOCS, personal_space),
    "site-mkdocs-closed": Recording(ALL | MKDOCS, closed_space),
    "skipped-in-git": Recording({}, large_file, in_git=True),
}
FOLDERS = PLAIN_FOLDERS | FOLDERS_WITH_HISTORY | FOLDERS_THAT_NEW_DEFAULTS_AFFECT
STREAMS = {
    "stream": Recording({}, restricted_page),
    "site-stream": Recording(ALL, restricted_page, "datacenter"),
    "stream-stopped": Recording({}, stops_after=2),
    "stream-withheld": Recording(WITHHOLDING, restricted_page),
}
STATE = "index.state"
DELIVERED = "delivered.jsonl"
"""Beside a state: the pages that its consumer stored."""


@asynccontextmanager
async def restored(name, directory):
    """A folder with its running site, as an exporter; or a stream's state with its site, as a `Follower`."""
    recording, root = (FOLDERS | STREAMS)[name], directory / "export"
    for path, data in recorded_files(Path(__file__).parent, name).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    async with recording.site() as site:
        with patch.dict(os.environ, site.proxy_variables):
            if name in STREAMS:
                yield Follower(site, root / STATE)
            else:
                yield (SiteExporter if recording.is_whole_site else Exporter)(site, root)
