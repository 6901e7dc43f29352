"""Values as people type them."""

import traceback
from operator import attrgetter
from pathlib import Path

import pytest

from crawler import Settings
from crawler.errors import SettingsError
from crawler.settings.entries import VARIABLES

PAGE = "https://a.example/wiki/spaces/ENG/pages/1"


@pytest.mark.parametrize(
    ("variable", "typed", "expected"),
    [
        ("CONFLUENCE_URL", " a.atlassian.net\r", "https://a.atlassian.net"),
        ("CONFLUENCE_URL", '"http://127.0.0.1:8090/confluence"', "http://127.0.0.1:8090/confluence"),
        ("CONFLUENCE_USERNAME", "“o'neil@a.example”", "o'neil@a.example"),
        ("CONFLUENCE_SPACE", "ENG, OPS,,~ann@a.example,", ["ENG", "OPS", "~ann@a.example"]),
        ("CONFLUENCE_SPACE", '"ENG", "007"', ["ENG", "007"]),
        ("CONFLUENCE_SPACE", "ENG\nOPS", ["ENG", "OPS"]),
        ("CONFLUENCE_SPACE", f"{PAGE}/Plan,+do,ENG,{PAGE}, NO", [f"{PAGE}/Plan,+do", "ENG", PAGE, "NO"]),
        ("CONFLUENCE_SPACE", f'["{PAGE}/A,B", 123]', [f"{PAGE}/A,B", "123"]),
        (
            "CONFLUENCE_ALIASES",
            "http://a.example/wiki,b.example,",
            ["http://a.example/wiki", "https://b.example"],
        ),
        ("CRAWLER_EXCLUDE_SPACES", "'~*,TMP'", ["~*", "TMP"]),
        ("CRAWLER_MARKDOWN_MACROS", "Team-Tip = tip, banner=DROP,", {"team-tip": "tip", "banner": "drop"}),
        ("CRAWLER_MARKDOWN_MACROS", '{"wrapper": "body"}', {"wrapper": "body"}),
        ("CRAWLER_MODE", " Full ", "full"),
        ("CRAWLER_SURVEY", "No ", False),
        ("CRAWLER_SURVEY", '""', True),
        ("CRAWLER_CONCURRENCY", "'4'", 4),
        ("CRAWLER_CONCURRENCY", "", 16),
        ("CRAWLER_EXCLUDE_LABELS", "Draft,old", ["draft", "old"]),
        ("CRAWLER_OUTPUT_DIR", "~/wiki", Path.home() / "wiki"),
        ("CRAWLER_ATTACHMENTS_MAX_SIZE_MB", "0.5", 0.5),
        ("CRAWLER_ATTACHMENTS_EXCLUDE_TYPES", "MP4,.mov,*.avi,video/*", ["mp4", ".mov", "avi", "video/*"]),
        ("CRAWLER_POST_CRAWL_HOOK_COMMAND", "run 'a b' c,d", ["run", "a b", "c,d"]),
        ("CRAWLER_POST_CRAWL_HOOK_COMMAND", '["run", " a", 5]', ["run", " a", "5"]),
    ],
)
def test_a_variable_is_understood(monkeypatch, variable, typed, expected):
    monkeypatch.setenv(variable, typed)
    assert attrgetter(str(VARIABLES[variable]))(Settings()) == expected


@pytest.mark.parametrize(
    "typed",
    [
        "X-Id: a;b=1, c; X-From: https://a.example",
        "X-Id:a;b=1, c,X-From:https://a.example",
        "X-Id: a;b=1, c\nX-From: https://a.example\n",
        '{"X-Id": "a;b=1, c", "X-From": "https://a.example"}',
    ],
)
def test_headers(monkeypatch, typed):
    monkeypatch.setenv("CONFLUENCE_HEADERS", typed)
    headers = {name: value.get_secret_value() for name, value in Settings().confluence.headers.items()}
    assert headers == {"X-Id": "a;b=1, c", "X-From": "https://a.example"}


@pytest.mark.parametrize(
    ("variable", "typed", "advice"),
    [
        ("CRAWLER_CONCURRENCY", "hunter2", "a whole number, 1 or more"),
        ("CRAWLER_RATE_LIMIT_RPM", "0", "a whole number, 1 or more"),
        ("CRAWLER_RETRY_TIMEOUT_SECONDS", "nan", "a number above 0"),
        ("CRAWLER_ATTACHMENTS_MAX_SIZE_MB", "10MB", "a number, 0 or more"),
        ("CRAWLER_SURVEY", "hunter2", "true or false"),
        ("CRAWLER_OUTPUT_PROFILE", "hunter2", "flat, tree, mkdocs, obsidian"),
        ("CRAWLER_ATTACHMENTS_EXCLUDE_TYPES", "mp4 mov", "mp4,video/*"),
        ("CRAWLER_POST_CRAWL_HOOK_COMMAND", "run 'hunter2", '["program", "argument"]'),
        ("CRAWLER_OUTPUT_DIR", "$HOME/wiki", "write the value itself"),
        ("CONFLUENCE_URL", "ftp://a.example", "https://example.atlassian.net"),
        ("CONFLUENCE_URL", "https:/a.example", "https://example.atlassian.net"),
        ("CONFLUENCE_URL", "https://<site>.atlassian.net", "https://example.atlassian.net"),
        ("CONFLUENCE_URL", "https://a.example:hunter2", "https://example.atlassian.net"),
        ("CONFLUENCE_URL", "https://ann:hunter2@a.example", "set CONFLUENCE_USERNAME and CONFLUENCE_TOKEN"),
        ("CONFLUENCE_ALIASES", "a.example,ftp://hunter2", "https://example.atlassian.net"),
        ("CONFLUENCE_ALIASES", "a.example;hunter2.example", "commas"),
        ("CONFLUENCE_ALIASES", "https://a.example/wiki https://hunter2.example", "commas"),
        ("CRAWLER_EXCLUDE_SPACES", "~* hunter2", "~*,TMP"),
        ("CRAWLER_EXCLUDE_SPACES", "~*;hunter2", "~*,TMP"),
        ("CRAWLER_EXCLUDE_SPACES", "https://a.example/wiki/spaces/hunter2", "space keys"),
        ("CRAWLER_ALL", "true", "CRAWLER_ALL_SPACES"),
        ("CRAWLER_MARKDOWN_MACROS", "hunter2", "team-tip=tip"),
        ("CRAWLER_MARKDOWN_MACROS", "a=tip b=hunter2", "team-tip=tip"),
        ("CRAWLER_MARKDOWN_MACROS", '{"hunter2": null}', "team-tip=tip"),
        ("CRAWLER_MARKDOWN_MACROS", "hunter2=tip,hunter2=drop", "two rules"),
        ("CONFLUENCE_CLOUD_ID", "../hunter2", "tenant_info"),
        ("CONFLUENCE_SPACE", "[ENG, OPS]", "a,b"),
        ("CONFLUENCE_TOKEN", "hunter2\nmore", "one line"),
        ("CONFLUENCE_TOKEN", "${OTHER}", "write the value itself"),
        ("CONFLUENCE_HEADERS", "X-Id=hunter2", "Name: value"),
        ("CONFLUENCE_HEADERS", "Bearer hunter2:1", "Name: value"),
    ],
)
def test_a_bad_value_names_the_variable_and_what_to_write(monkeypatch, variable, typed, advice):
    monkeypatch.setenv(variable, typed)
    with pytest.raises(SettingsError) as caught:
        Settings()
    [line] = str(caught.value).splitlines()
    assert line.startswith(f"{variable} ")
    assert advice in line
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None


def test_all_bad_values_are_named_at_once():
    with pytest.raises(SettingsError, match=r"confluence.space must be a list.*; crawl.mode must be updates"):
        Settings(confluence={"space": [None]}, crawl={"mode": "fast"})


def test_a_section_tells_a_given_value_from_its_default(monkeypatch):
    monkeypatch.setenv("CRAWLER_OUTPUT_NAMES", "ids")
    monkeypatch.setenv("CRAWLER_OUTPUT_PROFILE", "")
    assert Settings(output={"redirects": False}).output.model_fields_set == {"names", "redirects"}


def test_secrets_are_masked():
    settings = Settings(confluence={"token": "hunter2", "cookie": "a=hunter2", "headers": {"A": "hunter2"}})
    assert "hunter2" not in repr(settings) + settings.model_dump_json()
