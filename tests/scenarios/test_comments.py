from tests.scenarios.harness import both_flavours, pad
from tests.simulator import Caps, bodies, faults


@both_flavours
async def test_threads_come_whole_with_their_authors(wiki, site, export):
    page, reviewer = wiki.add_page("Talk"), wiki.add_user("Reviewer")
    comment = wiki.comment(page, "Depth 0.", author=reviewer)
    for depth in range(1, 30):
        comment = wiki.reply(comment, f"Depth {depth}.")
    for number in range(5):
        wiki.resolve(wiki.comment(page, f"Inline {number}.", quote="Text of"))
    site.caps = Caps.of(2)
    assert (await export()).counts.comments == 35
    section = export.text(page).split("\n## Comments\n")[1]
    places = [section.index(f"Depth {depth}.") for depth in range(30)]
    assert places == sorted(places)
    assert "Reviewer" in section and "Text of" in section and "resolved" in section.lower()


async def test_names_take_one_call_a_page_and_none_once_known(wiki, site, export):
    author, mentioned, gone = (
        wiki.add_user("Writer"),
        wiki.add_user("Mentioned"),
        wiki.add_user("X", listed=False),
    )
    page = wiki.add_page("Talk", bodies.mention(mentioned, named=False), author=author)
    wiki.comment(page, author=wiki.add_user("Commenter"))
    wiki.comment(page, author=gone)
    pad(wiki, author=author)
    await export(concurrency=1)
    assert site.count("users") <= 2
    assert all(name in export.text(page) for name in ("Writer", "Mentioned", "Commenter", gone.account_id))


async def test_only_more_than_250_new_ids_make_a_second_call(wiki, site, export):
    wiki.add_page("Crowd", [bodies.mention(wiki.add_user(f"User {n}"), named=False) for n in range(260)])
    await export()
    assert site.count("users") == 2


async def test_a_failed_lookup_shows_ids_until_it_works(wiki, site, export):
    page = wiki.add_page("Talk")
    wiki.comment(page)
    site.inject(faults.status(500), "users")
    assert [warning.kind for warning in (await export()).warnings] == ["users"]
    assert wiki.author.account_id in export.text(page)
    await export.assert_settled()
    site.heal()
    await export()
    await export.assert_as_fresh()


async def test_a_page_is_written_without_comments_that_fail(wiki, site, export):
    page = wiki.add_page("Talk")
    wiki.comment(page)
    site.inject(faults.status(500), "comments")
    result = await export()
    assert not result.failures and not result.complete
    assert [(warning.kind, warning.page_id) for warning in result.warnings] == [("comments", page.id)]
    assert export.front_matter(page)["comments_fetch_error"]
    site.heal()
    await export()
    await export.assert_as_fresh()


@both_flavours
async def test_an_edited_page_keeps_its_comments_when_they_cannot_be_read(wiki, site, export):
    page = wiki.add_page("Talk", [bodies.heading("Comments"), "Part of the body."])
    wiki.comment(page, "Keep mé.")
    pad(wiki)
    await export.prepare()
    wiki.edit(page, "New text.")
    site.inject(faults.status(403), "comments")
    assert (await export()).refused == ("comments",)
    text = export.text(page)
    assert "New text." in text and "Keep mé." in text and "Part of the body." not in text
    site.heal()
    assert (await export()).complete
    await export.assert_as_fresh()


async def test_comments_can_be_left_out(wiki, site, export):
    wiki.comment(wiki.add_page("Talk"), "Chatter.")
    assert (await export(comments=False)).complete
    assert site.count("comments") == 0 and export.mentions("Chatter") == []
