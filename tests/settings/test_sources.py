"""Which source wins, and names that are not settings."""

from pathlib import Path

import pytest

from crawler import Settings
from crawler.errors import SettingsError


def test_each_source_outranks_the_next_key_by_key(monkeypatch):
    Path("c.yaml").write_text("crawl: {concurrency: 4, max_depth: 4, rate_limit_rpm: 4, mode: full}")
    Path(".env").write_text("CRAWLER_CONCURRENCY=3\nCRAWLER_MAX_DEPTH=3\nCRAWLER_RATE_LIMIT_RPM=3\n")
    monkeypatch.setenv("CRAWLER_CONCURRENCY", "2")
    monkeypatch.setenv("CRAWLER_MAX_DEPTH", "2")
    crawl = Settings.load("c.yaml", crawl={"concurrency": 1}).crawl
    assert (crawl.concurrency, crawl.max_depth, crawl.rate_limit_rpm, crawl.mode) == (1, 2, 3, "full")


def test_no_file_is_read_unless_asked():
    Path(".env").write_text("CRAWLER_MODE=full\n")
    Path("config.yaml").write_text("crawl: {mode: full}")
    assert Settings().crawl.mode == Settings.load(env_file=None).crawl.mode == "updates"


def test_a_section_object_overrides_only_what_it_was_given(monkeypatch):
    given = Settings(confluence={"token": "t"}).confluence
    monkeypatch.setenv("CONFLUENCE_USERNAME", "ann")
    merged = Settings(confluence=given).confluence
    assert (merged.username, merged.token.get_secret_value()) == ("ann", "t")


def test_none_unsets_a_variable(monkeypatch):
    monkeypatch.setenv("CONFLUENCE_USERNAME", "ann")
    assert Settings(confluence={"username": None}).confluence.username is None


def test_a_dump_loads_again():
    settings = Settings(confluence={"token": "t", "headers": "A: b", "space": "A,B"}, output={"dir": "w"})
    assert Settings(**settings.model_dump()).model_dump() == settings.model_dump()


def test_a_token_file_outranks_a_token_from_a_lower_source(monkeypatch):
    Path(".env").write_text("CONFLUENCE_TOKEN=stale\n")
    monkeypatch.setenv("CONFLUENCE_TOKEN_FILE", "token.txt")
    site = Settings.load().confluence
    assert (site.token, site.token_file) == (None, Path("token.txt"))


def test_a_token_beside_a_token_file_is_ambiguous():
    with pytest.raises(SettingsError, match=r"confluence.token and confluence.token_file are both set"):
        Settings(confluence={"token": "t", "token_file": "token.txt"})


@pytest.mark.parametrize(
    ("typed", "intended"),
    [
        ("CRAWLER_RATE_LIMIT", "CRAWLER_RATE_LIMIT_RPM"),
        ("CRAWLER_OUTPUT", "CRAWLER_OUTPUT_DIR"),
        ("CRAWLER_CRAWL_CONCURRENCY", "CRAWLER_CONCURRENCY"),
        ("CRAWLER_EXCLUDE_RESTRICED", "CRAWLER_EXCLUDE_RESTRICTED"),
        ("CRAWLER_ATTACHMENTS__DOWNLOAD", "CRAWLER_ATTACHMENTS_DOWNLOAD"),
    ],
)
def test_a_misspelt_variable_is_an_error(monkeypatch, typed, intended):
    monkeypatch.setenv(typed, "1")
    with pytest.raises(SettingsError, match=f"{typed} is not a setting; did you mean {intended}"):
        Settings()


def test_variables_of_other_programs_break_nothing():
    lines = ["CRAWLER_PORT=80", "CONFLUENCE_EMAIL=ann", "CONFLUENCE_SSL_VERIFY=no", "CRAWLER_QUEUE_SIZE=1"]
    lines += ["CONFLUENCE_API_TOKEN=theirs", "CONFLUENCE_TOKEN=ours", "DATABASE_URL=x", "not dotenv at all"]
    Path(".env").write_text("\n".join(lines))
    assert Settings.load().notes == (
        "CRAWLER_PORT (.env line 1) is not a setting and is ignored",
        "CONFLUENCE_EMAIL (.env line 2) is not a setting and is ignored; did you mean CONFLUENCE_USERNAME?",
    )


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"crawl": {"concurency": 1}}, "crawl.concurency is not a setting; did you mean crawl.concurrency"),
        ({"token": "t"}, "token is not a section.*did you mean token.* under confluence"),
        ({"output": "wiki"}, "output must be a dict; the keys of output are dir, profile"),
    ],
)
def test_a_wrong_argument_is_an_error(sections, message):
    with pytest.raises(SettingsError, match=message):
        Settings(**sections)


def test_a_value_assigned_later_is_read_like_any_other():
    settings = Settings()
    settings.confluence.token = "secret"
    settings.crawl = {"concurrency": "3"}
    assert settings.confluence.token.get_secret_value() == "secret" and settings.crawl.concurrency == 3


@pytest.mark.parametrize("source", ["environment", ".env", "c.yaml"])
def test_credentials_stay_with_the_site_that_they_were_given_with(monkeypatch, source):
    given = {"username": "ann", "token_file": "t", "cookie": "a=b", "cloud_id": "a"}
    given |= {"headers": "X-Gate:a", "client_cert": "c", "client_key": "k", "api_url": "https://a.test/api"}
    for name, value in {"url": "a.test", **given}.items():
        if source == "environment":
            monkeypatch.setenv(f"CONFLUENCE_{name.upper()}", value)
    lines = {"url": "a.test", **given}.items()
    Path(".env").write_text("".join(f"CONFLUENCE_{k}={v}\n" for k, v in lines if source == ".env"))
    Path("c.yaml").write_text(
        "confluence:\n" + "".join(f"  {k}: {v}\n" for k, v in lines if source == "c.yaml")
    )

    other = Settings.load("c.yaml", confluence={"url": "https://b.test"})
    same = Settings.load("c.yaml", confluence={"url": "https://A.test:443/wiki"})

    assert not any(getattr(other.confluence, name) for name in given)
    assert "was given with https://a.test, and is not sent to https://b.test" in other.notes[0]
    assert all(getattr(same.confluence, name) for name in given)
