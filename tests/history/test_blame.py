"""Each line of a body stays its writer's, whatever else happens to the page's file."""

import pytest

from tests.history.repositories import EXPORTER, Repository, add_line
from tests.simulator import bodies


@pytest.fixture
def target(wiki):
    return wiki.add_page("Target", "Included words.")


@pytest.fixture
def page(wiki, people, target):
    """Ann wrote the title and a line, Bo a link, and Cy the last line."""
    page = wiki.add_page("Guide", "By Ann.", author=people[0])
    add_line(wiki, page, bodies.paragraph("By Bo: ", bodies.link(target, "see")), author=people[1])
    add_line(wiki, page, "By Cy.", author=people[2])
    return page


@pytest.fixture
def writers(export, repository):
    def writers(page):
        assert repository("status", "--porcelain") == ""
        return list(repository.blame(export.path(page)).values())

    return writers


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_link_that_is_rewritten_in_the_night_of_an_edit(
    wiki, export, page, target, people, writers, is_deleted
):
    await export(history=True)
    wiki.delete(target) if is_deleted else wiki.rename(target, "Elsewhere")
    add_line(wiki, page, "Also by Cy.", author=people[2])

    await export(history=True)

    assert writers(page) == ["Ann", "Ann", "Bo", "Cy", "Cy"]


async def test_a_link_that_becomes_local_in_the_night_of_an_edit(wiki, export, page, target, people, writers):
    await export(history=True, exclude_pages=[target.id])
    add_line(wiki, page, "Also by Cy.", author=people[2])

    await export(history=True)

    assert writers(page) == ["Ann", "Ann", "Bo", "Cy", "Cy"]


async def test_a_link_that_an_editor_points_elsewhere_is_theirs(wiki, export, page, people, writers):
    link = bodies.paragraph("By Bo: ", bodies.link(wiki.add_page("Other"), "see"))
    await export(history=True, profile="tree")
    wiki.edit(page, ["By Ann.", link, "By Cy."], author=people[2])

    await export(history=True)

    assert writers(page) == ["Ann", "Ann", "Cy", "Cy"]


async def test_a_renamed_page_is_followed(wiki, export, page, people, writers):
    await export(history=True)
    page.title = "Manual"
    lines = [f"A new line that is rather long, number {number}." for number in range(40)]
    wiki.edit(page, [*page.body, *lines], author=people[2])

    await export(history=True)

    assert writers(page) == ["Cy", "Ann", "Bo", "Cy", *["Cy"] * 40]


async def test_the_editor_of_a_page_that_is_back_from_the_trash_has_only_their_lines(
    wiki, export, page, people, writers
):
    await export(history=True)
    wiki.trash(page)
    await export(history=True)
    wiki.restore(page)
    add_line(wiki, page, "Back, by Ann.", author=people[0])

    await export(history=True)

    assert writers(page) == [*[EXPORTER] * 4, "Ann"]


async def test_exports_that_were_committed_without_history(wiki, export, repository, page, people, writers):
    async def commit_plainly():
        await export()
        repository("init", "--quiet")
        repository("add", "--all")
        repository("commit", "--quiet", "--message", "Nightly")

    await commit_plainly()
    await export(history=True)
    assert writers(page) == ["Ann", "Ann", "Bo", "Cy"]

    add_line(wiki, page, "Again by Bo.", author=people[1])
    await commit_plainly()
    await export(history=True)
    assert writers(page) == ["Ann", "Ann", "Bo", "Cy", "Bo"]


async def test_an_authors_own_list_of_attachments(wiki, export, people, writers):
    page = wiki.add_page(
        "Files", [bodies.heading("Attachments"), bodies.macro("attachments")], author=people[0]
    )
    wiki.attach(page, "plan.pdf")
    wiki.edit(page, ["By Bo.", *page.body], author=people[1])

    await export(history=True)

    assert writers(page) == ["Ann", "Bo", "Ann", "Ann"]


async def test_a_move_is_one_commit_that_blame_skips(
    wiki, export, repository, page, target, writers, tmp_path
):
    parent = wiki.add_page("Parent")
    wiki.comment(page, "Well said.")
    await export(history=True, profile="tree")
    before, expected = len(repository.log()), ["Ann", "Ann", "Bo", "Cy", *[EXPORTER] * 3]
    assert writers(page) == expected
    wiki.move(page, parent)

    await export(history=True)

    rewrite, rest = repository.log()[before:]
    assert (rewrite.author, rest.author) == (EXPORTER, EXPORTER) and rewrite.time > page.edits[-1].time
    assert (export.root / ".git-blame-ignore-revs").read_text().splitlines()[1:] == [rewrite.id]
    assert "(../target_" in export.text(page) and writers(page) == expected
    repository("clone", "--quiet", ".", tmp_path / "clone")
    clone, path = Repository(tmp_path / "clone"), export.pages[page.id]["local_path"]
    assert list(clone.blame(path).values()) != expected
    clone("config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    assert list(clone.blame(path).values()) == expected


async def test_a_page_whose_every_line_changes_as_it_moves(wiki, export, people, target, writers):
    lines = [bodies.paragraph(f"Step {number}: ", bodies.link(target, "see")) for number in range(60)]
    page = wiki.add_page("Links", lines, author=people[1])
    await export(history=True, profile="tree")
    wiki.move(page, wiki.add_page("Parent"))

    await export(history=True)

    assert set(writers(page)) == {"Bo"}


async def test_a_page_that_takes_the_path_of_another(wiki, export, people, writers):
    first, second = (
        wiki.add_page(name, f"By {name}.", author=people[n]) for n, name in enumerate(("Ann", "Bo"))
    )
    await export(history=True, output={"names": "titles"})
    path = export.path(first)
    for page, title in ((first, "Third"), (second, "Ann")):
        wiki.rename(page, title)
        await export()

    await export(history=True)

    assert export.path(second) == path
    assert (writers(first)[1], writers(second)[1]) == ("Ann", "Bo")


async def test_a_global_list_for_blame_does_not_replace_the_exports(
    wiki, export, page, target, writers, tmp_path, monkeypatch
):
    (tmp_path / "skipped").touch()
    (tmp_path / "settings").write_text(f"[blame]\nignoreRevsFile = {tmp_path}/skipped\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    await export(history=True)
    wiki.rename(target, "Elsewhere")

    await export(history=True)

    assert writers(page) == ["Ann", "Ann", "Bo", "Cy"]
