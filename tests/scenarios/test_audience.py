"""Text and titles never reach readers who could not see them on the site."""

import pytest

from tests.scenarios.harness import both_flavours, in_memory
from tests.simulator import bodies

SECRET = "Hidden words"
LENDER = [bodies.macro("excerpt", SECRET), bodies.macro("details", bodies.table(["Owner", SECRET]))]


def excerpt_of(page):
    return bodies.macro("excerpt-include", **{"": page.title})


BORROWINGS = {
    "include": bodies.include,
    "excerpt": excerpt_of,
    "report": lambda page: bodies.macro("detailssummary", cql='label = "facts"'),
}


def lender(wiki, **details):
    return wiki.add_page("Classified", LENDER, labels=["facts"], **details)


@pytest.mark.parametrize("borrow", BORROWINGS)
@in_memory
async def test_borrowed_text_follows_the_restriction_as_it_comes_and_goes(wiki, export, borrow):
    above = wiki.add_page("Above")
    source = lender(wiki, parent=above)
    host = wiki.add_page("Host", BORROWINGS[borrow](source))
    for restricted in (source, None, above, None):
        for page in (source, above):
            wiki.restrict(page, "group" if page is restricted else None)
        assert (await export()).complete
        assert (SECRET in export.text(host)) == (restricted is None)
        assert export.path(source) in export.linked_files(host) or restricted is None


@both_flavours
async def test_text_is_lent_only_where_every_restriction_on_it_holds_too(wiki, export):
    closed, other = wiki.add_page("Closed"), wiki.add_page("Other")
    source = lender(wiki, parent=closed)
    stricter = wiki.add_page("Stricter", bodies.include(source), parent=closed)
    beside = wiki.add_page("Beside", bodies.include(source), parent=closed)
    elsewhere = wiki.add_page("Elsewhere", bodies.include(source), parent=other)
    second_hand = wiki.add_page("Second hand", bodies.include(wiki.add_page("Relay", bodies.include(source))))
    for page in (closed, other, stricter):
        wiki.restrict(page)

    def holders():
        return {page for page in (stricter, beside, elsewhere, second_hand) if SECRET in export.text(page)}

    await export()
    assert holders() == {stricter, beside}
    wiki.move(beside, None)
    await export()
    assert holders() == {stricter}


async def test_a_comment_borrows_no_restricted_text(wiki, export):
    wiki.restrict(source := lender(wiki))
    wiki.comment(host := wiki.add_page("Host"), bodies.include(source))
    await export()
    assert SECRET not in export.text(host)


async def test_a_page_that_fails_gives_up_restricted_text_as_soon_as_it_can_be_written(wiki, site, export):
    source = lender(wiki)
    host = wiki.add_page("Host", bodies.include(source))
    await export.prepare()
    wiki.restrict(source)
    site.break_body(host)
    assert [failure.page_id for failure in (await export()).failures] == [host.id]
    site.heal()
    await export()
    assert SECRET not in export.text(host)


def titled_link(page):
    """A link with no words of its own, which shows its target's title."""
    tag = f'<ri:page ri:space-key="{page.space.key}" ri:content-title="{page.title}" />'
    return bodies.Part(
        lambda view: {"type": "inlineCard", "attrs": {"url": f"{view.site}/spaces/ENG/pages/{page.id}"}},
        lambda view: f"<ac:link>{tag}</ac:link>",
        inline=True,
    )


@pytest.mark.parametrize(("flavour", "runs"), [("cloud", ["ENG", "OPS"]), ("datacenter", ["OPS", "ENG"])])
async def test_a_title_that_the_folder_knows_to_be_restricted_is_in_no_file(wiki, export, runs):
    wiki.add_page("Open")
    wiki.restrict(secret := lender(wiki))
    wiki.add_page("Pointer", [titled_link(secret), bodies.include(secret)], space=wiki.add_space("OPS"))
    for target in runs:
        await export(target, exclude_restricted=True)
    assert export.mentions("lassified") == export.mentions(SECRET) == []
    await export.assert_as_fresh(runs, exclude_restricted=True)
    for target in runs:
        await export.assert_settled(target, exclude_restricted=True)
    wiki.restrict(secret, None)
    await export("ENG", exclude_restricted=True)
    await export.assert_as_fresh(runs, exclude_restricted=True)


@pytest.mark.parametrize("left_out_by", ["exclude_labels", "exclude_pages"])
@in_memory
async def test_a_page_that_is_left_out_and_then_restricted_loses_its_title(wiki, export, left_out_by):
    secret = lender(wiki)
    wiki.add_page("Pointer", [titled_link(secret), bodies.include(secret)])
    options = {"exclude_restricted": True, left_out_by: ["facts" if "labels" in left_out_by else secret.id]}
    await export.prepare(**options)
    wiki.restrict(secret)
    await export(**options)
    assert export.mentions("lassified") == []
    await export.assert_as_fresh(**options)


async def test_a_restriction_on_a_folder_holds_back_the_text_below_it(wiki, export):
    wiki.restrict(folder := wiki.add_folder("Closed"))
    host = wiki.add_page("Host", bodies.include(lender(wiki, parent=folder)))
    await export()
    assert SECRET not in export.text(host)
