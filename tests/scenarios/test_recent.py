"""Runs that ask only for some pages: `only` for a webhook, and `recent` for a poll."""

import shutil

import pytest

from crawler import Settings
from crawler.api import forget
from crawler.errors import DeletionGuardError, SettingsError
from crawler.items import Failed, Page, Removed
from tests.scenarios.harness import Follower, Runner, both_flavours, handbook, pad
from tests.scenarios.whole_site.conftest import SiteExporter
from tests.simulator import Group, bodies, faults

RECENT = {"mode": "recent"}


class Folder(Runner):
    """The three places that a run can write to, as one test can use them."""

    targets, options = ("ENG", "OPS"), {}

    def __init__(self, export):
        self.site, self.export = export.site, export

    async def __call__(self, **options):
        """Returns the titles of the pages that were written or removed."""
        before = {key: page["title"] for key, page in self._pages().items()}
        self.result = await self.export(self.targets, **self.options, **options)
        titles = before | {key: page["title"] for key, page in self._pages().items()}
        return {titles[change.id] for change in self.result.changes if change.kind == "page"}

    def _pages(self):
        return self.export.pages if (self.export.root / "metadata.json").exists() else {}

    async def assert_as_fresh(self, **options):
        await self.export.assert_as_fresh(**({"targets": self.targets} if self.targets else {}), **options)


class WholeSite(Folder):
    targets = None

    def __init__(self, export):
        self.site, self.export = export.site, SiteExporter(export.site, export.root)


class Stream(Runner):
    targets, options = ("ENG", "OPS"), {}

    def __init__(self, export):
        self.site = export.site
        self.follow = Follower(export.site, export.root.with_name("index.state"))

    async def __call__(self, **options):
        before = dict(self.follow.pages)
        items = await self.follow(self.targets, **self.options, **options)
        self.result = self.follow.result
        return {(before[key] if isinstance(item, Removed) else item).title for key, item in items.items()}

    async def assert_as_fresh(self, **options):
        await self.follow.assert_as_fresh(self.targets, **self.options, **options)


class WholeSiteStream(Stream):
    targets, options = None, {"all_spaces": True}


everywhere = pytest.mark.parametrize(
    ("kind", "flavour"),
    [(Folder, "cloud"), (WholeSite, "datacenter"), (Stream, "datacenter"), (WholeSiteStream, "cloud")],
)
in_a_folder_and_a_stream = pytest.mark.parametrize(
    ("kind", "flavour"), [(WholeSite, "cloud"), (Stream, "datacenter")]
)


@pytest.fixture
def kind():
    return Folder


@pytest.fixture
def run(wiki, export, kind):
    handbook(wiki)
    rota = wiki.add_page("Rota", space=wiki.add_space("OPS"))
    wiki.add_page("Runbook", bodies.link(wiki.find("Guide"), "see"), parent=rota)
    return kind(export)


@everywhere
async def test_a_poll_with_no_change_lists_nothing_and_writes_nothing(run, site, export):
    await run()
    counts, files = run.result.counts, export.files
    for _ in range(2):
        assert await run(**RECENT) == set()
        assert (run.result.mode, run.result.complete) == ("recent", True)
        assert site.count() <= 12
    assert (run.result.counts.pages, run.result.counts.comments) == (counts.pages, counts.comments)
    assert export.files == files


@everywhere
async def test_a_poll_finds_edits_pages_comments_and_files_once(run, wiki, site):
    await run()
    await run(**RECENT)
    quiet = site.count()
    with wiki.just_now():
        wiki.edit(wiki.find("Snippet"), "New words.")
        wiki.add_page("Newcomer", parent=wiki.find("Rota"))
        wiki.comment(wiki.find("Runbook"), "Checked.")
        wiki.attach(wiki.find("Filler 16"), "plan.txt")
    written = await run(**RECENT)
    assert written == {"Snippet", "Includer", "Newcomer", "Runbook", "Filler 16"}
    assert run.result.mode == "recent" and site.count() <= quiet + 10 * len(written)
    await run.assert_as_fresh()
    assert await run(**RECENT) == set()
    assert site.count() == quiet


@everywhere
async def test_only_the_named_pages_are_asked_and_what_depends_on_them_follows(run, wiki, site):
    await run.prepare()
    snippet, other = wiki.find("Snippet"), wiki.find("Rota")
    wiki.edit(snippet, "New words.")
    wiki.edit(other, "Not yet.")
    assert await run(only=[snippet.id]) == {"Snippet", "Includer"}
    assert site.count() <= 20
    assert await run(only=[int(other.id)]) == {"Rota"}
    await run.assert_as_fresh()
    assert await run(only=[other.id, "987654"]) == await run(only=[]) == set()


@in_a_folder_and_a_stream
async def test_a_named_page_is_renamed_relabelled_moved_and_removed(run, wiki):
    await run.prepare()
    guide, snippet = wiki.find("Guide"), wiki.find("Snippet")
    for page, change in [
        (snippet, lambda: wiki.rename(snippet, "Excerpt")),
        (guide, lambda: wiki.set_labels(guide)),
        (guide, lambda: wiki.move(guide, wiki.find("Rota"))),
        (guide, lambda: wiki.delete(wiki.comments(guide)[0])),
        (guide, lambda: wiki.trash(guide)),
        (snippet, lambda: wiki.archive(snippet)),
    ]:
        change()
        assert await run(only=[page.id])
        assert run.result.complete
        await run.assert_as_fresh()


@both_flavours
@pytest.mark.parametrize("kind", [Stream])
async def test_a_new_restriction_reaches_the_descendants_and_so_does_its_end(run, wiki):
    await run.prepare()
    guide = wiki.find("Guide")
    for readers in ([Group("board")], None):
        wiki.restrict(guide, readers)
        assert {"Guide", "Includer"} <= await run(only=[guide.id])
        await run.assert_as_fresh()


@everywhere
async def test_pages_that_were_withheld_come_back_and_leave_no_title_meanwhile(run, wiki, export):
    guide = wiki.find("Guide")
    wiki.add_page("Severance", parent=wiki.add_page("Layoffs", parent=guide))
    await run.prepare(exclude_restricted=True)
    wiki.restrict(guide)
    assert {"Guide", "Layoffs", "Severance"} <= await run(only=[guide.id])
    await run.assert_as_fresh(exclude_restricted=True)
    stored = [path for path in export.root.parent.rglob("*") if path.is_file() and path.name != "report.json"]
    assert not [path for path in stored if b"Severance" in path.read_bytes()]
    wiki.restrict(guide, None)
    assert {"Guide", "Layoffs", "Severance"} <= await run(only=[guide.id])
    await run.assert_as_fresh(exclude_restricted=True)


@pytest.mark.parametrize("kind", [Stream, WholeSiteStream])
@pytest.mark.parametrize("scope", ["recent", "only"])
async def test_a_secret_written_under_a_newly_locked_parent_goes_to_the_new_readers(run, wiki, scope):
    await run.prepare()
    page = wiki.find("Includer")
    wiki.restrict(wiki.find("Guide"), [Group("board")])
    with wiki.just_now():
        wiki.edit(page, "The secret.")
    await run(**({"only": [page.id]} if scope == "only" else RECENT))
    assert run.follow.pages[page.id].readers.restrictions
    await run.assert_as_fresh()


async def test_a_subtree_that_moves_into_a_target_comes_whole(wiki, site, export):
    handbook(wiki)
    target, snippet = site.page_url(wiki.find("Guide")), wiki.find("Snippet")
    wiki.add_page("Detail", parent=wiki.add_folder("Drawer", parent=snippet))
    await export([target])
    wiki.edit(snippet, "Still outside.")
    assert (await export([target], only=[snippet.id])).changes == ()
    wiki.move(snippet, wiki.find("Guide"))
    await export([target], only=[snippet.id])
    await export.assert_as_fresh([target])


@in_a_folder_and_a_stream
async def test_given_pages_can_start_a_store_but_set_no_mark(run, wiki):
    assert await run(only=[wiki.find("Snippet").id]) >= {"Snippet"}
    assert await run(only=[wiki.find("Rota").id]) == {"Rota"}
    await run(**RECENT)
    assert run.result.mode == "updates" and "no finished run" in run.result.mode_note
    await run.assert_as_fresh()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"recent_minutes": 0}, "CRAWLER_RECENT_MINUTES"),
        ({"comments": False}, "settings"),
        ({"profile": "tree"}, "settings"),
        ({"exclude_pages": ["1"]}, "settings"),
    ],
)
async def test_a_poll_lists_everything_when_it_is_due_or_the_settings_differ(run, options, reason):
    await run.prepare()
    await run(**RECENT, **options)
    assert run.result.mode == "updates" and reason in run.result.mode_note
    await run(**RECENT)
    assert run.result.mode == "recent"


async def test_a_poll_lists_everything_when_the_changes_cannot_be_found_or_are_too_many(run, wiki, site):
    many = pad(wiki, 25, space=wiki.space("ENG"))
    await run.prepare()
    wiki.set_labels(wiki.find("Rota"), "seen")
    site.inject(faults.status(500), "search")
    assert await run(**RECENT) == {"Rota"}
    assert run.result.mode == "updates" and "not found" in run.result.mode_note
    site.heal()
    with wiki.just_now():
        for page in many:
            wiki.edit(page, "Again.")
    assert len(await run(**RECENT)) == 25
    assert run.result.mode == "updates" and "25 pages" in run.result.mode_note


@in_a_folder_and_a_stream
async def test_a_page_that_failed_is_tried_again_by_the_next_poll(run, wiki, site):
    page = wiki.find("Rota")
    site.break_body(page)
    await run()
    assert not run.result.complete
    site.heal()
    assert "Rota" in await run(**RECENT)
    assert (run.result.mode, run.result.complete) == ("recent", True)
    await run.assert_as_fresh()


async def test_a_batch_that_was_not_confirmed_comes_again_in_the_next_poll(wiki, follow):
    handbook(wiki)
    await follow("ENG")
    snippet, post = wiki.find("Snippet"), wiki.find("Launch")
    wiki.set_labels(snippet, "new")
    wiki.delete(post)
    async with follow.open("ENG", only=[snippet.id, post.id]) as items:
        async for _ in items.batches(64):
            break
    items = await follow("ENG", **RECENT)
    assert {key: type(item) for key, item in items.items()} == {snippet.id: Page, post.id: Removed}


async def test_a_look_up_that_fails_removes_nothing(wiki, site, follow):
    handbook(wiki)
    await follow("ENG")
    page = wiki.find("Snippet")
    site.inject(faults.status(500), "pages", "page", "blogposts")
    assert isinstance((await follow("ENG", only=[page.id]))[page.id], Failed)
    new = wiki.add_page("Newcomer")
    await follow("ENG", only=[new.id])
    assert new.id in [failure.page_id for failure in follow.result.failures]


async def test_named_pages_that_vanish_together_meet_the_deletion_guard(wiki, export):
    handbook(wiki)
    many = pad(wiki, 15)
    await export("ENG")
    for page in many:
        wiki.delete(page)
    with pytest.raises(DeletionGuardError):
        await export("ENG", only=[page.id for page in many])
    assert all(page.id in export.pages for page in many)


@pytest.mark.parametrize("kind", [WholeSite, WholeSiteStream])
async def test_a_poll_takes_a_new_space_and_asks_nothing_of_an_excluded_one(run, wiki, site):
    scratch = wiki.add_page("Scratch", space=wiki.add_space("TMP"))
    await run.prepare(exclude_spaces=["TMP"])
    await run(**RECENT)
    quiet = site.count()
    with wiki.just_now():
        wiki.edit(scratch, "Noise.")
    assert (await run(**RECENT), site.count()) == (set(), quiet)
    with wiki.just_now():
        wiki.add_page("Start", space=wiki.add_space("NEW"))
    assert (await run(**RECENT), run.result.mode) == ({"Start"}, "recent")


async def test_each_target_has_its_own_mark(run, wiki, export):
    await run.prepare()
    with wiki.just_now():
        wiki.edit(wiki.find("Rota"), "Changed.")
    assert (await export("ENG", **RECENT)).changes == ()
    result = await export("OPS", **RECENT)
    assert (result.mode, len(result.changes)) == ("recent", 1)
    await forget(["OPS"], settings=Settings(output={"dir": export.root}))
    assert (await export("OPS", **RECENT)).mode == "updates"


@pytest.mark.parametrize("kind", [Folder, WholeSite])
async def test_a_clone_has_no_notes_and_lists_the_space_of_a_named_page(run, wiki, export):
    await run.prepare()
    shutil.rmtree(export.root / ".crawler")
    page = wiki.find("Runbook")
    wiki.delete(page)
    assert await run(only=[page.id]) == {"Runbook"}
    await run.assert_as_fresh()


async def test_kept_sources_follow_a_poll(run, wiki):
    wiki.restrict(wiki.find("Guide"))
    await run(keep_sources=True, exclude_labels=["howto"])
    with wiki.just_now():
        wiki.edit(wiki.find("Includer"), "Changed.")
    assert (await run(**RECENT), run.result.mode) == ({"Includer"}, "recent")
    await run.assert_as_fresh(keep_sources=True, exclude_labels=["howto"])


async def test_only_is_refused_for_a_link_crawl(wiki, site, export):
    home = handbook(wiki)
    with pytest.raises(SettingsError, match="read whole"):
        await export(only=[home.id], seeds=[site.page_url(home)], confluence={"space": []})
