"""A page that the export leaves out or withholds reaches no commit, in any file or message."""

import re

import pytest

from crawler.errors import FolderError
from tests.history.repositories import add_line, on_a_site
from tests.scenarios.whole_site.conftest import SiteExporter
from tests.simulator import bodies, faults


@pytest.fixture
def export(site, tmp_path):
    return SiteExporter(site, tmp_path / "export")


@pytest.fixture
def secret(wiki):
    """With a child, a file and a comment. Old versions of open pages in both spaces point at it."""
    home = wiki.add_page("Home", space=wiki.add_space("ENG"))
    other = wiki.add_page("Other", space=wiki.add_space("OPS"))
    secret = wiki.add_page("Merger plan", "Merger words.", parent=other, labels=["draft"])
    add_line(wiki, secret, message="Merger message")
    add_line(wiki, wiki.add_page("Merger details", parent=secret, labels=["draft"]))
    wiki.attach(secret, "merger.txt", "Merger file.")
    wiki.comment(secret, "Merger comment.")
    for page in (home, other):
        listed = bodies.macro("contentbylabel", labels="draft")
        wiki.edit(page, [bodies.link(secret, "this"), bodies.include(secret), bodies.children(), listed])
        wiki.edit(page, "Open words.")
    return secret


def assert_no_trace(repository, may_be_named=False):
    everything = repository("log", "--patch", "--text").casefold()
    if may_be_named:
        everything = re.sub(r"\[merger plan\]\(http\S+", "", everything)
    assert "open words" in everything and "merger" not in everything


@pytest.mark.parametrize(
    ("setting", "targets"),
    [
        ("exclude_restricted", None),
        ("exclude_restricted", ["ENG", "OPS"]),
        ("exclude_labels", None),
        ("exclude_pages", ["ENG", "OPS"]),
    ],
)
async def test_a_page_that_a_setting_leaves_out(wiki, export, repository, secret, targets, setting):
    wiki.restrict(secret)
    values = {"exclude_restricted": True, "exclude_labels": ["draft"], "exclude_pages": [secret.id]}

    await export(targets, history=True, **{setting: values[setting]})

    assert_no_trace(repository, may_be_named=setting != "exclude_restricted")


async def test_a_page_that_an_earlier_run_exported_and_staged(wiki, export, repository, secret):
    repository.folder.mkdir()
    repository("init", "--quiet", "--initial-branch", "trunk")
    (lock := export.root / ".git/refs/heads/trunk.lock").touch()
    with pytest.raises(FolderError):
        await export(history=True, exclude_restricted=True)
    assert "merger" in repository("ls-files")
    lock.unlink()
    wiki.restrict(secret)

    await export(history=True, exclude_restricted=True)

    assert_no_trace(repository)
    repository.assert_sound()


@on_a_site
async def test_a_page_that_is_restricted_and_edited_during_the_run(wiki, site, export, repository, secret):
    def hide():
        wiki.restrict(secret)
        add_line(wiki, secret)

    site.inject(faults.before(hide), "pages", times=1)

    await export(["ENG", "OPS"], history=True, exclude_restricted=True)

    assert_no_trace(repository)


@on_a_site
async def test_a_page_whose_restriction_is_not_known(site, export, repository, secret):
    site.inject(faults.status(500), "restriction", when=lambda call: call.id == secret.id)

    assert not (await export(history=True, exclude_restricted=True)).complete

    assert_no_trace(repository)
