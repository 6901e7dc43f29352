"""Whatever happens to the site and to the consumer, it ends up with what a new consumer would get."""

import re

import pytest

from tests.scenarios.harness import UNFILTERED
from tests.scenarios.histories import FILTERS, SEEDS, History, change_something, some_scope, troubled_run
from tests.simulator import FLAVOURS, Group


@pytest.mark.parametrize(("seed", "flavour"), [(seed, FLAVOURS[seed % 2]) for seed in SEEDS])
async def test_after_any_history_the_consumer_holds_what_a_fresh_stream_yields(wiki, site, follow, seed):
    history = History(site, follow, seed)
    # A stream does not follow the renaming of a file that a page of another space shows.
    wiki.delete(*wiki.attachments(wiki.find("Runbook")))
    rng, targets = history.rng, [*history.scopes] if seed % 4 < 2 else None
    always = {"all_spaces": targets is None, "allow_mass_delete": True}

    async def impatient(some, **options):
        async with follow.open(some, **options) as items:
            async for item in items:
                follow.store(item)
                if rng.random() < 0.05:
                    break

    if seed % 3:
        await follow(targets, **always)
    for _ in range(5):
        options = some_scope(wiki, rng) or rng.choice([{}, {}, {}, *FILTERS])
        await troubled_run(site, impatient, rng, targets, always | options)
        for _ in range(rng.randrange(1, 6)):
            change_something(wiki, rng, spared=history.spared, has_live_docs=site.cloud)
        wiki.restrict(rng.choice(wiki.pages()), rng.choice([None, [Group("staff")], [Group("board")]]))
    site.heal()
    # The simulator lets a link by title follow its target. In a stream, one into another space stays.
    for item in follow.pages.values():
        texts = "".join([item.markdown, *(comment.markdown for comment in item.comments)])
        if re.search(f"/display/(?!{item.space_key}/)", texts) and (page := wiki.content.get(item.id)):
            wiki.edit(page, page.body)
    await follow(targets, **always, **UNFILTERED)
    assert follow.result.complete
    await follow.assert_as_fresh(targets, **always)
    assert await follow(targets, **always) == {}
