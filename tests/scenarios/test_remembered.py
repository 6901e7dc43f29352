"""A folder and a stream's state remember what chooses their content, for each target."""

import asyncio
import shutil

import pytest

from crawler import Settings
from crawler.api import forget
from crawler.errors import SettingsError
from tests.scenarios.harness import Exporter, pad
from tests.simulator import Group, bodies, faults


@pytest.fixture
def flavour():
    return "memory"


@pytest.fixture
def secrets(wiki):
    """A restricted page in each of ENG and OPS."""
    spaces = [wiki.add_space(key, home=f"{key} home") for key in ("ENG", "OPS")]
    pages = [
        wiki.add_page(f"Pay in {s.key}", "Hidden words.", parent=wiki.content[s.home_id]) for s in spaces
    ]
    for page in pages:
        wiki.restrict(page)
    return pages


@pytest.mark.parametrize("targets", [None, "ENG"])
async def test_a_run_that_forgets_the_variables_changes_nothing(wiki, export, secrets, targets):
    wiki.archive(wiki.add_page("Retired"))
    wiki.attach(page := wiki.add_page("Guide", bodies.macro("banner", "Dropped words.")), "talk.mp4")
    wiki.add_page("Sketch", labels=["draft"])
    given = {"exclude_restricted": True, "archived": True, "exclude_labels": "draft", "comments": False}
    given |= {"attachments": {"exclude_types": "mp4"}, "markdown": {"macros": "banner=drop"}}
    wiki.comment(page)
    assert not (await export(targets, all_spaces=not targets, **given)).remembered
    shutil.rmtree(export.root / ".crawler")  # as in a clone
    result = await export.assert_settled(targets, all_spaces=not targets)
    assert {"CRAWLER_EXCLUDE_LABELS=draft", "CRAWLER_MARKDOWN_MACROS=banner=drop"} < {*result.remembered}
    assert export.manifest["format_version"] == 3


async def test_a_value_changes_what_is_remembered(wiki, export, monkeypatch):
    page = wiki.add_page("Sketch", bodies.macro("jira", key="ENG-1"), labels=["draft"])
    await export(exclude_labels="draft", confluence={"jira_url": "https://jira.example"})
    monkeypatch.setenv("CRAWLER_EXCLUDE_LABELS", "[]")
    await export()
    assert "https://jira.example" in export.text(page)
    monkeypatch.setenv("CONFLUENCE_JIRA_URL", "none")
    assert not (await export()).remembered and "jira.example" not in export.text(page)


async def test_an_excluded_page_stays_out_when_it_is_renamed(wiki, site, export):
    _, page = pad(wiki, 2)
    await export(exclude_pages=[f"{site.url}/display/ENG/{page.title.replace(' ', '+')}"])
    wiki.rename(page, "Another title")
    await export.assert_settled()


async def test_each_target_has_its_own_settings(wiki, export, secrets):
    eng, ops = wiki.find("ENG home"), wiki.find("OPS home")
    wiki.edit(eng, [bodies.link(ops), bodies.macro("banner", "Dropped words.")])
    for page in (eng, ops):
        wiki.comment(page, "A remark.")
    await export("ENG", comments=False, markdown={"macros": "banner=drop"})
    await export("OPS")
    assert export.linked_files(eng) == [export.path(ops)] and "Dropped" not in export.text(eng)
    await export.assert_settled(["ENG", "OPS"])
    assert export.mentions("A remark.") == [export.path(ops).name]


async def test_a_new_target_leaves_restricted_pages_out_if_any_does(export, secrets):
    await export("ENG", exclude_restricted=True)
    await export("OPS")
    assert not export.mentions("Hidden words.")
    await export("OPS", exclude_restricted=False)
    await export.assert_settled(["ENG", "OPS"])
    assert export.mentions("Hidden words.") == [export.path(secrets[1]).name]


async def test_a_run_of_another_target_writes_no_page_that_was_locked_since(wiki, export, secrets):
    eng, ops = wiki.find("ENG home"), wiki.find("OPS home")
    wiki.edit(eng, [bodies.link(ops)])
    await export("OPS")
    await export("ENG", exclude_restricted=True)
    wiki.restrict(eng)
    wiki.edit(eng, ["A new secret.", bodies.link(ops)])
    wiki.rename(ops, "Operations")
    assert (await export("OPS")).complete and not export.mentions("A new secret.")


@pytest.mark.parametrize("all_spaces", [False, True])
async def test_a_target_inside_another_inherits_and_follows_it(wiki, site, export, secrets, all_spaces):
    wiki.comment(home := wiki.find("ENG home"), "A remark.")
    outer = {"targets": None if all_spaces else "ENG", "all_spaces": all_spaces}
    await export(**outer, comments=False)
    await export(site.page_url(home))
    assert not export.mentions("A remark.")
    await export(**outer, comments=True)
    await export(site.page_url(home))
    assert export.mentions("A remark.")


async def test_one_space_of_a_whole_site_keeps_its_own_setting(export, secrets):
    await export(all_spaces=True)
    await export("OPS", exclude_restricted=True)
    await export.assert_settled(all_spaces=True)
    assert len(export.mentions("Hidden words.")) == 1


async def test_a_forgotten_target_starts_from_the_defaults(wiki, export, secrets):
    wiki.comment(wiki.find("ENG home"), "A remark.")
    await export(["ENG", "OPS"], comments=False)
    await forget("ENG", settings=Settings(output={"dir": export.root}))
    assert (await export(["ENG", "OPS"])).counts.comments == 1


async def test_a_first_run_that_is_interrupted_remembers_too(wiki, export, secrets):
    pad(wiki)
    task = asyncio.create_task(export(exclude_restricted=True))
    export.on_event = lambda event: type(event).__name__ == "PageDone" and task.cancel()
    await asyncio.wait([task])
    export.on_event = None
    assert task.cancelled() and not (export.root / "metadata.json").exists()
    await export()
    assert not export.mentions("Hidden words.")


@pytest.mark.parametrize("is_clone", [False, True])
async def test_a_rebuild_recovers_the_settings_or_takes_no_restricted_page(wiki, export, secrets, is_clone):
    wiki.comment(wiki.find("ENG home"), "A remark.")
    await export(exclude_restricted=True, comments=False)
    (export.root / "metadata.json").write_text("{")
    if is_clone:
        shutil.rmtree(export.root / ".crawler")
    await export(rebuild=True)
    await export()
    assert not export.mentions("Hidden words.") and bool(export.mentions("A remark.")) == is_clone
    await export(exclude_restricted=False)
    assert export.mentions("Hidden words.")


async def test_a_stream_remembers_too(follow, secrets):
    await follow("ENG", exclude_restricted=True)
    assert await follow("ENG") == {}
    await follow(all_spaces=True)
    assert [page.title for page in follow.pages.values()] == ["ENG home", "OPS home"]


# Defaults


async def test_only_a_backup_of_a_whole_site_takes_archived_pages(wiki, site, export, tmp_path):
    pad(wiki, 1)
    wiki.archive(wiki.add_page("Retired", "Archived words."))
    for number, options in enumerate([{}, {"all_spaces": True, "profile": "mkdocs"}]):
        await (other := Exporter(site, tmp_path / str(number)))(**options)
        assert not other.mentions("Archived words.")
    await export(all_spaces=True)
    assert export.mentions("Archived words.")


@pytest.mark.parametrize("flavour", ["cloud"])
async def test_no_file_is_too_large_unless_the_user_says_so_and_then_its_page_names_it(wiki, site, export):
    wiki.attach(page := wiki.add_page("Guide"), "film.mp4", "the film", claimed_size=101 * 2**20)
    assert (await export()).counts.attachments == 1
    await export(attachments={"max_size_mb": 0.000005})
    assert f"[film.mp4]({site.url}/download/" in export.text(page) and "too large" in export.text(page)


@pytest.mark.parametrize("profile", ["mkdocs", "docusaurus", "azure-wiki"])
async def test_a_published_folder_has_restricted_pages_only_if_asked(export, secrets, profile):
    await export(profile=profile)
    assert not export.mentions("Hidden words.") and not export.mentions("Pay in")
    await export(exclude_restricted=False)
    await export.assert_settled()
    assert export.mentions("Hidden words.")


async def test_a_folder_starts_to_publish_only_with_every_target_that_has_restricted_pages(export, secrets):
    await export(["ENG", "OPS"])
    before = export.files
    with pytest.raises(SettingsError, match="every target"):
        await export("ENG", profile="mkdocs")
    assert export.files == before
    await export(["ENG", "OPS"], profile="mkdocs")
    assert not export.mentions("Hidden words.")


@pytest.mark.parametrize("flavour", ["cloud", "datacenter"])
async def test_a_published_site_has_only_open_spaces(wiki, site, export, secrets):
    def published():
        return {path.name for path in (export.root / "docs").iterdir() if (path / "metadata.json").exists()}

    wiki.add_page("Diary", "Hidden words.", space=wiki.add_space("~ada", type="personal"))
    wiki.permit(wiki.add_page("Payroll", "Hidden words.", space=wiki.add_space("HR")).space, [Group("hr")])
    result = await export(all_spaces=True, profile="mkdocs")
    assert {space.key for space in result.spaces if space.note == "not open"} == {"HR", "~ada"}
    assert result.complete and published() == {"eng", "ops"} and not export.mentions("Hidden words.")

    site.inject(faults.status(503), "permissions")
    assert not (await export(all_spaces=True)).complete and published() == {"eng", "ops"}
    site.heal()
    wiki.permit(wiki.space("OPS"), [Group("ops")])
    await export(all_spaces=True, open_spaces="H?")
    await export.assert_settled(all_spaces=True)
    assert published() == {"eng", "hr"} and not export.mentions("OPS home")


async def test_with_no_open_space_nothing_is_published(wiki, export):
    wiki.permit(wiki.add_page("Payroll").space, [Group("hr")])
    with pytest.raises(SettingsError, match="CRAWLER_OPEN_SPACES"):
        await export(all_spaces=True, profile="mkdocs")
    assert not export.files
    assert (await export("ENG", profile="mkdocs")).counts.pages == 1
