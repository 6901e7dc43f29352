"""Who may read each page, and that no page shows them more."""

import pytest

from crawler.items import Audience, Readers
from tests.scenarios.harness import both_flavours, pad
from tests.simulator import Caps, Group, bodies, faults

STAFF, BOARD = Group("staff"), Group("board")


@pytest.fixture
def may_read(site):
    def may_read(page, user, *groups):
        user_id = user.account_id if site.cloud else user.key
        return page.readers.allows(user_id, [group.id if site.cloud else group.name for group in groups])

    return may_read


@pytest.mark.parametrize("survey", [True, False])
@both_flavours
async def test_a_reader_must_pass_the_space_and_every_restriction(wiki, site, follow, may_read, survey):
    site.caps = Caps(names=3)
    people = [wiki.add_user(f"Reader {number}") for number in range(5)]
    top = wiki.add_page("Top")
    middle = (wiki.add_folder if site.cloud else wiki.add_page)("Middle", parent=top)
    leaf = wiki.add_page("Leaf", parent=middle)
    pad(wiki)
    wiki.permit(top.space, [STAFF])
    wiki.restrict(middle, [BOARD])
    wiki.restrict(leaf, people[1:])

    pages = await follow(survey=survey)
    assert may_read(pages[top.id], people[0], STAFF)
    assert may_read(pages[leaf.id], people[4], STAFF, BOARD)
    assert not may_read(pages[leaf.id], people[0], STAFF, BOARD)
    assert not may_read(pages[leaf.id], people[4], STAFF)
    assert not may_read(pages[leaf.id], people[4], BOARD)
    assert [(len(each.users), len(each.groups)) for each in pages[leaf.id].readers.restrictions] == [
        (0, 1),
        (4, 0),
    ]


@both_flavours
async def test_a_change_of_readers_yields_the_pages_that_it_affects(wiki, follow):
    top = wiki.add_page("Top")
    leaf = wiki.add_page("Leaf", parent=top)
    others = pad(wiki)
    await follow()
    for named in ([STAFF], [BOARD], None):
        wiki.restrict(top, named)
        assert (await follow()).keys() == {top.id, leaf.id}
    wiki.permit(top.space, [BOARD])
    assert len(await follow()) == 2 + len(others)
    await follow.assert_as_fresh()


async def test_a_search_that_lags_does_not_undo_what_the_page_said(wiki, site, follow):
    page, *_ = pad(wiki, 40)
    wiki.restrict(page, [STAFF, BOARD])
    site.search.freeze(wiki)
    wiki.restrict(page, [BOARD])
    await follow(survey=False)
    assert await follow() == {}


@pytest.mark.parametrize("gap", ["hidden", "unexpanded"])
async def test_what_search_does_not_say_is_asked(wiki, site, follow, gap):
    page, *_ = pad(wiki, 40)
    wiki.restrict(page, [BOARD])
    site.search.hide(page) if gap == "hidden" else site.search.omit_expansions.add("restrictions")
    assert (await follow())[page.id].readers.restrictions == (Audience(groups=frozenset([BOARD.id])),)


async def test_an_ancestor_outside_the_target_counts(wiki, site, follow):
    top = wiki.add_page("Top")
    leaf = wiki.add_page("Leaf", parent=wiki.add_folder("Folder", parent=top))
    wiki.restrict(top, [BOARD])
    assert (await follow(site.page_url(leaf)))[leaf.id].readers.restrictions[0].groups == {BOARD.id}


async def test_a_restriction_that_cannot_be_read_allows_no_one_until_it_can(wiki, site, follow, may_read):
    top = wiki.add_page("Top")
    leaf = wiki.add_page("Leaf", parent=top)
    wiki.permit(top.space, [STAFF])
    site.inject(faults.status(500), "restriction", when=lambda call: call.id == top.id)
    page = (await follow())[leaf.id]
    assert (page.readers.restrictions, may_read(page, wiki.author, STAFF)) == ((None,), False)
    site.heal()
    assert may_read((await follow())[leaf.id], wiki.author, STAFF)


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_an_account_that_is_no_admin_cannot_learn_who_reads_the_space(wiki, site, follow, may_read):
    page = wiki.add_page("Page")
    wiki.permit(page.space, [STAFF])
    site.access.admin = False
    [item] = (await follow()).values()
    assert (item.readers.space, may_read(item, wiki.author, STAFF)) == (None, False)
    assert "admin" in follow.result.warnings[0].message
    assert await follow() == {}


@both_flavours
async def test_no_text_or_title_reaches_readers_who_may_not_see_it(wiki, follow):
    host = wiki.add_page("Host")
    closed = wiki.add_page("Closed", "Confidential words.", parent=host)
    below = wiki.add_page("Merger", "Deeper words.", parent=closed, labels=["plans"])
    elsewhere = wiki.add_page("Foreign", "Other words.", space=wiki.add_space("OPS"), labels=["plans"])
    lists = [
        bodies.children(all="true"),
        bodies.macro("pagetree"),
        bodies.macro("contentbylabel", labels="plans"),
    ]
    borrowed = [bodies.include(closed), bodies.include(elsewhere), *lists]
    wiki.edit(host, borrowed)
    wiki.comment(host, borrowed)
    insider = wiki.add_page("Insider", [bodies.include(below), *lists], parent=closed)

    def shown(page):
        text = page.markdown + "".join(comment.markdown for comment in page.comments)
        return {
            word for word in ("Confidential", "Deeper", "Merger", "Other words", "[Foreign") if word in text
        }

    # An include names its page in the host's own body.
    assert shown((await follow(["ENG", "OPS"]))[host.id]) - {"[Foreign"} == {"Confidential", "Merger"}
    wiki.restrict(closed, [BOARD])
    await follow(["ENG", "OPS"])
    assert shown(follow.pages[host.id]) - {"[Foreign"} == set()
    assert shown(follow.pages[insider.id]) == {"Deeper", "Merger"}
    await follow.assert_as_fresh(["ENG", "OPS"])


async def test_a_link_does_not_gain_the_title_of_a_restricted_page(wiki, site, follow):
    closed = wiki.add_page("Merger")
    card = {"type": "inlineCard", "attrs": {"url": site.page_url(closed)}}
    host = wiki.add_page("Host", bodies.part(card, "", inline=True))
    assert "Merger" in (await follow())[host.id].markdown
    wiki.restrict(closed)
    markdown = (await follow())[host.id].markdown
    assert ("merger" in markdown.lower(), closed.id in markdown) == (False, True)


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("anonymous-users", [True, True, True]),
        ("authenticated-users", [False, True, True]),
        ("all-licensed-users", [False, False, True]),
        ("all-product-admins", [False, False, False]),
    ],
)
def test_an_access_class_lets_in_the_visitor_the_guest_or_the_user(name, allowed):
    readers = Readers.from_dict(Readers(Audience(classes=frozenset([name]))).to_dict())
    assert [readers.allows(None), readers.allows("a", licensed=False), readers.allows("a")] == allowed
    assert readers.allows("a", [name])


async def test_no_list_tells_of_a_page_that_its_readers_may_not_see(wiki, follow):
    host = wiki.content[wiki.add_space(home="Host").home_id]
    spy = wiki.add_user("Hidden Person")
    details = {"labels": ["plans", "hidden-label"], "author": spy}
    body = bodies.macro("excerpt", bodies.paragraph("Hidden excerpt."))
    folder = wiki.add_folder("Hidden folder", parent=host)
    closed = wiki.add_page("Hidden page", body, parent=folder, **details)
    post = wiki.add_blogpost("Hidden post", body, **details)
    wiki.attach(closed, "hidden.png")
    foreign = wiki.add_page("Hidden abroad", body, space=wiki.add_space("OPS"), **details)
    wiki.add_page("Open page", parent=host, labels=["plans"], space=host.space)
    macros = [
        bodies.children(all="true", excerptType="simple"),
        *(bodies.macro(name) for name in ("pagetree", "index", "listlabels", "popular-labels", "blog-posts")),
        bodies.macro("pagetree", spaceKey="OPS"),
        bodies.macro("listlabels", spaceKey="OPS"),
        bodies.macro("recently-updated", spaces="*"),
        bodies.macro("contributors", scope="descendants"),
        bodies.macro("contentbylabel", labels="plans", excerptType="simple"),
        bodies.macro("detailssummary", cql='label = "plans"'),
        bodies.macro("attachments", page="Hidden page"),
        bodies.macro("gallery", page="Hidden page"),
        bodies.macro("excerpt-include", page="Hidden page"),
    ]
    wiki.edit(host, macros)
    markdown = (await follow(["ENG", "OPS"]))[host.id].markdown
    for words in (
        "Hidden page",
        "Hidden post",
        "Hidden excerpt",
        "Hidden Person",
        "hidden-label",
        "hidden.png",
    ):
        assert words in markdown
    assert foreign.title not in markdown

    for node in (folder, post):
        wiki.restrict(node, [BOARD])
    markdown = (await follow(["ENG", "OPS"]))[host.id].markdown
    assert ("hidden" in markdown.lower(), "Open page" in markdown) == (False, True)
