import json

import pytest

from crawler.errors import AuthError, CrawlerError, SettingsError
from crawler.events import PageDone, Planned
from tests.scenarios.harness import both_flavours, handbook, pad
from tests.simulator import Caps, bodies, corpus_space, faults


@both_flavours
async def test_a_space_becomes_the_documented_folder(wiki, export):
    handbook(wiki)
    guide = wiki.find("Guide")
    result = await export()
    assert result.complete and not result.warnings
    assert (result.counts.pages, result.counts.attachments, result.counts.comments) == (11, 2, 5)
    assert {".gitattributes", "index.md", "metadata.json", f"guide_{guide.id}.md"} < export.files.keys()
    assert export.files[f"attachments/{guide.id}_logo.png"] == b"first logo"
    assert export.text(guide).split("---\n\n")[1].startswith("# Guide\n\nRead this first.")
    assert (export.root / ".crawler/.gitignore").read_text() == "*\n"
    assert json.loads((export.root / ".crawler/report.json").read_text()) == json.loads(
        json.dumps(result.to_dict())
    )


@both_flavours
async def test_several_roots_without_a_home_page_and_tiny_batches(wiki, site, export):
    for number in range(3):
        pad(wiki, 4, parent=wiki.add_page(f"Root {number}"))
    site.caps = Caps.of(2)
    assert (await export()).complete
    assert export.pages.keys() == {page.id for page in wiki.pages()}


@both_flavours
async def test_an_empty_space_is_an_empty_export(wiki, export):
    wiki.add_space()
    assert (await export()).complete
    assert export.pages == {}
    await export.assert_settled()


@both_flavours
async def test_the_index_follows_confluences_order(wiki, export):
    root = wiki.add_page("Root")
    for title, position in [("Apple", 30), ("Cherry", 10), ("Banana", 20)]:
        wiki.add_page(title, parent=root, position=position)
    await export()
    index = export.files["index.md"].decode()
    assert index.index("Cherry") < index.index("Banana") < index.index("Apple")


@pytest.mark.parametrize("survey", [True, False])
async def test_folders_and_whiteboards_keep_their_place(wiki, site, export, survey):
    home = wiki.add_page("Home")
    inner = wiki.add_folder("Inner", parent=wiki.add_folder("Outer", parent=home))
    page = wiki.add_page("Deep", parent=inner)
    board = wiki.add_whiteboard("Sketch", parent=inner)
    wiki.add_folder("Empty", parent=home)
    pad(wiki)
    result = await export(survey=survey)
    index = export.files["index.md"].decode()
    assert f"  - Outer\n    - Inner\n      - [Deep](deep_{page.id}.md)\n" in index
    assert f"[Sketch]({site.url}/spaces/ENG/whiteboard/{board.id})" in index
    assert "Empty" not in index
    assert [(note.id, note.note) for note in result.not_exported] == [(board.id, "whiteboard")]


@both_flavours
async def test_a_broken_page_is_a_named_failure_and_links_to_it_still_work(wiki, site, export):
    broken = wiki.add_page("Broken")
    linker = wiki.add_page("Linker", bodies.link(broken))
    pad(wiki)
    site.break_body(broken)
    result = await export()
    assert [(failure.page_id, failure.title) for failure in result.failures] == [(broken.id, "Broken")]
    assert not result.complete
    assert export.pages.keys() == {page.id for page in wiki.pages()} - {broken.id}
    assert f"]({site.url}/" in export.text(linker)
    await export.assert_settled()
    site.heal()
    assert (await export()).complete
    await export.assert_as_fresh()


async def test_a_page_nested_too_deep_fails_alone(wiki, export):
    nested = '{"type":"doc","content":[' + '{"type":"blockquote","content":[' * 300 + "]}" * 301
    deep, fine = wiki.add_page("Deep", bodies.raw(adf=nested)), wiki.add_page("Fine")
    result = await export()
    assert [failure.page_id for failure in result.failures] == [deep.id]
    assert export.pages.keys() == {fine.id}


@both_flavours
async def test_a_page_deleted_after_the_listing_is_named(wiki, site, export):
    doomed, _ = wiki.add_page("Doomed"), wiki.add_page("Stays")
    site.inject(faults.before(lambda: wiki.delete(doomed)), "labels", times=1)
    assert [failure.page_id for failure in (await export()).failures] == [doomed.id]


@both_flavours
async def test_nothing_is_missing_when_requests_fail_at_random(wiki, site, export):
    handbook(wiki)
    fault = site.inject(faults.transient(), rate=0.05, seed=3)
    assert (await export(survey=False, retry={"max_attempts": 5})).complete
    assert fault.hits
    site.heal()
    await export.assert_as_fresh()


@both_flavours
async def test_no_file_holds_a_secret(wiki, site, export):
    handbook(wiki)
    site.quirks.download = "media"
    site.inject(faults.status(500), "media")
    assert (await export()).warnings
    assert export.mentions(site.access.token) == export.mentions(site.signature) == []
    assert site.leaked_credentials == []


async def test_events_announce_the_plan_and_each_page(wiki, export):
    handbook(wiki)
    await export()
    assert isinstance(export.events[0], Planned)
    done = [event.page_id for event in export.events if isinstance(event, PageDone)]
    assert sorted(done) == sorted(export.pages)
    assert (export.events[0].pages, export.events[0].files) == (len(done), 2)


@pytest.mark.parametrize(
    ("targets", "options", "error", "words"),
    [
        ("NOPE", {}, SettingsError, "NOPE"),
        ([], {}, SettingsError, "CONFLUENCE_SPACE"),
        ([7], {}, SettingsError, "space key"),
        ("http://127.0.0.1:1/wiki/spaces/ENG", {}, SettingsError, "One run exports one site"),
        (None, {"confluence": {"token": "wrong"}}, AuthError, "CONFLUENCE_TOKEN"),
    ],
)
@both_flavours
async def test_what_ends_a_run_is_one_of_our_errors(wiki, export, targets, options, error, words):
    wiki.add_page("Home")
    with pytest.raises(error, match=words) as raised:
        await export(targets, **options)
    assert isinstance(raised.value, CrawlerError)
    assert export.files == {}


@pytest.mark.parametrize(
    ("flavour", "body_format", "count"), [("cloud", "adf", 211), ("datacenter", "storage", 155)]
)
async def test_the_corpus_exports_whole(shared, site, export, body_format, count):
    site.wiki = corpus_space(body_format)
    result = await export()
    assert result.complete
    assert result.counts.pages == count
    assert export.mentions("attachment://") == []


async def test_blank_adf_is_not_believed_while_the_storage_body_fails(wiki, site, export):
    page = wiki.add_page(
        "Legacy", bodies.raw(adf={"type": "doc", "content": []}, storage="<p>Only here.</p>")
    )
    site.break_body(page, "storage")
    assert [failure.page_id for failure in (await export()).failures] == [page.id]
    site.heal()
    await export()
    assert "Only here." in export.text(page)


async def test_a_page_read_as_storage_after_a_failure_is_read_as_adf_once_that_works(wiki, site, export):
    adf = {
        "type": "doc",
        "content": [{"type": "paragraph", "content": [{"type": "text", "text": "From ADF."}]}],
    }
    page = wiki.add_page("Both", bodies.raw(adf=adf, storage="<p>From storage.</p>"))
    site.break_body(page, "adf")
    assert (await export()).complete and "From storage." in export.text(page)
    await export.assert_settled()
    site.heal()
    await export()
    assert "From ADF." in export.text(page)


async def test_a_control_character_in_a_title_reaches_no_file(wiki, export):
    page = wiki.add_page("Red \x1b[31malert")
    wiki.add_page("Linker", bodies.link(page))
    await export()
    assert export.mentions("\x1b") == [] and export.front_matter(page)["title"] == page.title
