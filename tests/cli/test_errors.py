"""Each fatal error is one clear line and the contract's exit code."""

import errno
import json
import os
from pathlib import Path

import pytest

from crawler import export_space
from crawler.errors import SettingsError
from tests.scenarios.harness import files_in
from tests.simulator import faults


@pytest.fixture
def fails(site, run):
    def fails(exit_code, *arguments):
        code, out, err = run(*arguments)
        assert (code, out) == (exit_code, "")
        assert site.access.token not in err
        *before, line = err.splitlines()
        assert line.startswith("error: ")
        assert not any(earlier.startswith(("error", "Traceback")) for earlier in before)
        return line

    return fails


def test_a_bad_setting(fails, monkeypatch):
    monkeypatch.setenv("CRAWLER_CONCURRENCY", "many")
    assert fails(2) == "error: CRAWLER_CONCURRENCY must be a whole number, 1 or more"


def test_a_wrong_token(site, fails):
    site.access.token = "another-token"
    assert "CONFLUENCE_TOKEN" in fails(3)


def test_an_unknown_space(fails):
    assert "NOPE" in fails(2, "--space", "NOPE")


def test_a_target_on_another_site(site, fails):
    assert "CONFLUENCE_URL" in fails(2, f"{site.media_origin}/wiki/spaces/ENG")
    assert not site.log


def test_a_site_that_drops_every_connection(site, fails):
    site.inject(faults.reset())
    assert "127.0.0.1" in fails(1)


def test_a_site_that_stays_silent(site, fails, monkeypatch):
    monkeypatch.setenv("CRAWLER_RETRY_TIMEOUT_SECONDS", "0.02")
    site.inject(faults.hang())
    assert "127.0.0.1" in fails(1)


def test_a_login_page_in_place_of_json(site, fails):
    site.inject(faults.login_page())
    assert "CONFLUENCE_COOKIE" in fails(3)


def test_a_full_disk(fails, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", no_space)
    assert "disk is full" in fails(1)


def test_an_unwritable_folder(fails):
    Path("taken").touch()
    assert "--output" in fails(1, "--output", "taken/wiki")


def test_a_damaged_manifest_names_the_flag_that_rebuilds_it(run, fails):
    run()
    Path("output/metadata.json").write_text("{")
    assert "--rebuild" in fails(1)
    assert "Export with --rebuild" in run("verify").out
    assert run("--rebuild").code == run("verify").code == 0


@pytest.mark.parametrize("content", ['{"name": "my-module"}', '{"title": "A book", "pages": {}}', '["a"]'])
def test_another_programs_metadata_is_never_taken_for_a_damaged_manifest(fails, content):
    Path("output").mkdir()
    Path("output/metadata.json").write_text(content)
    for arguments in ([], ["--rebuild"], ["--all"], ["verify"], ["forget", "ENG"]):
        line = fails(1, *arguments)
        assert "is not an export folder" in line and "--output" in line and "--rebuild" not in line
    assert files_in(Path("output")) == {"metadata.json": content.encode()}
    assert not Path("output/.crawler").exists()


async def test_settings_given_as_a_dict_are_a_settings_error():
    with pytest.raises(SettingsError, match=r"not a dict\. Write settings=Settings\("):
        await export_space("ENG", settings={"crawl": {"concurrency": 4}})


def test_a_bug_is_one_line_without_the_signature_of_a_url(fails, run, monkeypatch):
    async def broken(*_, **__):
        raise KeyError("/file?signature=" + "abc")

    monkeypatch.setattr("crawler.cli.commands.export_space", broken)
    assert "Unexpected KeyError" in fails(1)
    verbose = run("--verbose").err
    assert "in broken" in verbose
    assert "signature=abc" not in verbose


def test_a_program_can_read_an_error(site, run):
    code, out, err = run("--space", "NOPE", "--json", "--log-format", "json")
    report, log = json.loads(out), json.loads(err.splitlines()[-1])
    assert code == report["exit_code"] == log["exit_code"] == 2
    assert report["error"] == log["message"]
    assert report["complete"] is False
