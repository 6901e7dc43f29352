"""A result tells the truth: `complete` covers every item, and each change is returned by some run."""

import asyncio
import os
import time

import pytest

from crawler.errors import CrawlerError
from crawler.events import FileDone, PageDone, Planned, Warned
from tests.scenarios.harness import handbook, in_memory
from tests.simulator import faults


@pytest.mark.parametrize("kind", [Planned, PageDone, FileDone, Warned])
async def test_a_callback_that_raises_cancelled_error_cancels_the_export(wiki, site, export, kind):
    def cancel(event):
        if isinstance(event, kind):
            raise asyncio.CancelledError

    handbook(wiki)
    site.inject(faults.status(404), "download", times=1)
    export.on_event = cancel
    task = asyncio.create_task(export())
    await asyncio.wait([task])
    assert task.cancelled()
    export.on_event = None
    site.heal()
    assert len((await export()).changes) == 13
    await export.assert_as_fresh()


def when_renamed_to(monkeypatch, name, action):
    """Run `action` once, in the writing thread, just after a file gets this name."""
    rename = os.replace

    def rename_and_act(source, destination, **options):
        rename(source, destination, **options)
        if os.path.basename(destination) == name:
            monkeypatch.setattr(os, "replace", rename)
            action()

    monkeypatch.setattr(os, "replace", rename_and_act)


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
@pytest.mark.parametrize("just_after", ["metadata.json", "report.json"])
@in_memory
async def test_a_change_is_reported_until_a_run_has_returned_it(
    wiki, export, monkeypatch, just_after, ending
):
    def end_the_run():
        if ending == "failed":
            raise OSError(5, "Input/output error")
        task.get_loop().call_soon_threadsafe(task.cancel)
        time.sleep(0.02)

    renamed, deleted, _ = map(wiki.add_page, ("Old name", "Deleted", "Same"))
    await export()
    wiki.rename(renamed, "New name")
    wiki.delete(deleted)
    added = wiki.add_page("Added")
    when_renamed_to(monkeypatch, just_after, end_the_run)
    task = asyncio.create_task(export())
    await asyncio.wait([task])
    assert task.cancelled() or isinstance(task.exception(), CrawlerError)

    later = wiki.add_page("Later")
    expected = {("moved", renamed.id), ("removed", deleted.id), ("added", added.id), ("added", later.id)}
    for options in ({"dry_run": True}, {}):
        assert {(change.action, change.id) for change in (await export(**options)).changes} == expected
    await export.assert_settled()
