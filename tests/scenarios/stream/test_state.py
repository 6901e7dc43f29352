"""Later runs, and the file that they rely on."""

import os
import subprocess
import sys

import pytest

from crawler import CrawlerError
from crawler.items import Removed
from tests.scenarios.harness import both_flavours, handbook, in_memory, pad
from tests.simulator import Simulator, process_environment

CHANGES = {
    "edited": (lambda w: w.edit(w.find("Snippet"), "New words."), {"Snippet", "Includer"}),
    "commented": (lambda w: w.comment(w.find("Linker")), {"Linker"}),
    "attached": (lambda w: w.attach(w.find("Linker"), "plan.txt"), {"Linker"}),
    "labelled": (lambda w: w.set_labels(w.find("Linker"), "howto"), {"Linker", "By label"}),
    "added": (lambda w: w.add_page("New", parent=w.find("Home")), {"New", "Home"}),
}


@both_flavours
async def test_a_later_run_yields_what_changed_and_nothing_else(wiki, follow):
    handbook(wiki)
    await follow()
    assert await follow() == {}
    for name, (change, titles) in CHANGES.items():
        change(wiki)
        assert {page.title for page in (await follow()).values()} == titles, name
    await follow.assert_as_fresh()
    assert os.listdir() == ["index.state"]
    stored = follow.state.read_bytes()
    assert b"Snippet" in stored
    assert not any(words in stored for words in (b"New words", b"Read this", b"Is this current"))


@in_memory
async def test_a_page_comes_again_when_an_ancestor_is_renamed_or_moved(wiki, follow):
    folder = wiki.add_folder("Folder", parent=wiki.add_page("Top"))
    leaf = wiki.add_page("Leaf", parent=wiki.add_page("Middle", parent=folder))
    await follow()
    wiki.rename(folder, "Renamed")
    assert (await follow())[leaf.id].ancestors == ("Top", "Renamed", "Middle")
    wiki.move(folder)
    assert (await follow())[leaf.id].ancestors == ("Renamed", "Middle")


@in_memory
async def test_a_removal_is_repeated_until_it_is_delivered(wiki, follow):
    gone, *_ = pad(wiki, 3)
    await follow()
    wiki.trash(gone)
    async with follow.open() as items:
        assert await anext(items) == Removed(gone.id)
    assert [(item.id, item.space_key) for item in (await follow()).values()] == [(gone.id, "ENG")]
    assert await follow() == {}
    wiki.restore(gone)
    assert (await follow())[gone.id].title == gone.title


@in_memory
async def test_a_consumer_that_always_stops_early_gets_everything_in_the_end(wiki, follow):
    handbook(wiki)
    taken = 0
    for _ in range(10):
        async with follow.open() as items:
            async for item in items:
                if (taken := taken + 1) % 6 == 0:
                    break
                follow.store(item)
        if items.result.complete:
            break
    assert taken - taken // 6 == len(wiki.pages())
    await follow.assert_as_fresh()


@in_memory
async def test_an_item_that_was_stored_but_not_confirmed_is_still_removed_or_corrected(wiki, follow):
    page, *_ = pad(wiki, 2)
    await follow()
    added = wiki.add_page("Short-lived")
    async with follow.open() as items:
        follow.store(await anext(items))
    wiki.delete(added)
    assert await follow() == {added.id: Removed(added.id)}

    for change, undo in ((wiki.trash, wiki.restore), (lambda p: wiki.set_labels(p, "a"), wiki.set_labels)):
        change(page)
        async with follow.open() as items:
            follow.store(await anext(items))
        undo(page)
        await follow()
        await follow.assert_as_fresh()


DYING_CONSUMER = """
import asyncio, os
from crawler import stream_pages

async def main():
    async with stream_pages(state="index.state") as items:
        for _ in range(5):
            print((await anext(items)).id, flush=True)
        os._exit(9)

asyncio.run(main())
"""


async def test_a_killed_consumer_goes_on_from_the_item_that_it_held(wiki, follow):
    ids = {page.id for page in pad(wiki)}
    with Simulator(wiki) as follow.site:
        variables = process_environment(**follow.site.env(), CRAWLER_RATE_LIMIT_RPM="600000")
        variables["PYTHONPATH"] = os.pathsep.join(sys.path)
        died = subprocess.run([sys.executable, "-c", DYING_CONSUMER], env=variables, capture_output=True)
        assert (await follow()).keys() == ids - set(died.stdout.decode().split()[:4])
        assert await follow() == {}
    assert (died.returncode, os.listdir()) == (9, ["index.state"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: content[:-9], "damaged"),
        (lambda content: content.replace(b'"version":1', b'"version":['), "damaged"),
        (lambda content: b"My notes", "not a stream's state"),
        (lambda content: b"x", "not a stream's state"),
        (lambda content: content.replace(b"CCrS", b"Else"), "not a stream's state"),
        (lambda content: content[:63] + b"\x03" + content[64:], "newer release"),  # SQLite's user_version
        (lambda content: content.replace(b'"http://127.0.0.1', b'"http://127.0.0.2'), "127.0.0.2"),
    ],
)
async def test_a_state_that_cannot_be_used_is_an_error_and_is_left_alone(wiki, follow, spoil, message):
    pad(wiki, 3)
    await follow.prepare()
    follow.state.write_bytes(spoiled := spoil(follow.state.read_bytes()))
    with pytest.raises(CrawlerError, match=message):
        await follow()
    assert follow.state.read_bytes() == spoiled


@in_memory
async def test_one_stream_at_a_time_uses_a_state(wiki, follow):
    pad(wiki, 2)
    async with follow.open():
        with pytest.raises(CrawlerError, match="Another stream"):
            await follow()
    assert len(await follow()) == 2


@in_memory
async def test_a_state_that_cannot_be_written_is_an_error(wiki, follow, tmp_path):
    pad(wiki, 1)
    follow.state = tmp_path
    with pytest.raises(CrawlerError, match="Cannot use the state"):
        await follow()


@in_memory
async def test_a_dry_run_yields_the_same_and_remembers_nothing(wiki, follow):
    pad(wiki, 2)
    assert len(await follow(dry_run=True)) == 2
    assert os.listdir() == []
    await follow()
    stored, added = follow.state.read_bytes(), wiki.add_page("New")
    assert (await follow(dry_run=True)).keys() == {added.id}
    assert (os.listdir(), follow.state.read_bytes()) == (["index.state"], stored)
