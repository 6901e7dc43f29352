"""What a first run yields."""

import asyncio
import json
import os
import pickle
from dataclasses import asdict

import pytest

from crawler import CrawlerError, stream_pages
from crawler.errors import RequestError
from crawler.items import Failed
from tests.scenarios.harness import both_flavours, handbook, settings_for
from tests.simulator import Simulator, faults, standard_space


async def content_of(attachment):
    return b"".join([chunk async for chunk in attachment.chunks()])


@both_flavours
async def test_a_page_comes_with_all_that_belongs_to_it(wiki, site, follow):
    home = handbook(wiki)
    guide, linker, includer = map(wiki.find, ("Guide", "Linker", "Includer"))
    follow.state = None
    pages = await follow()

    assert pages.keys() == {page.id for page in wiki.pages()}
    page = pages[guide.id]
    assert (page.type, page.title, page.space_key, page.version) == ("page", "Guide", "ENG", 2)
    assert (page.parent_id, page.labels, page.last_modified_by) == (home.id, ("howto",), "Wiki Author")
    assert page.url.startswith(site.url)
    assert pages[includer.id].ancestors == ("Home", "Guide")
    assert [(file.name, file.size, file.media_type) for file in page.attachments][:1] == [
        ("logo.png", 10, "image/png")
    ]
    assert page.markdown.startswith("Read this first.")
    assert f"]({page.attachments[0].url})" in page.markdown
    assert f"[the guide]({page.url})" in pages[linker.id].markdown
    assert "Shared words." in pages[includer.id].markdown
    assert f"[Guide]({page.url})" in pages[home.id].markdown

    question, answer, remark, _ = page.comments
    assert (question.author, question.markdown, question.parent_id) == (
        "Reviewer",
        "Is this current?\n",
        None,
    )
    assert (answer.parent_id, remark.quote, remark.resolved) == (question.id, "Read this", False)
    assert "Is this current?" not in page.markdown

    assert pickle.loads(pickle.dumps(page)) == page
    assert json.loads(json.dumps(page.to_dict())).keys() == asdict(page).keys()
    assert follow.result.complete
    assert (follow.result.counts.pages, follow.result.total_requests) == (len(pages), site.count())
    assert (site.count("download"), os.listdir()) == (0, [])


async def test_targets_and_filters_are_those_of_an_export(wiki, site, follow):
    handbook(wiki)
    guide, includer = wiki.find("Guide"), wiki.find("Includer")
    follow.state = None
    pages = await follow(site.page_url(guide), comments=False)
    assert pages.keys() == {guide.id, includer.id}
    assert (pages[guide.id].ancestors, pages[guide.id].comments) == (("Home",), ())
    assert "Shared words." not in pages[includer.id].markdown
    assert (await follow(exclude_labels=["howto"])).keys() == {p.id for p in wiki.pages()} - {guide.id}


async def test_what_cannot_be_read_is_said_and_comes_with_the_next_run(wiki, site, follow):
    broken, discussed = wiki.add_page("Broken"), wiki.add_page("Discussed")
    wiki.comment(discussed)
    site.break_body(broken)
    site.inject(faults.status(500), "comments", when=lambda call: call.id == discussed.id)
    items = await follow()
    assert isinstance(items[broken.id], Failed)
    assert "500" in items[broken.id].message
    assert items[discussed.id].incomplete == ("comments",)
    assert not follow.result.complete

    site.heal()
    assert (await follow()).keys() == {broken.id, discussed.id}
    await follow.assert_as_fresh()


@both_flavours
async def test_a_file_is_downloaded_when_asked_for_and_no_byte_comes_twice(wiki, site, follow):
    file = wiki.attach(wiki.add_page("Home"), "large.bin", 600_000)
    site.inject(faults.cut(), "media" if site.cloud else "download", times=1)
    async with follow.open() as items:
        [page] = [item async for item in items]
        assert await content_of(page.attachments[0]) == file.data
        site.inject(faults.status(404), "download")
        with pytest.raises(RequestError, match=r"large\.bin.*404"):
            await content_of(page.attachments[0])
    with pytest.raises(CrawlerError, match="closed"):
        await content_of(page.attachments[0])


async def test_a_file_that_is_replaced_during_its_download_is_an_error(wiki, site, follow):
    file = wiki.attach(wiki.add_page("Home"), "large.bin", 600_000)
    site.inject(faults.cut(), "media", times=1)

    def replace_within_its_version():
        wiki.replace_file(file, 600_000)
        file.uploads, file.edits = file.uploads[1:], file.edits[1:]

    site.inject(faults.before(replace_within_its_version), "download", after=1)
    async with follow.open() as items:
        page = await anext(items)
        with pytest.raises(RequestError, match="replaced"):
            await content_of(page.attachments[0])


async def test_it_waits_for_its_consumer(flavour):
    async with Simulator(standard_space(600, one_line=True), flavour) as site:
        async with stream_pages(settings=settings_for(site)) as items:
            await anext(items)
            await until_quiet(site)
            early = site.count("pages")
            assert sum([1 async for _ in items]) == 599
        assert early <= site.count("pages") / 2


async def until_quiet(site):
    seen = None
    while seen != site.count():
        seen = site.count()
        await asyncio.sleep(0.1)
