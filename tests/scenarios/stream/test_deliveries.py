"""Batches, what a page says has changed, and the move from a state of format 1."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest

from crawler.errors import AuthError, SettingsError, StateError
from tests.scenarios.harness import in_memory, pad
from tests.simulator import Group

EVERYTHING = {"text", "comments", "attachments", "labels", "place", "readers"}


@in_memory
async def test_a_batch_that_was_not_stored_comes_again(wiki, follow):
    ids = {page.id for page in pad(wiki, 7)}
    async with follow.open() as items:
        batches = items.batches(3)
        stored, lost = await anext(batches), await anext(batches)
        with pytest.raises(SettingsError, match="from 1 up"):
            items.batches(0)
    async with follow.open() as items:
        again = [batch async for batch in items.batches(3)]
    assert list(map(len, (stored, lost, *again))) == [3, 3, 3, 1]
    assert {page.id for batch in again for page in batch} == ids - {page.id for page in stored}
    assert all(page.changed == EVERYTHING for batch in again for page in batch)
    assert items.result.complete and await follow() == {}


@in_memory
async def test_a_timeout_while_a_batch_fills_loses_nothing(wiki, follow):
    pad(wiki, 3)
    async with follow.open() as items:
        batches, batch = items.batches(5), None
        while batch is None:
            try:
                batch = await asyncio.wait_for(anext(batches), 0.002)
            except TimeoutError:
                continue
    assert len(batch) == 3 == len(await follow())


async def test_the_last_batch_comes_before_an_error_that_ends_the_run(wiki, site, follow):
    gone, *_ = pad(wiki, 3)
    await follow.prepare()
    wiki.trash(gone)
    wiki.add_page("New")
    async with follow.open() as items:
        assert (await anext(items)).id == gone.id
    # The removal needs these requests, and the new page needs more.
    site.access.expires_after = len(site.log)
    batches = []
    with pytest.raises(AuthError):
        async with follow.open() as items:
            async for batch in items.batches(5):
                batches.append([item.id for item in batch])
    assert batches == [[gone.id]]


@in_memory
async def test_a_page_says_what_differs_from_its_last_delivery(wiki, follow):
    parent, page = pad(wiki, 2)
    assert (await follow())[page.id].changed == EVERYTHING
    changes = {
        "text": lambda: wiki.edit(page, "New words."),
        "comments": lambda: wiki.comment(page),
        "attachments": lambda: wiki.attach(page, "plan.txt"),
        "labels": lambda: wiki.set_labels(page, "howto"),
        "place": lambda: wiki.move(page, parent=parent),
        "readers": lambda: wiki.restrict(parent, [Group("staff")]),
    }
    for name, change in changes.items():
        change()
        assert (await follow())[page.id].to_dict()["changed"] == [name]


@in_memory
async def test_what_an_unconfirmed_item_changed_counts_as_changed_when_it_is_undone(wiki, follow):
    page, _ = pad(wiki, 2)
    await follow()
    wiki.set_labels(page, "howto")
    async with follow.open() as items:
        await anext(items)
    wiki.set_labels(page)
    assert (await follow())[page.id].changed == {"labels"}
    wiki.trash(page)
    async with follow.open() as items:
        await anext(items)
    wiki.restore(page)
    assert (await follow())[page.id].changed == EVERYTHING


def rewrite_in_format_1(path, *appended):
    with closing(sqlite3.connect(path)) as database:
        [site] = [
            json.loads(row) for (row,) in database.execute("SELECT value FROM notes WHERE key = 'site'")
        ]
        spaces = database.execute("SELECT id, space FROM spaces")
        lines = [{"type": "space", "id": key, "space": json.loads(space)} for key, space in spaces]
        lines += [
            {"type": "page", "record": json.loads(r)} for (r,) in database.execute("SELECT record FROM pages")
        ]
    header = {"format": "confluence-crawler stream", "format_version": 1, "site": site, "lines": len(lines)}
    path.write_text(
        "".join(f"{json.dumps(line)}\n" for line in (header, *lines, *appended)) + '{"half a line'
    )
    return path.read_bytes()


@in_memory
async def test_a_state_of_format_1_is_replaced_only_by_a_whole_new_one(wiki, follow, monkeypatch):
    kept, removed, _ = pad(wiki, 3)
    await follow()
    old = rewrite_in_format_1(follow.state, {"type": "gone", "id": removed.id})
    assert (await follow(dry_run=True)).keys() == {removed.id}
    with monkeypatch.context() as patch, pytest.raises(StateError, match="Cannot use"):
        patch.setattr(os, "replace", lambda *_: os.rmdir("absent"))
        await follow()
    assert (os.listdir(), follow.state.read_bytes()) == (["index.state"], old)

    follow.state.write_bytes(old[: len(old) // 2])
    with pytest.raises(StateError, match="cut short"):
        await follow()

    follow.state.write_bytes(old)
    follow.state.chmod(0o600)
    follow.state.with_name("index.state.tmp-crawler").write_bytes(b"what a kill left")
    assert (await follow()).keys() == {removed.id}
    assert (os.listdir(), follow.state.stat().st_mode & 0o777) == (["index.state"], 0o600)
    wiki.set_labels(kept, "howto")
    assert (await follow())[kept.id].changed == EVERYTHING
