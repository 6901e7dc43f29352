"""Confluence's own export zips as the source of a folder."""

import itertools
import json
import re
import time

import pytest

from crawler import Settings, export_space
from crawler.api import validate, verify
from crawler.errors import DeletionGuardError, SettingsError
from crawler.events import Planned, Reading
from tests.scenarios.harness import Exporter, both_flavours, files_in, handbook, in_memory, pad, timeless
from tests.simulator import Wiki, bodies
from tests.simulator.export_zip import PASSWORD_HASH, write_export


class ZipExporter(Exporter):
    """`await offline(path)` exports a zip with no credentials; `offline.zip()` has the site write one."""

    def __init__(self, site, root):
        super().__init__(site, root)
        self._minutes = itertools.count(1)

    def zip(self, wiki=None, **details):
        minute = next(self._minutes)
        details = {"at": time.time() + 60 * minute, "site": self.site.url, **details}
        flavour = "cloud" if self.site.cloud else "datacenter"
        return write_export(wiki or self.site.wiki, self.root.with_name(f"{minute}.zip"), flavour, **details)

    async def __call__(self, targets=None, *, confluence=None, output=None, **crawl):
        self.events.clear()
        settings = Settings(confluence=confluence or {}, output=output or {}, crawl=crawl)
        return await export_space(
            targets or self.zip(), self.root, settings=settings, on_event=self.events.append
        )


@pytest.fixture
def offline(site, export):
    """Into the same folder as `export`."""
    return ZipExporter(site, export.root)


def logins_as_names(wiki):
    """A space export has no display names."""
    for user in wiki.users.values():
        user.name = user.username


def without_provenance(root):
    files = timeless(root)
    for space in files["metadata.json"]["spaces"]:
        del space["exported_at"]
    return files


@both_flavours
async def test_a_zip_gives_the_folder_that_the_site_gives(wiki, site, export, tmp_path):
    home = handbook(wiki)
    guide = wiki.find("Guide")
    wiki.replace_file(wiki.find("logo.png"), b"second logo")
    wiki.resolve(wiki.comment(guide, "Settled.", quote="first"))
    wiki.restrict(wiki.add_page("Plans", bodies.code("rows[cells[0]]"), parent=home))
    wiki.add_page("Pasted", [bodies.url(f"{{site}}/pages/viewpage.action?pageId={guide.id}", "there")])
    wiki.add_page("Mention", [bodies.mention(wiki.author)])
    wiki.trash(wiki.add_page("Trashed", parent=home))
    if site.cloud:
        wiki.add_page("Filed", parent=wiki.add_folder("Folder", parent=home))
    logins_as_names(wiki)
    await export(body_format="storage")
    site.clear_log()
    offline = ZipExporter(site, tmp_path / "offline")
    result = await offline(confluence={"url": site.url})
    assert result.complete and not result.warnings
    assert result.requests == {} and site.count() == 0
    assert without_provenance(offline.root) == without_provenance(export.root)
    assert isinstance(offline.events[0], Reading)


async def test_without_a_url_no_address_is_invented_and_no_link_is_dead(wiki, offline):
    page, other = wiki.add_page("Guide"), wiki.add_page("Other")
    foreign = wiki.add_page("Foreign", space=wiki.add_space("OPS"))
    lost, chart = wiki.attach(page, "lost.png"), wiki.attach(foreign, "chart.png")
    links = [bodies.link(foreign, "elsewhere"), bodies.url("/wiki/spaces/OPS/pages/1", "relative")]
    local = bodies.url(f"/wiki/spaces/ENG/pages/{other.id}", "local")
    files = [bodies.image(lost), bodies.file_link(lost), bodies.image(chart), bodies.macro("attachments")]
    wiki.edit(page, [*links, local, *files, bodies.include(foreign), bodies.macro("unheard-of")])
    result = await offline(offline.zip(absent=[lost]))
    assert [(w.kind, w.page_id) for w in result.warnings] == [("attachment", page.id)]
    assert "lost.png" in result.warnings[0].message and not result.failures
    text, front_matter = offline.text(page), offline.front_matter(page)
    assert (
        front_matter["source_url"]
        == front_matter["canonical_url"]
        == offline.pages[page.id]["source_url"]
        == ""
    )
    assert all(words in text for words in ("elsewhere", "relative", "lost.png", "chart.png", "Foreign"))
    assert re.findall(r"\]\((.*?)\)", text) == [offline.path(other).name]
    assert not offline.mentions("://") and (await verify(offline.root)).damage == {}


async def test_a_url_that_is_given_later_reaches_every_page_and_is_remembered(wiki, site, offline):
    page = wiki.add_page("Guide")
    await offline(path := offline.zip())
    await offline(path, confluence={"url": site.url.removesuffix("/wiki")})
    assert offline.front_matter(page)["source_url"].startswith(f"{site.url}/pages/")
    await offline.assert_settled(path)
    assert [event.pages for event in offline.events if isinstance(event, Planned)] == [0]


async def test_a_newer_zip_updates_the_folder(wiki, offline):
    home = handbook(wiki)
    await offline()
    wiki.edit(snippet := wiki.find("Snippet"), "Newer words.")
    wiki.trash(trashed := wiki.find("Linker"))
    wiki.comment(home, "A late remark.")
    result = await offline()
    assert "Newer words." in offline.text(snippet) and "Newer words." in offline.text(wiki.find("Includer"))
    assert "A late remark." in offline.text(home) and trashed.id not in offline.pages
    assert result.counts.attachments_downloaded == 0 and not result.warnings


@pytest.mark.parametrize("names_the_parent", [True, False])
async def test_a_page_that_a_zip_merely_lacks_is_named_and_kept(wiki, offline, names_the_parent):
    handbook(wiki)
    guide, chosen, trashed = map(wiki.find, ("Guide", "Includer", "By label"))
    wiki.restrict(guide)
    await offline(output={"profile": "tree"})
    before, path = offline.files, offline.path(chosen)
    wiki.edit(chosen, ["Chosen.", bodies.include(wiki.find("Snippet")), bodies.image(wiki.find("logo.png"))])
    wiki.trash(trashed)
    chosen.parent_id = guide.id if names_the_parent else None
    lacking = {page.id for page in wiki.pages()} - {chosen.id}
    result = await offline(partial := offline.zip(only=[chosen, trashed]))
    assert {warning.page_id for warning in result.warnings} - {None} == lacking and result.complete
    assert {(change.action, change.id) for change in result.changes} == {
        ("changed", chosen.id),
        ("removed", trashed.id),
    }
    assert offline.path(chosen) == path and offline.front_matter(chosen)["restricted"]
    assert all(file.exists() for file in offline.linked_files(chosen))
    assert len(offline.files) == len(before) - 1
    await offline(partial, allow_mass_delete=True)
    assert list(offline.pages) == [chosen.id]


async def test_the_trash_is_believed_however_much_it_holds(wiki, offline):
    pages = pad(wiki)
    await offline()
    with pytest.raises(DeletionGuardError):
        await offline(exclude_pages=[page.id for page in pages])
    for page in pages:
        wiki.trash(page)
    assert len((await offline()).changes) == len(pages) and not offline.pages


async def test_the_zip_of_an_unrelated_space_brings_no_warning(wiki, offline):
    handbook(wiki)
    other = wiki.add_page("Second", space=wiki.add_space("OPS"))
    await offline()
    assert not (await offline(offline.zip(space=other.space))).warnings


async def test_zips_of_two_spaces_add_up(wiki, offline):
    first, second = wiki.add_page("First"), wiki.add_page("Second", space=wiki.add_space("OPS"))
    wiki.edit(first, [bodies.link(second)])
    wiki.edit(second, [bodies.link(first)])
    ops, eng = offline.zip(space=second.space), offline.zip()
    await offline(eng)
    result = await offline(ops, allow_mass_delete=True)
    (warning,) = result.warnings
    assert 'of ENG, such as "First"' in warning.message and not offline.manifest["failed_page_ids"]
    assert not (await offline(eng)).warnings
    assert offline.linked_files(first) == [offline.path(second)]
    assert offline.linked_files(second) == [offline.path(first)]


@pytest.mark.parametrize("change", ["edit", "trash"])
@pytest.mark.parametrize("newer", ["zip", "site"])
@in_memory
async def test_an_older_zip_is_refused_unless_the_mode_is_full(wiki, export, offline, newer, change):
    page, _ = wiki.add_page("Guide", "First words."), wiki.add_page("Other")
    # An edit is proof enough, whatever the zip says of its time.
    older = offline.zip(at=time.time() + (9000 if change == "edit" else -9000))
    wiki.edit(page, "Second words.") if change == "edit" else wiki.trash(page)
    await (offline() if newer == "zip" else export())
    before = offline.files
    with pytest.raises(SettingsError, match=r"older than the folder.*--mode full"):
        await offline(older)
    assert offline.files == before
    await offline(older, mode="full")
    assert "First words." in offline.text(page)


def other_site(key, *, shift):
    wiki = Wiki()
    for number in range(shift):
        wiki.add_user(f"User {number}")
        wiki.add_space(f"SPARE{number}")
    wiki.add_page("Theirs", space=wiki.add_space(key))
    wiki.spaces.reverse()
    return wiki


@pytest.mark.parametrize(("key", "shift"), [("ENG", 5), ("OPS", 0)], ids=["another id", "another key"])
async def test_a_zip_or_site_that_contradicts_the_spaces_is_refused(wiki, export, offline, key, shift):
    wiki.add_page("Ours")
    await offline(offline.zip(other_site(key, shift=shift)))
    before = offline.files
    for run in (offline, export):
        with pytest.raises(SettingsError, match="another site"):
            await run()
    assert offline.files == before


async def test_a_site_that_has_none_of_the_spaces_is_refused(wiki, export, offline):
    wiki.add_page("Ours")
    await offline(offline.zip(other_site("OPS", shift=5)))
    with pytest.raises(SettingsError, match="none of its spaces"):
        await export()


@pytest.mark.parametrize("url", ["none", "whole", "without its path"])
@both_flavours
async def test_the_site_carries_on_with_no_download(wiki, site, export, offline, url):
    home = handbook(wiki)
    wiki.replace_file(wiki.find("logo.png"), b"second logo")
    if site.cloud:
        wiki.add_page("Filed", parent=wiki.add_folder("Folder", parent=home))
    given = {"none": None, "whole": site.url, "without its path": site.url.rpartition("/")[0]}[url]
    await offline(offline.zip(file_ids=url == "whole"), confluence={"url": given})
    result = await export()
    assert result.complete and not site.calls("download")
    assert {change.kind for change in result.changes} == {"page"}
    await export.assert_as_fresh()
    await export.assert_settled()


async def test_carrying_on_reads_comments_in_bulk(wiki, site, export, offline):
    for page in pad(wiki, 60):
        wiki.reply(wiki.comment(page, "A remark."), "An answer.")
    await offline()
    carried_on = await export()
    fresh = await Exporter(site, export.root.with_name("fresh"))()
    # The audit draws its pages at random.
    assert carried_on.total_requests < fresh.total_requests + 30


async def test_ids_that_the_site_spells_otherwise_cost_no_download(wiki, site, export, offline):
    file = wiki.attach(wiki.add_page("Guide"), "logo.png")
    await offline()
    manifest = json.dumps(offline.manifest).replace(file.id, str(file.number)).replace(file.file_id, "other")
    (offline.root / "metadata.json").write_text(manifest)
    await export()
    assert not site.calls("download")
    await export.assert_as_fresh()


async def test_new_bytes_under_the_same_version_and_size_reach_the_folder(wiki, offline):
    file = wiki.attach(wiki.add_page("Guide"), "logo.png", b"first")
    await offline()
    wiki.replace_file(file, b"other")
    file.uploads, file.edits = file.uploads[1:], file.edits[1:]
    await offline()
    assert file.version == 1 and b"other" in offline.files.values()


async def test_keys_pick_spaces_and_no_credential_is_read(wiki, offline):
    wiki.add_page("Ours")
    theirs = wiki.add_page("Theirs", space=wiki.add_space("OPS"))
    path = offline.zip(whole_site=True)
    await offline([str(path), "ops"])
    assert list(offline.pages) == [theirs.id] and not offline.mentions(PASSWORD_HASH)
    assert offline.front_matter(theirs)["created_by"] == wiki.author.name
    with pytest.raises(SettingsError, match="It holds ENG, OPS"):
        await offline([path, "HR"])
    checks = await validate(path, settings=Settings())
    assert [check.name for check in checks] == ["read the export", "list spaces", "space ENG"]


async def test_filters_hold_whoever_the_settings_would_sign_in_as(wiki, offline):
    wiki.restrict(secret := wiki.add_page("Secret plans"))
    link = f'<p><ac:link><ri:page ri:content-title="{secret.title}" /></ac:link></p>'
    public = wiki.add_page("Public", bodies.raw(storage=link))
    wiki.add_page("Unwanted", labels=["draft"])
    await offline(exclude_restricted=True, exclude_labels=["draft"])
    assert list(offline.pages) == [public.id] and not offline.mentions("Secret plans")


async def test_a_page_is_excluded_by_its_url_only_if_the_site_is_known(wiki, site, offline):
    kept, unwanted = wiki.add_page("Kept"), wiki.add_page("Unwanted")
    with pytest.raises(SettingsError, match="CONFLUENCE_URL"):
        await offline(exclude_pages=[site.page_url(unwanted)])
    await offline(exclude_pages=[site.page_url(unwanted)], confluence={"url": site.url})
    assert list(offline.pages) == [kept.id]


async def test_what_cannot_be_read_leaves_no_folder(tmp_path):
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    with pytest.raises(SettingsError, match="cut short"):
        await export_space(tmp_path / "cut.zip", tmp_path / "export")
    assert files_in(tmp_path) == {"cut.zip": b"PK\3\4"} and not (tmp_path / "export").exists()


async def test_a_zip_holds_restricted_pages_whoever_the_settings_sign_in_as(wiki, offline):
    handbook(wiki)
    wiki.restrict(wiki.find("Snippet"))
    await offline(confluence={"anonymous": True}, exclude_restricted=True)
    assert wiki.find("Guide").id in offline.pages and offline.mentions("Shared words") == []
