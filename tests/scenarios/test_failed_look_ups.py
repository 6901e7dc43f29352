"""A side request that fails costs only its item, is named, and is made again by the next run."""

from tests.scenarios.harness import both_flavours, handbook
from tests.simulator import faults


@both_flavours
async def test_a_vanished_page_whose_look_up_is_refused_is_kept_and_named(wiki, site, export):
    handbook(wiki)
    await export.prepare()
    vanished = wiki.find("Linker")
    text = export.text(vanished)
    wiki.delete(vanished)
    wiki.add_page("New")
    site.inject(faults.status(403), "page", "pages", when=lambda call: vanished.id in call.target)
    result = await export()
    assert [(each.page_id, each.title) for each in result.failures] == [(vanished.id, "Linker")]
    assert export.text(vanished) == text and export.text(wiki.find("New"))
    site.heal()
    assert (await export()).complete
    await export.assert_as_fresh()


async def test_a_comment_whose_first_author_is_unknown_is_named(wiki, site, export):
    handbook(wiki)
    comment = wiki.all("comment")[0]
    wiki.edit(comment, "Reworded.", author=wiki.add_user("Editor"))
    site.inject(faults.status(500), "comment-versions")
    result = await export()
    assert not result.complete and comment.id in result.warnings[0].message
    site.heal()
    assert (await export()).complete
    await export.assert_as_fresh()
