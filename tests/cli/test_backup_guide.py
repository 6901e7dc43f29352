"""docs/backup.md, run as written."""

import re
import shlex
import subprocess
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.history.conftest import git_without_settings
from tests.history.repositories import Repository
from tests.scenarios.harness import files_in, pad

__all__ = ["git_without_settings"]

GUIDE = (Path(__file__).parents[2] / "docs" / "backup.md").read_text(encoding="utf-8")
SETTINGS, *BLOCKS = re.findall(r"```\w+\n(.*?)```", GUIDE, re.DOTALL)
# Unpacking fails if the guide gains a command that no test runs.
FIRST_RUN, CRON, LOG, RESTORE, VERSIONS, MAKE_SITE = BLOCKS
FORGET, MASS_DELETE = re.findall(r"`(confluence-crawler [^`]+)`", GUIDE)
NIGHT, WEEK = (line.partition(" && ")[2] for line in CRON.splitlines())


@pytest.fixture
def page(wiki):
    page = wiki.add_page("Pricing", "The first price.", space=wiki.add_space("OPS"))
    wiki.edit(page, "The February price.", author=wiki.add_user("Ann"))
    wiki.attach(page, "list.txt", "The February list.")
    return page


@pytest.fixture
def follow(site, run, page, tmp_path, monkeypatch):
    """Runs the guide's lines, and returns what they print. Ours run in this process, to save time."""
    # The simulator's address and credentials are in the environment, which outranks the file.
    monkeypatch.delenv("CONFLUENCE_SPACE")
    Path(".env").write_text(SETTINGS)

    def follow(block, code=0):
        block = block.replace("/srv/backup", str(tmp_path)).replace("98305", page.id).replace("KEY", "OPS")
        printed = ""
        for is_ours, lines in groupby(block.splitlines(), lambda line: "confluence-crawler" in line):
            if not is_ours:
                printed += subprocess.check_output(["sh", "-ec", "\n".join(lines)], text=True)
                continue
            for line in lines:
                outcome = run(*shlex.split(line.partition("confluence-crawler")[2], comments=True))
                assert outcome.code == code, outcome
                printed += outcome.out + outcome.err
        return printed

    return follow


@pytest.fixture
def git(tmp_path):
    return Repository(tmp_path / "wiki")


def test_it_leaves_nothing_out_and_a_quiet_night_leaves_no_trace(wiki, follow, git):
    old = wiki.add_page("Old plan", space=wiki.add_space("~ada"))
    wiki.archive(old)
    wiki.attach(old, "film.mp4", claimed_size=200 * 2**20)

    assert "Left out" not in follow(FIRST_RUN)

    assert git.files() == sorted(files_in(git.folder))
    assert {f"ada/old-plan_{old.id}.md", f"ada/attachments/{old.id}_film.mp4"} < {*git.files()}
    before = git.log()
    assert (follow(NIGHT), follow(WEEK), git.log()) == ("", "", before)
    git.assert_sound()


def test_a_deleted_page_is_found_and_comes_back_as_of_a_date(wiki, follow, git, page, monkeypatch):
    def night(month):
        with monkeypatch.context() as patch:
            clock = SimpleNamespace(time=datetime(2026, month, 15, tzinfo=UTC).timestamp)
            patch.setattr("crawler.history.git.time", clock)
            assert follow(NIGHT) == ""

    wiki.add_page("Stays", space=page.space)
    night(2)
    wiki.edit(page, "The March price.")
    wiki.replace_file(wiki.attachments(page)[0], b"The March list.")
    night(3)
    wiki.trash(page)
    wiki.add_page("Runbook", space=wiki.add_space("NEW"), author=wiki.add_user("Bo"))
    assert follow(NIGHT) == ""

    edits, last_night, removal = map(follow, LOG.splitlines())
    assert "Bo: Create Runbook" in edits and "Pricing" not in edits
    assert f"Page removed: Pricing ({page.id})" in last_night and removal == last_night

    follow(RESTORE)
    restored = files_in(Path("restored"))
    assert b"The February price." in restored.pop(f"ops/pricing_{page.id}.md")
    assert restored.pop(f"ops/attachments/{page.id}_list.txt") == b"The February list."
    assert b"The February price." in restored.pop(f"ops/sources/{page.id}.txt")
    assert not restored

    *_, second, first = follow(VERSIONS).splitlines()
    assert second.endswith("Ann: Edit Pricing")
    follow(f"commit={first.split()[0]}\n{RESTORE.splitlines()[1]}")
    assert "The first price." in Path(f"restored/ops/pricing_{page.id}.md").read_text()
    assert follow(NIGHT) == ""
    git.assert_sound()


def test_a_site_is_made_from_it_with_no_confluence(site, follow, tmp_path, monkeypatch):
    follow(NIGHT)
    for name in site.env():
        monkeypatch.delenv(name, raising=False)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    follow(MAKE_SITE)
    assert any(b"The February price." in text for text in files_in(elsewhere / "site/docs").values())


def test_the_ways_out_of_a_night_that_sends_mail(wiki, follow, git, page):
    doomed = pad(wiki, 11, space=page.space)
    follow(NIGHT)
    for each in doomed:
        wiki.delete(each)
    assert "--allow-mass-delete" in follow(NIGHT, code=1)
    follow(MASS_DELETE)
    assert "filler" not in git("ls-files")

    wiki.delete_space(page.space)
    assert "OPS" in follow(NIGHT, code=4)
    follow(FORGET)
    assert follow(NIGHT) == "" and "ops/" not in git("ls-files")
    git.assert_sound()
