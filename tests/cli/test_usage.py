"""Help, wrong flags, and a first run with nothing set."""

import re
from pathlib import Path

import pytest

from crawler import __version__
from crawler.cli.arguments import command

MANUAL = Path(__file__).parents[2] / "docs" / "command.md"


def test_help_is_short_and_shows_an_example(start):
    lines = start("--help").communicate()[0].decode().splitlines()
    assert len(lines) <= 36
    assert max(map(len, lines)) <= 80
    assert "https://example.atlassian.net/wiki/spaces/ENG" in lines[-1]


def test_version(run):
    assert run("--version") == (0, f"confluence-crawler {__version__}\n", "")


def imported(process):
    log = process.communicate()[1].decode()
    assert process.returncode == 0
    return set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_an_answer_at_once_loads_nothing_heavy(start, flag):
    modules = imported(start(flag, python=["-X", "importtime"]))
    assert modules & {"click", "aiohttp", "pydantic", "rich", "asyncio"} == {"click"}


def test_rich_is_not_loaded_off_a_terminal(site, start):
    assert imported(start(python=["-X", "importtime"])) & {"aiohttp", "rich"} == {"aiohttp"}


def test_the_manual_lists_every_flag():
    flags = [param.opts[-1] for param in command.params if param.opts[-1].startswith("--")]
    assert re.findall(r"^\| (?:`-\w`, )?`(--[\w-]+)", MANUAL.read_text("utf-8"), re.MULTILINE) == flags


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--token", "hunter2"], "set CONFLUENCE_TOKEN"),
        (["--token=hunter2"], "set CONFLUENCE_TOKEN"),
        (["--rate-limit", "5"], "set CRAWLER_RATE_LIMIT_RPM"),
        (["--dryrun"], "--dry-run"),
        (["--mode", "fast"], "'recent', 'full'"),
        (["--space", ""], "--space is empty"),
        (["--output", ""], "--output is empty"),
        (["-q", "-v"], "not both"),
        (["verfy"], "Write verify"),
        (["verify", "wiki"], "--output"),
        (["export", "ENG"], "--space KEY"),
        (["--config", "absent.yaml"], "Cannot read absent.yaml"),
    ],
)
def test_a_usage_error_is_one_line(run, arguments, advice):
    code, out, err = run(*arguments)
    [line] = err.splitlines()
    assert (code, out) == (2, "")
    assert advice in line
    assert "hunter2" not in line


@pytest.mark.parametrize("arguments", [[], ["validate"]])
def test_with_no_settings_everything_to_set_is_named(run, arguments):
    code, _, err = run(*arguments)
    assert code == 2
    assert re.findall(r"CONFLUENCE_(\w+)", err.splitlines()[0]) == ["URL", "SPACE", "USERNAME", "TOKEN"]
    assert "--all" in err and "--config" not in err
    assert not list(Path().iterdir())


def test_a_config_file_in_the_folder_is_suggested(run):
    Path("config.yaml").touch()
    assert "--config config.yaml" in run().err


@pytest.mark.parametrize("variable", ["CONFLUENCE_URL", "CONFLUENCE_SPACE", "CONFLUENCE_TOKEN"])
def test_one_missing_setting_is_one_line(site, run, monkeypatch, variable):
    monkeypatch.delenv(variable)
    code, _, err = run()
    [line] = err.splitlines()
    assert code == 2
    assert line.startswith(f"error: Set {variable} to ")


def test_another_tools_name_for_the_token_is_pointed_out(run, monkeypatch):
    monkeypatch.setenv("CONFLUENCE_API_TOKEN", "hunter2")
    assert "CONFLUENCE_API_TOKEN is not a setting and is ignored; did you mean CONFLUENCE_TOKEN?" in run().err
