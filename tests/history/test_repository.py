"""Which repository takes the commits, and what of the user's is left alone."""

import pytest

from crawler.errors import FolderError
from tests.history.repositories import Repository, add_line, in_order_of_time, interleaved, on_a_site
from tests.simulator import faults


@pytest.fixture
def outer(tmp_path):
    """The user's own repository, around the export folder."""
    outer = Repository(tmp_path)
    outer("init", "--quiet", "--initial-branch", "trunk")
    (tmp_path / "notes.txt").write_text("Mine\n")
    outer("add", "notes.txt")
    outer("commit", "--quiet", "--message", "Start")
    return outer


async def test_the_users_files_and_staged_work_are_left_alone(wiki, export, outer, tmp_path):
    export.root = tmp_path / 'a "wiki" [1]'
    export.root.mkdir()
    for name in ("edited.md", "deleted.md", "staged.md", "untracked.md"):
        (export.root / name).write_text("Mine\n")
    inside = Repository(export.root)
    inside("add", "edited.md", "deleted.md")
    inside("commit", "--quiet", "--message", "Add my own")
    (export.root / "deleted.md").unlink()
    for path in (export.root / "edited.md", tmp_path / "notes.txt"):
        path.write_text("Changed\n")
    inside("add", "staged.md", "../notes.txt")
    status, start = outer("status", "--porcelain"), outer.log()
    _, removed = interleaved(wiki)

    await export(history=True)
    assert outer.versions() == in_order_of_time(wiki)
    wiki.delete(removed)
    await export(history=True)

    assert outer("status", "--porcelain") == status
    assert (outer.log()[:2], outer("branch")) == (start, "* trunk\n")
    assert not (export.root / ".git").exists()


@pytest.mark.parametrize("pattern", ["export/", "/export/*"])
async def test_an_ignored_folder_becomes_a_repository(wiki, export, outer, repository, pattern):
    (outer.folder / ".gitignore").write_text(pattern)
    interleaved(wiki)

    await export(history=True)

    assert (len(outer.log()), repository.versions()) == (1, in_order_of_time(wiki))
    repository.assert_sound()


async def test_an_ignored_file_is_never_committed(wiki, site, export, outer):
    (outer.folder / ".git/info").mkdir()
    (outer.folder / ".git/info/exclude").write_text("*.zip\npage-2*\n")
    one, _ = interleaved(wiki)
    wiki.attach(one, "big.zip")

    result = await export(history=True)

    assert "Git ignores 2 of the export's files" in result.warnings[0].message
    paths = outer("log", "--format=", "--name-only")
    assert "page-1" in paths and "page-2" not in paths and ".zip" not in paths
    assert site.count("versions") == 1
    outer.assert_sound()


async def test_two_exports_in_one_repository_each_have_their_history(wiki, export, outer, tmp_path):
    interleaved(wiki)
    for name in ("one", "two"):
        export.root = tmp_path / name
        await export(history=True)

    assert outer.versions() == 2 * in_order_of_time(wiki)


async def test_hooks_settings_and_variables_change_nothing(wiki, export, outer, tmp_path, monkeypatch):
    outer("update-ref", "refs/tags/HEAD", "HEAD")
    for name in ("reference-transaction", "post-index-change", "pre-commit"):
        hook = tmp_path / ".git/hooks" / name
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\ntouch '{tmp_path}/hook-ran'\nexit 1\n")
        hook.chmod(0o755)
    settings = "[commit]\ngpgSign = true\n[i18n]\nlogOutputEncoding = UTF-16\n[core]\nautocrlf = true\n"
    (tmp_path / ".git/settings").write_text(settings)
    (page,) = interleaved(wiki, pages=1)
    wiki.attach(page, "windows.txt", b"a\r\nb\r\n")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".git/settings"))
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
            patch.setenv(name, str(tmp_path / "elsewhere"))
        await export(history=True)
        add_line(wiki, page)
        await export(history=True)

    assert sorted(path.name for path in tmp_path.iterdir()) == [".git", "export", "notes.txt"]
    assert outer.versions() == in_order_of_time(wiki)
    assert outer("show", f"HEAD:export/attachments/{page.id}_windows.txt") == "a\r\nb\r\n"


def start_a_merge(outer):
    outer("switch", "--quiet", "--create", "side")
    outer("commit", "--quiet", "--allow-empty", "--message", "Aside")
    outer("switch", "--quiet", "trunk")
    outer("merge", "--quiet", "--no-ff", "--no-commit", "side")


def start_a_rebase(outer):
    outer("-c", "sequence.editor=echo break >", "rebase", "--quiet", "--interactive", "--root")


def make_shallow(outer):
    (outer.folder / ".git/shallow").write_text(outer("rev-parse", "HEAD"))


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (start_a_merge, "middle of a merge"),
        (start_a_rebase, "middle of a rebase"),
        (lambda outer: outer("switch", "--quiet", "--detach"), "on no branch"),
        (make_shallow, "git fetch --unshallow"),
    ],
)
@on_a_site
async def test_a_repository_that_is_not_ready_stops_it_before_any_request(
    site, export, outer, prepare, words
):
    prepare(outer)
    with pytest.raises(FolderError, match=words):
        await export(["ENG"], history=True)
    assert site.count() == 0 and not export.root.exists()


@on_a_site
async def test_without_git_it_stops_before_any_request(site, export, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FolderError, match="needs Git"):
        await export(["ENG"], history=True)
    assert site.count() == 0


async def test_a_locked_index_is_named_and_the_next_run_goes_on(wiki, export, outer):
    interleaved(wiki)
    lock = outer.folder / ".git/index.lock"
    lock.touch()
    with pytest.raises(FolderError, match=r"index\.lock"):
        await export(history=True)
    lock.unlink()

    await export(history=True)

    assert outer.versions() == in_order_of_time(wiki)
    outer.assert_sound()


@on_a_site
async def test_versions_that_are_pulled_during_a_run_are_not_doubled(wiki, site, export, repository):
    (page,) = interleaved(wiki, pages=1)
    await export(history=True)
    add_line(wiki, page)
    await export(history=True)
    repository("branch", "ahead")
    repository("reset", "--quiet", "HEAD~2")
    site.inject(faults.before(lambda: repository("reset", "--quiet", "ahead")), "versions", times=1)

    with pytest.raises(FolderError, match="changed while the export ran"):
        await export(history=True)
    await export(history=True)

    assert repository.versions() == in_order_of_time(wiki)


@pytest.mark.parametrize("is_users", [False, True])
async def test_global_ignores_apply_only_in_a_repository_of_the_users(
    wiki, export, repository, tmp_path, monkeypatch, is_users
):
    (tmp_path / "ignores").write_text("*.zip\n")
    (tmp_path / "settings").write_text(f"[core]\nexcludesFile = {tmp_path}/ignores\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    if is_users:
        Repository(tmp_path)("init", "--quiet", export.root)
    page = wiki.add_page("Guide")
    wiki.attach(page, "first.zip")
    await export(history=True)
    repository("clone", "--quiet", ".", tmp_path / "clone")
    export.root = tmp_path / "clone"
    wiki.attach(page, "second.zip")

    result = await export(history=True)

    assert sum(path.endswith(".zip") for path in Repository(export.root).files()) == (0 if is_users else 2)
    assert [each.message[:13] for each in result.warnings] == ["Git ignores 2"] * is_users


async def test_old_versions_go_through_a_filter_that_encrypts(wiki, export, outer):
    for step in ("clean", "smudge"):
        outer("config", f"filter.secret.{step}", "tr a-zA-Z n-za-mN-ZA-M")
    (outer.folder / ".gitattributes").write_text("export/** filter=secret\nexport/.git* !filter\n")
    one, two = interleaved(wiki, versions=2)
    await export(history=True)
    wiki.rename(one, "Renamed")
    wiki.delete(two)

    await export(history=True)

    patches = outer("log", "--patch", "--format=")
    assert "Line 1." not in patches and "Yvar 1." in patches
    assert len(outer.versions()) == 5 and "Page removed: Page 2" in outer.log()[-1].message
    assert outer("status", "--porcelain", "export") == ""


@pytest.mark.parametrize("fails_first", [False, True])
async def test_a_change_that_only_the_index_has_is_kept_aside(wiki, export, repository, fails_first):
    (page,) = interleaved(wiki, pages=1, versions=1)
    await export(history=True)
    path, exported = export.path(page), export.text(page)
    path.write_text(f"{exported}\nMy own words.\n")
    repository("add", path)
    path.write_text(exported)
    if fails_first:
        add_line(wiki, page)
        (lock := export.root / f".git/{repository('symbolic-ref', 'HEAD').strip()}.lock").touch()
        with pytest.raises(FolderError):
            await export(history=True)
        lock.unlink()

    result = await export(history=True)

    (copy,) = (export.root / ".crawler/edits").rglob("*.md")
    assert "My own words." in copy.read_text() and str(copy) in result.warnings[0].message
    repository.assert_sound()
