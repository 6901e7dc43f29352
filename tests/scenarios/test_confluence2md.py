import json
import re

import pytest

from crawler.api import verify
from tests.scenarios.harness import handbook, in_memory
from tests.simulator import bodies, faults

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")
STRINGS = ["id", "title", "local_path", "space_key", "source_url", "canonical_url", "created_by_name"]
TIMES = ["crawled_at", "created_at", "last_modified_at", "comments_last_fetched"]
LISTS = ["outgoing_links", "incoming_links", "attachments"]


@in_memory
async def test_the_manifest_has_the_types_that_its_indexer_demands(wiki, site, export):
    home = handbook(wiki)
    guide = wiki.find("Guide")
    await export(["ENG", site.page_url(guide)])
    manifest, record = export.manifest, export.pages[guide.id]
    assert manifest["seed_page_ids"] == [guide.id] and manifest["last_successful_crawl_mode"] == "updates"
    assert all(TIME.fullmatch(value) for key, value in manifest.items() if key.endswith("_at"))
    assert all(type(record[key]) is str for key in STRINGS) and all(
        TIME.fullmatch(record[key]) for key in TIMES
    )
    assert all(
        type(record[key]) is int for key in ("version", "depth", "comment_count", "confluence_parent_id")
    )
    assert all(type(item) is str for key in LISTS for item in record[key])
    assert wiki.find("Linker").id in record["incoming_links"]
    assert all((export.root / page["local_path"]).is_file() for page in export.pages.values())

    front = export.front_matter(guide)
    assert export.text(guide).startswith(f'---\npage_id: "{guide.id}"\ntitle: "Guide"\n')
    assert list(front)[:14] == [
        *("page_id", "title", "source_url", "canonical_url", "space_key", "is_seed", "crawled_at"),
        *("created_at", "created_by", "last_modified_at", "last_modified_by", "confluence_parent_id"),
        *("comment_count", "attachments"),
    ]
    assert (front["is_seed"], front["confluence_parent_id"], front["comment_count"]) == (
        True,
        int(home.id),
        4,
    )


def write_their_folder(export, names, prefix=""):
    """`names` gives each page's file name, and the names of its saved attachments."""
    pages = {}
    (export.root / "attachments").mkdir(parents=True)
    for page, (name, *files) in names.items():
        (export.root / name).write_text(
            f'---\npage_id: "{prefix}{page.id}"\n---\n\nTheirs.\n\n## Comments\n\nOld.\n'
        )
        for file in files:
            (export.root / "attachments" / file).write_text("theirs")
        pages[prefix + page.id] = {
            "id": prefix + page.id,
            "title": page.title,
            "local_path": name,
            "version": page.version,
            "crawled_at": "2026-02-03T10:00:00.123456789+01:00",
            "source_url": f"{export.site.url}/pages/viewpage.action?pageId={page.id}",
            "space_key": "ENG",
            "depth": 1,
            "comment_count": len(export.site.wiki.comments(page)),
            "attachments": files or None,
            "storage_format_sample": "Theirs.",
        }
    (export.root / "index.md").write_text("# Start Here\n")
    (export.root / "confluence2md-index.db").write_text("theirs")
    (export.root / "metadata.json").write_text(json.dumps({"pages": pages}, indent=2))


@pytest.mark.parametrize("prefix", ["", "127.0.0.1/"])
@in_memory
async def test_its_folder_is_taken_over_under_the_same_names(wiki, export, prefix):
    page, gone = wiki.add_page("Über 日本"), wiki.add_page("Gone")
    foreign = wiki.add_page("Linked", bodies.link(page), space=wiki.add_space("OPS"))
    wiki.edit(page, bodies.file_link(file := wiki.attach(page, "a: b.txt")))
    kept = [f"uber-ri-ben_{page.id}.md", f"{page.id}_a:_b.txt"]
    names = {
        page: [*kept, f"{page.id}_deleted.txt"],
        gone: [f"gone_{gone.id}.md"],
        foreign: [f"linked_{foreign.id}.md"],
    }
    write_their_folder(export, names, prefix)
    wiki.delete(gone)
    result = await export()
    assert result.complete and not result.warnings
    assert export.files.keys() == {
        *(".gitattributes", "index.md", "metadata.json", "confluence2md-index.db"),
        *(kept[0], f"attachments/{kept[1]}", f"linked_{foreign.id}.md"),
    }
    assert export.linked_files(page)[0].read_bytes() == file.data
    assert export.linked_files(foreign) == [export.path(page)]
    assert export.mentions("Theirs.") == [] and (await verify(export.root)).damage == {}
    await export.assert_settled()


async def test_a_failure_during_the_takeover_loses_none_of_its_comments_or_files(wiki, site, export):
    talk, files = wiki.add_page("Talk"), wiki.add_page("Files")
    wiki.comment(talk)
    wiki.attach(files, "a.txt")
    write_their_folder(
        export, {talk: [f"talk_{talk.id}.md"], files: [f"files_{files.id}.md", f"{files.id}_a.txt"]}
    )
    site.inject(faults.status(500), "comments", "download")
    assert not (await export()).complete
    assert "Old." in export.text(talk) and export.files[f"attachments/{files.id}_a.txt"] == b"theirs"
    site.heal()
    assert (await export()).complete
    assert "A comment." in export.text(talk) and export.files[f"attachments/{files.id}_a.txt"] != b"theirs"
