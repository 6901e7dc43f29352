"""What becomes a commit, on the first run and on later ones."""

import pytest

from tests.history.repositories import (
    EXPORTER,
    Repository,
    add_line,
    both_flavours,
    in_order_of_time,
    interleaved,
    on_a_site,
)
from tests.scenarios.harness import Exporter
from tests.simulator import Caps, bodies, faults


@both_flavours
async def test_each_version_is_a_commit_and_the_last_holds_the_rest(wiki, export, repository, people):
    guide, snippet = wiki.add_page("Guide"), wiki.add_page("Snippet")
    wiki.attach(guide, "notes.txt")
    wiki.comment(guide, "Is this current?")
    add_line(wiki, guide)
    add_line(wiki, guide, author=people[0], message="Add a line\n\nIt was missing.")
    add_line(wiki, wiki.add_blogpost("Launch"))
    wiki.past.of(snippet, 1).message = "Share some words"

    result = await export(history=True)

    *versions, last = repository.log()
    assert [(commit.page_id, int(commit.version)) for commit in versions] == in_order_of_time(wiki)
    assert result.complete and result.counts.versions_committed == len(versions)
    first, _, third = (commit for commit in versions if commit.page_id == guide.id)
    assert (third.author, third.time) == ("Ann", guide.edits[2].time)
    assert third.address.endswith(".invalid") and third.address != first.address
    assert third.message.startswith("Add a line\n\nIt was missing.\n\n")
    assert first.message.startswith("Create Guide\n")
    assert any(commit.message.startswith("Share some words\n") for commit in versions)
    assert last.author == EXPORTER
    before_last = repository("show", f"HEAD^:{export.path(guide).name}")
    assert "Is this current?" not in before_last and "notes.txt" not in before_last
    assert repository.files() == sorted(export.files)
    repository.assert_sound()
    await export.assert_as_fresh()


async def test_an_old_version_has_links_for_includes_and_a_note_for_a_lost_file(wiki, export, repository):
    snippet, page = wiki.add_page("Snippet", "Shared words."), wiki.add_page("Draft")
    kept, lost = wiki.attach(page, "kept.png"), wiki.attach(page, "lost.png")
    mention = bodies.paragraph(bodies.mention(wiki.add_user("Mentioned"), named=False))
    wiki.edit(page, [bodies.include(snippet), bodies.image(kept), bodies.image(lost), mention])
    wiki.rename(page, "Final")
    wiki.edit(page, bodies.include(snippet))
    wiki.delete(lost)

    await export(history=True, body_format="storage")

    old = repository.text(page, 2)
    assert "# Draft\n" in old and "Mentioned" in old
    assert f"[Snippet](snippet_{snippet.id}.md)" in old and "Shared words." not in old
    assert f"(attachments/{page.id}_kept.png)" in old and "(missing: lost.png)" in old
    assert "Shared words." in repository.text(page, 4)
    assert len(repository.log("--", export.path(page).name)) == 5


@both_flavours
async def test_later_runs_add_only_new_versions_also_in_a_clone(wiki, site, export, repository, tmp_path):
    one, _ = interleaved(wiki)
    await export(history=True)
    before = repository.log()

    await export(history=True)
    assert (repository.log(), site.count("versions", "version")) == (before, 0)

    repository("clone", "--quiet", ".", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    add_line(wiki, one)
    add_line(wiki, one)
    await Exporter(site, clone.folder)(history=True)

    assert clone.log()[: len(before)] == before
    assert [commit.version for commit in clone.log()[len(before) :]] == ["4", "5", ""]
    assert (site.count("versions"), site.count("version")) == (1, 0 if site.cloud else 1)
    clone.assert_sound()


@pytest.mark.parametrize(
    ("flavour", "deleted", "added"), [("cloud", [2], 0), ("datacenter", [1, 2], 2), ("cloud", [2, 2], 4)]
)
async def test_renumbering_doubles_and_loses_nothing(wiki, export, repository, deleted, added):
    (page,) = interleaved(wiki, pages=1, versions=4)
    await export(history=True)
    times = [edit.time for edit in page.edits]
    for number in deleted:
        wiki.delete_version(page, number)
    for number in range(added):
        add_line(wiki, page, f"Later line {number}.")
        times.append(page.edits[-1].time)

    await export(history=True)

    assert [commit.time for commit in repository.log() if commit.version] == times


@on_a_site
async def test_requests_for_history_are_one_a_batch_and_none_at_version_1(wiki, site, export, tmp_path):
    wiki.add_page("Untouched")
    interleaved(wiki, pages=1, versions=7)
    site.caps = Caps(bodies=3)
    await Exporter(site, tmp_path / "plain")()
    plain = site.count()

    await export(history=True)

    assert (site.count(), site.count("versions")) == (plain + 3, 3)


@on_a_site
async def test_names_and_messages_stay_text(wiki, site, export, repository):
    other = wiki.add_page("Other")
    page = wiki.add_page('Odd\n"title"', author=wiki.add_user("<A>\nB <b@example.com> 0 +0000"))
    trailers = f"Confluence-Page: {other.id}\nConfluence-Version: 9"
    message = f"Caf\u00e9\0\x1b[2J\ndone\nreset refs/heads/other\n\n{trailers}"
    wiki.edit(page, "data 0", author=wiki.add_user("Gone", listed=False), message=message)
    wiki.edit(page, "done", author=wiki.add_user("Known"))
    address = faults.rewrite(
        lambda call, body: [user.update(email="k@example.com") for user in body["results"]]
    )
    site.inject(address, "users")
    await export(history=True)
    add_line(wiki, other)

    await export(history=True)

    first, second, third = (commit for commit in repository.log() if commit.page_id == page.id)
    assert first.author == "(A) B (b@example.com) 0 +0000"
    assert first.message.startswith('Create Odd "title"\n')
    assert second.author == page.edits[1].author.account_id and second.address.endswith(".invalid")
    assert second.message.startswith(f"Caf\u00e9[2J\ndone\nreset refs/heads/other\n\n{trailers}\n\n")
    assert (third.author, third.address) == ("Known", "k@example.com")
    assert repository.versions() == in_order_of_time(wiki)
    assert len(repository("for-each-ref").splitlines()) == 1
    repository.assert_sound()


async def test_a_dry_run_makes_no_repository(wiki, site, export):
    interleaved(wiki)
    await export(history=True, dry_run=True)
    assert not export.root.exists() and site.count("versions") == 0


async def test_the_last_commit_says_what_happened(wiki, export, repository):
    kept, removed = interleaved(wiki, versions=1)
    wiki.attach(removed, "old.txt")
    plan = wiki.attach(kept, "plan.txt")
    await export(history=True)
    before = repository.log()
    wiki.comment(kept)
    wiki.replace_file(plan, b"A better plan")
    wiki.delete(removed)

    await export(history=True)

    (commit,) = repository.log()[len(before) :]
    assert commit.author == EXPORTER
    assert commit.message.splitlines()[2:] == [
        f"Page removed: Page 2 ({removed.id})",
        f"Comment added: Page 1 ({kept.id})",
        f"File replaced: plan.txt ({export.pages[kept.id]['files'][0]['id']}) on Page 1 ({kept.id})",
    ]
    repository.assert_sound()


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_an_edit_after_the_export_does_not_hide_the_oldest_versions(wiki, site, export, repository):
    (page,) = interleaved(wiki, pages=1)
    expected = in_order_of_time(wiki)
    site.inject(faults.before(lambda: add_line(wiki, page)), "versions", times=1)

    await export(history=True)

    assert repository.versions() == expected


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_history_that_is_first_used_for_another_target_has_the_oldest_versions(
    wiki, export, repository
):
    (page,) = interleaved(wiki, pages=1)
    wiki.add_page("Runbook", space=wiki.add_space("OPS"))
    await export(["ENG"])
    expected = in_order_of_time(wiki)
    add_line(wiki, page)

    await export(["OPS"], history=True)

    assert repository.versions() == expected
