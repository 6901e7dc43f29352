"""`.env` and YAML files as people really save them."""

import traceback
from pathlib import Path

import pytest

from crawler import Settings
from crawler.errors import SettingsError

TOKEN = "a$b#c${HOME}=="
CLEAN = {
    ".env": f"CONFLUENCE_SPACE=NO,123,007\nCONFLUENCE_TOKEN={TOKEN}\nCRAWLER_SURVEY=false\n",
    "c.yaml": f"confluence:\n  space: [NO, 123, 007]\n  token: {TOKEN}\ncrawl:\n  survey: false\n",
}
HABITS = {
    "clean": lambda text: text,
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "comments and gaps": lambda text: text.replace("\n", " # café\n\n"),
    "no last newline": str.rstrip,
    "single quotes": lambda text: text.replace(TOKEN, f"'{TOKEN}'"),
    "double quotes": lambda text: text.replace(TOKEN, f'"{TOKEN}"'),
    "spaces around the sign": lambda text: text.replace("N=", "N = ").replace("token:", "token :  "),
    "export": lambda text: text.replace("CONF", "export CONF"),
}


def load(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Settings.load(name if name.endswith(".yaml") else None)


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("habit", HABITS)
def test_habits_make_no_difference(name, habit):
    settings = load(name, HABITS[habit](CLEAN[name]))
    assert settings.confluence.space == ["NO", "123", "007"]
    assert settings.confluence.token.get_secret_value() == TOKEN
    assert settings.crawl.survey is False


@pytest.mark.parametrize("key", ["NO", "123", "007", "1E3", "NULL", "~ann"])
def test_a_lone_space_key_stays_text(key):
    assert load("c.yaml", f"confluence:\n  space: {key}\n").confluence.space == [key]


@pytest.mark.parametrize(
    "text", ["", "# nothing\n", "crawl:\n", "crawl:\n  mode:\n  seeds: null\n  survey: ~\n"]
)
def test_empty_yaml_values_are_unset(text):
    assert load("c.yaml", text).model_dump() == Settings().model_dump()


def test_a_virtual_environment_named_env_is_passed_over():
    Path(".env").mkdir()
    assert Settings.load().model_dump() == Settings().model_dump()


def test_every_key_of_confluence2md(monkeypatch):
    monkeypatch.setenv("CONFLUENCE_TOKEN", "t")
    settings = load(
        "config.yaml",
        """
        confluence: {username: ann@a.example, token: "", auth_mode: scoped, cloud_id: ""}
        crawl:
          seeds:
            - https://a.example/wiki/spaces/ENG/pages/1/A,B
          max_depth: 3
          concurrency: 5
          rate_limit_rpm: 250
          queue_size: 10000
          timeout_minutes: 10
          follow_children: true
        output: {dir: ./docs}
        attachments: {download: true, max_size_mb: 0}
        retry: {max_attempts: 5, initial_backoff_ms: 1000}
        post_crawl_hook: {command: [index, --depth, 2, "", "a, b"]}
        """,
    )
    assert settings.crawl.seeds == ["https://a.example/wiki/spaces/ENG/pages/1/A,B"]
    assert (settings.crawl.max_depth, settings.crawl.follow_children) == (3, True)
    assert (settings.confluence.auth_mode, settings.confluence.cloud_id) == ("scoped", None)
    assert settings.output.dir == Path("docs")
    assert settings.post_crawl_hook.command == ["index", "--depth", "2", "", "a, b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            ".env",
            "A=b\n\n\nCRAWLER_MODE=hunter2\n",
            "CRAWLER_MODE (.env line 4) must be updates, recent or full",
        ),
        (
            ".env",
            "\nCONFLUENCE_TOKEN='hunter2\n",
            ".env line 2 cannot be read; write it as CONFLUENCE_TOKEN=",
        ),
        (".env", "CONFLUENCE_TOKEN: hunter2\n", ".env line 1 cannot be read"),
        (".env", "$env:CONFLUENCE_TOKEN='hunter2'\n", ".env line 1 cannot be read"),
        (".env", 'CRAWLER_OUTPUT_DIR="C:\\temp"\n', "put a backslash in single quotes"),
        (".env", "CONFLUENCE_TOKEN=hunter2".encode("utf-16"), "save it with the encoding UTF-8"),
        ("c.yaml", "crawl:\n  mode: hunter2\n", "crawl.mode (c.yaml line 2) must be updates, recent or full"),
        (
            "c.yaml",
            "crawl:\n  seed:\n",
            "crawl.seed (c.yaml line 2) is not a setting; did you mean crawl.seeds?",
        ),
        ("c.yaml", "crawl:\n  space: A\n", "did you mean space, indented under confluence?"),
        ("c.yaml", "confluence:\ntoken: hunter2\n", "did you mean token, indented under confluence?"),
        ("c.yaml", "atachments:\n  download: no\n", "did you mean attachments?"),
        ("c.yaml", "logging:\n  level: 1\n", "the sections are confluence, crawl, output"),
        ("c.yaml", "crawl: {}\ncrawl: {}\n", "crawl (c.yaml line 2) appears twice"),
        ("c.yaml", "confluence:\n\ttoken: hunter2\n", "not valid YAML at line 2"),
        ("c.yaml", "confluence:\n  token: *hunter2\n", "not valid YAML at line 2"),
        ("c.yaml", "confluence:\n  token: !hunter2\n", "line 2 must hold a plain value"),
        ("c.yaml", "confluence:\n  token:hunter2\n", "line 2 must be written as `key: value`"),
        ("c.yaml", "confluence: {token:hunter2}\n", "line 1 must be written as `key: value`"),
        ("c.yaml", "confluence:\n  token: [hunter2]\n", "must be one piece of text"),
        ("c.yaml", "CONFLUENCE_TOKEN=hunter2\n", "line 1 must be written as `key: value`"),
    ],
)
def test_a_fault_is_named_with_its_place_and_without_the_secret(name, content, message):
    with pytest.raises(SettingsError) as caught:
        load(name, content)
    assert message in str(caught.value)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_named_file_must_exist():
    with pytest.raises(SettingsError, match=r"Cannot read nowhere.yaml: No such file"):
        Settings.load("nowhere.yaml")
