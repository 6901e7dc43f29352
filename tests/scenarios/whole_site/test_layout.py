import json
import shutil

import pytest

from crawler.api import verify
from crawler.errors import FolderError, SettingsError
from tests.scenarios.harness import Exporter, in_memory
from tests.simulator import Group, bodies


@pytest.mark.parametrize(
    ("flavour", "profile"),
    [("cloud", "flat"), ("datacenter", "tree"), ("memory", "mkdocs"), ("memory", "obsidian")],
)
async def test_each_space_has_a_folder_and_links_between_them_are_local(wiki, export, company, profile):
    wiki.archive_space(company.ops)
    result = await export(profile=profile, open_spaces="~*")
    top = export.root / ("docs" if profile == "mkdocs" else "")
    assert result.complete and not result.warnings and result.counts.pages == len(wiki.pages())
    assert [(space.key, space.note) for space in result.spaces] == [
        (key, "exported") for key in ("ENG", "OPS", "~ada")
    ]
    for name in ("eng", "ops", "ada"):
        assert f"({name}/index.md)" in (top / "index.md").read_text()
        assert json.loads((top / name / "metadata.json").read_text())["format_version"] == 2
    image = top / "ops" / "attachments" / f"{company.runbook.id}_map.png"
    assert export.linked_files(company.guide) == [export.path(company.runbook), image]
    assert export.linked_files(company.runbook)[0] == export.path(company.guide)
    assert len(result.changes) == result.counts.pages + 1
    assert all((export.root / change.path).is_file() for change in result.changes)
    assert (export.manifest["format_version"], export.manifest["pages"]) == (3, {})
    assert not {"bodies", "download"} & (await export.assert_settled()).requests.keys()


@in_memory
async def test_no_text_leaves_a_closed_space_but_lists_do(wiki, export, company):
    wiki.permit(company.ops, [Group("board")])
    blocks = [bodies.include(company.runbook), bodies.macro("contentbylabel", cql='label = "howto"')]
    blocks += [bodies.macro("recently-updated", spaces="OPS"), bodies.macro("listlabels", spaceKey="OPS")]
    page = wiki.add_page("Overview", blocks, space=company.eng)
    await export()
    assert "Pull the lever" not in export.text(page) and "in this export" not in export.text(page)
    runbook, guide = export.path(company.runbook), export.path(company.guide)
    assert export.linked_files(page) == [runbook, guide, runbook]


@in_memory
async def test_a_change_of_profile_moves_every_space_without_a_download(site, export, company):
    await export(open_spaces="~*")
    for profile in ("mkdocs", "tree"):
        before = export.files
        result = await export("OPS", profile=profile)
        assert site.count("download") == 0 and not result.warnings
        assert len(result.changes) == len(export.pages) + 1
        assert all(each.old_path in before and each.path in export.files for each in result.changes)
        await export.assert_as_fresh(profile=profile, open_spaces="~*")


@in_memory
async def test_keys_that_give_one_name_get_a_folder_each(wiki, export):
    pages = [wiki.add_page("Page", space=wiki.add_space(key)) for key in ("ADA", "~ada", "DOCS", "CON")]
    await export()
    names = [export.path(page).parent.name for page in pages]
    assert names == ["ada", f"ada-{pages[1].space.id}", "docs-space", "con-space"]


@in_memory
async def test_the_two_kinds_of_folder_are_never_mixed(site, export, company, tmp_path):
    chosen = Exporter(site, tmp_path / "chosen")
    await chosen("ENG")
    before = chosen.files
    with pytest.raises(SettingsError, match="new folder"):
        await chosen(all_spaces=True)
    assert chosen.files == before
    await export()
    with pytest.raises(SettingsError, match="one space of a whole-site folder"):
        await Exporter(site, export.root / "eng")("ENG")
    with pytest.raises(SettingsError, match="link crawl"):
        await export(all_spaces=False, seeds=[site.page_url(company.guide)])


@in_memory
async def test_a_lost_or_damaged_root_manifest_costs_no_download(site, export, company):
    await export(profile="mkdocs")
    before = export.texts()
    (export.root / "metadata.json").write_text("{")
    with pytest.raises(FolderError, match="--rebuild"):
        await export()
    await export("OPS", rebuild=True)
    assert site.count("download") == 0 and export.texts() == before


@in_memory
async def test_a_space_that_is_gone_is_still_named_after_the_root_manifest_is_lost(wiki, export, company):
    await export()
    (export.root / "metadata.json").unlink()
    shutil.copytree(export.root / "ops", export.root / "our-copy")
    wiki.delete_space(company.ops)
    [failure] = (await export()).failures
    assert "forget OPS" in failure.message and export.manifest["directories"][company.ops.id] == "ops"


@in_memory
async def test_a_space_goes_round_what_is_in_its_way(export, company):
    (export.root / "ops").mkdir(parents=True)
    (export.root / "ops" / "metadata.json").write_text('{"name": "mine"}')
    (export.root / "eng").write_text("Mine.")
    assert (await export()).complete
    assert {*export.manifest["directories"].values()} == {
        f"eng-{company.eng.id}",
        f"ops-{company.ops.id}",
        "ada",
    }


@in_memory
async def test_a_part_of_a_whole_site_is_refused_and_left_as_it_was(site, export, company):
    await export(profile="mkdocs")
    before = export.files
    for part in ("docs", "docs/eng"):
        with pytest.raises(SettingsError, match="whole-site folder"):
            await Exporter(site, export.root / part)("ENG")
    assert export.files == before


@in_memory
async def test_verify_looks_into_every_space(export, company):
    await export()
    page = export.path(company.guide)
    page.write_text("scribbled")
    (export.root / "ada" / "metadata.json").unlink()
    assert (await verify(export.root)).damage.keys() == {f"eng/{page.name}", "ada/metadata.json"}
