"""Stream states that the second release wrote are carried on: nothing is lost, and nothing comes twice."""

import json

import pytest

from crawler.items import Page, Removed
from tests.promises.second.story import DELIVERED, STREAMS, restored


def is_held(page, held):
    """Whether the consumer has this text already. A page that is now rendered otherwise may come again."""
    old = held.get(page.id)
    texts = [page.markdown, *(comment.markdown for comment in page.comments)]
    return old is not None and texts == [old["markdown"], *(each["markdown"] for each in old["comments"])]


@pytest.mark.parametrize("name", ["stream", "site-stream", "stream-stopped"])
async def test_a_state_yields_what_its_consumer_lacks_and_nothing_else(tmp_path, name):
    targets, options = STREAMS[name].targets, {"all_spaces": STREAMS[name].is_whole_site}
    async with restored(name, tmp_path) as follow:
        wiki = follow.site.wiki
        held = {
            page["id"]: page
            for page in map(json.loads, follow.state.with_name(DELIVERED).read_bytes().splitlines())
        }

        items = await follow(targets, **options)

        assert follow.result.complete and follow.site.count("download") == 0
        assert [page.title for page in items.values() if is_held(page, held)] == []
        assert held and held.keys() | items.keys() == {page.id for page in wiki.pages()}

        wiki.edit(edited := wiki.find("Runbook"), "Push the lever.")
        wiki.trash(trashed := wiki.find("Launch"))
        items = await follow(targets, **options)
        assert {key: type(item) for key, item in items.items()} == {edited.id: Page, trashed.id: Removed}


async def test_what_changed_since_the_releases_last_run_is_delivered(tmp_path):
    async with restored("stream", tmp_path) as follow:
        wiki = follow.site.wiki
        wiki.restrict(opened := wiki.find("Closed"), None)
        wiki.comment(discussed := wiki.find("Home"), "A late remark.")
        wiki.delete(deleted := wiki.find("Launch"))

        items = await follow(STREAMS["stream"].targets)

        assert items[opened.id].readers.restrictions == ()
        assert len(items[discussed.id].comments) == 1 and isinstance(items[deleted.id], Removed)
