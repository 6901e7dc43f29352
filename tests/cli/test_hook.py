"""The program that runs after an export."""

import json
from pathlib import Path

import pytest

from crawler import Settings, export_space
from tests.scenarios.harness import in_memory


@pytest.fixture
def hook(site, monkeypatch):
    return lambda *command: monkeypatch.setenv("CRAWLER_POST_CRAWL_HOOK_COMMAND", json.dumps(command))


def test_it_learns_of_the_export_but_not_of_the_token(wiki, site, run, hook):
    site.break_body(wiki.find("Notes"))
    hook("sh", "-c", 'env; cp "$EXPORT_REPORT" seen.json')
    code, out, err = run("--json")
    assert json.loads(out) == json.loads(Path("seen.json").read_bytes())
    assert code == 4
    assert {"EXPORT_EXIT_CODE=4", f"EXPORT_DIR={Path.cwd() / 'output'}"} <= set(err.splitlines())
    assert site.access.token not in err


@in_memory
def test_no_shell_reads_its_arguments(run, hook):
    hook("touch", "$HOME; a b")
    run()
    assert Path("$HOME; a b").exists()


@pytest.mark.parametrize("arguments", [["--dry-run"], ["validate"], ["--space", "NOPE"]])
def test_it_runs_only_after_a_real_export(run, hook, arguments):
    hook("touch", "ran")
    run(*arguments)
    assert not Path("ran").exists()


async def test_the_library_never_runs_it(hook):
    hook("touch", "ran")
    assert (await export_space(settings=Settings())).complete
    assert not Path("ran").exists()


@in_memory
@pytest.mark.parametrize(("program", "cause"), [("false", "exit code 1"), ("./absent", "did not start")])
def test_its_failure_is_told_and_leaves_the_exit_code(run, hook, program, cause):
    hook(program)
    code, _, err = run("--quiet")
    assert code == 0
    assert err.startswith(f"error: The hook {program} ")
    assert cause in err


@in_memory
def test_after_the_deletion_guard_come_the_summary_the_report_and_the_hook(wiki, run, hook):
    run()
    for page in wiki.pages():
        wiki.delete(page)
    hook("sh", "-c", 'echo "$EXPORT_EXIT_CODE" > code; cp "$EXPORT_REPORT" seen.json')
    code, out, err = run("--json")
    assert (code, Path("code").read_text()) == (1, "1\n") and "--allow-mass-delete" in err
    assert json.loads(out) == json.loads(Path("seen.json").read_bytes()) and not json.loads(out)["complete"]
    assert "The export is not complete." in run("-qq").out
    assert "3 pages removed" in run("--allow-mass-delete").out
