"""What the commits say, and reading that back. The log is the only record, so a fresh clone knows as much."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import quote

from msgspec import Struct, field

from crawler.history.git import EXPORTER, Commit, Repository
from crawler.model import Author, Value, Version

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ADDRESS = re.compile(r"[^\s<>@]+@[^\s<>@]+")
_NO_BRACKETS = str.maketrans("<>", "()")
_VERSION = re.compile(r"^Confluence-Page: (\S+)\nConfluence-Version: ([0-9]+)$", re.MULTILINE)
_UNREAD = re.compile(r"^Confluence-Unread: (\S+) ([0-9]+)$", re.MULTILINE)
_FROM_ZIP = "Confluence-Source: export"
_NO_AUTHORS = "Confluence-Blame: ignore"
_USERS_REPOSITORY = "Confluence-Repository: the user's"

MOVE = Commit("Move pages, so that Git can follow them\n")
REWRITE = Commit(f"Move pages, and update links and other generated text\n\n{_NO_AUTHORS}\n")


class LastVersion(Version, frozen=True):
    """The last that is committed of a page, with only its number and time."""

    commit_id: str = ""
    zone_may_differ: bool = False
    """An export zip's times can be off by whole time zones, as it need not say in which they are."""


class ReadyVersion(Value, frozen=True):
    page_id: str
    version: Version
    """With a time and a title, and without its body."""
    author: Author | None
    from_zip: bool
    follows_a_commit: bool


class Log(Struct):
    last: dict[str, LastVersion] = field(default_factory=dict)
    """By page id."""
    unread: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By page id and number: in how many runs the site could not give a version that is still to come."""
    rewrites: list[str] = field(default_factory=list)
    """The commits that blame should skip, newest first."""
    is_users: bool = False
    """Whether someone else than the export made the repository."""


def read_log(repository: Repository) -> Log:
    """Of the commits that touch the folder, as a repository may hold several exports. Blocking."""
    log = Log(is_users=bool(repository.prefix))
    if not repository.tip:
        return log
    within = ("--full-history", "--", ".") if repository.prefix else ("--",)
    form = "--format=%P%n%at%n%cn <%ce>%n%B%x00"
    for record in repository.git.records(
        "rev-list", "--topo-order", "--encoding=UTF-8", form, repository.tip, *within
    ):
        if not (text := record.decode(errors="replace").lstrip("\n")):
            continue
        heading, parents, seconds, committer, message = text.split("\n", 4)
        commit_id = heading.removeprefix("commit ")
        # Only the last paragraph holds trailers, as the rest is a user's text.
        trailers = message.rstrip().rpartition("\n\n")[2]
        lines = trailers.split("\n")
        if (found := _VERSION.search(trailers)) and found[1] not in log.last:
            time = f"{datetime.fromtimestamp(int(seconds or 0), UTC):%Y-%m-%dT%H:%M:%SZ}"
            log.last[found[1]] = LastVersion(
                int(found[2]), time, "", commit_id=commit_id, zone_may_differ=_FROM_ZIP in lines
            )
        log.unread.update((page, int(n)) for page, n in _UNREAD.findall(trailers) if page not in log.last)
        log.rewrites += [commit_id] * (_NO_AUTHORS in lines)
        log.is_users |= _USERS_REPOSITORY in lines or (not parents and committer != EXPORTER)
    return log


def of_version(ready: ReadyVersion) -> Commit:
    version = ready.version
    # An HTML export has no versions, so it does not say whether this text was the first.
    verb = {0: "Edit" if ready.follows_a_commit else "Add", 1: "Create"}.get(version.number, "Edit")
    comment = _CONTROLS.sub("", "\n".join(version.message.splitlines())).strip()
    words = comment or f"{verb} {_one_line(version.title) or 'an untitled page'}"
    message = f"{words}\n\nConfluence-Page: {ready.page_id}\nConfluence-Version: {version.number}\n"
    if ready.from_zip:
        message += f"{_FROM_ZIP}\n"
    return Commit(message, _identity(version.author_id, ready.author), _seconds(version.created_at))


def of_the_rest(events: Iterable[str], unread: Iterable[tuple[str, int]], *, is_users: bool) -> Commit:
    """The commit that ends a run. `is_users` records that, for a log that does not show it yet."""
    trailers = [f"Confluence-Unread: {page_id} {number}" for page_id, number in sorted(unread)]
    trailers += [_USERS_REPOSITORY] * is_users
    paragraphs = ("Update the export from Confluence", "\n".join(map(_one_line, events)), "\n".join(trailers))
    return Commit("\n\n".join(filter(None, paragraphs)) + "\n")


def _identity(user_id: str, author: Author | None) -> str:
    name = _one_line(author.name if author else "") or _one_line(user_id) or "Anonymous"
    address = _one_line(author.email if author else "")
    if not _ADDRESS.fullmatch(address):
        address = f"{quote(user_id.replace(':', '.'), safe='') or 'anonymous'}@confluence.invalid"
    return f"{name.translate(_NO_BRACKETS)} <{address}>"


def _one_line(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", text).split())


def _seconds(time: str) -> int:
    """Git has no time before 1970."""
    try:
        return max(int(datetime.fromisoformat(time).timestamp()), 0)
    except ValueError:
        return 0
