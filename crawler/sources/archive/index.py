"""The temporary SQLite file that every form of export is read into, since records come in any order."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import msgspec

from crawler.errors import CrawlerError, SettingsError
from crawler.sources.archive.container import READ_ERRORS, Container, Member, UnreadableError, open_container
from crawler.sources.archive.descriptor import Descriptor

Record = tuple[str, dict[str, str]]
"""A table's name, and a row's values by column. An empty value is left out."""

CONTENT_KINDS = {
    name.upper(): name
    for name in ("page", "blogpost", "comment", "attachment", "folder", "whiteboard", "database", "embed")
}
WIKI_MARKUP, PLUGIN_DATA, STORAGE, HTML = "0", "1", "2", "html"

_TABLES = {
    "export": "written",
    "space": "id PRIMARY KEY, key, name, home, type, status, description",
    # `original` is set on an old version and on a draft. `owner` holds a comment or an attachment.
    "content": "id PRIMARY KEY, kind, title, version INTEGER, status, original, space, parent, "
    "position INTEGER, owner, creator, created, modifier, modified, message, size INTEGER, media_type, "
    "adf_body",
    "body": "content, type, text",
    "adf": "id PRIMARY KEY, text",
    "property": "id PRIMARY KEY, content, name, value",
    "property_link": "property PRIMARY KEY, content",
    "label": "id PRIMARY KEY, name, namespace",
    "labelling": "label, content",
    "restriction": "id, type, content",
    "permission": "restriction, user, group_name, group_id",
    "space_permission": "space, type, user, group_name, group_id, everyone, active",
    "user": "key PRIMARY KEY, login COLLATE NOCASE, account, email",
    "profile": "login COLLATE NOCASE PRIMARY KEY, name, email",
    "file": "attachment, version INTEGER, name, size INTEGER, packed_size INTEGER",
}
_COLUMNS = {table: [column.split()[0] for column in text.split(",")] for table, text in _TABLES.items()}
_INSERTS = {
    table: f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(columns))})"
    for table, columns in _COLUMNS.items()
}
_PROPERTIES = frozenset(
    {"inline-comment", "inline-original-selection", "status", "isFolder"}
    | {"FILESIZE", "MEDIA_TYPE", "FILESTORE_ID"}
)
# These end up in the names of files.
_IDS = {"space": ("id",), "content": ("id", "space", "parent")}
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_NUMBERED_FILE = re.compile(r"attachments/[0-9]+/([0-9]+)/([0-9]{1,9})")

# With its status alone, an old version would pass for a page. With no space, it is one that lost its page.
FINISH = """
    CREATE VIEW live AS
        SELECT * FROM content WHERE original IS NULL AND ifnull(status, 'current') IN ('current', 'archived');
    CREATE VIEW node AS
        SELECT * FROM live WHERE kind NOT IN ('comment', 'attachment') AND space IS NOT NULL;
    UPDATE property SET content = (SELECT content FROM property_link WHERE property = id)
        WHERE content IS NULL;
    UPDATE content SET kind = 'folder' WHERE kind = 'page'
        AND id IN (SELECT content FROM property WHERE name = 'isFolder' AND value = 'true');
    UPDATE content SET version = NULL WHERE typeof(version) NOT IN ('integer', 'null');
    UPDATE content SET position = NULL WHERE typeof(position) NOT IN ('integer', 'null') OR position < 0;
    CREATE INDEX content_by_space ON content (space) WHERE space IS NOT NULL;
    CREATE INDEX content_by_owner ON content (owner) WHERE owner IS NOT NULL;
    CREATE INDEX content_by_parent ON content (parent) WHERE parent IS NOT NULL;
    CREATE INDEX content_by_original ON content (original) WHERE original IS NOT NULL;
    CREATE INDEX body_by_content ON body (content);
    CREATE INDEX property_by_content ON property (content);
    CREATE INDEX labelling_by_content ON labelling (content);
    CREATE INDEX restriction_by_content ON restriction (content);
    CREATE INDEX permission_by_restriction ON permission (restriction);
    CREATE INDEX space_permission_by_space ON space_permission (space);
    CREATE INDEX user_by_login ON user (login);
    CREATE INDEX user_by_account ON user (account);
    CREATE INDEX file_by_attachment ON file (attachment);
"""


class _Typed(msgspec.Struct):
    type: str


def is_adf(text: str) -> bool:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text, type=_Typed).type == "doc"
    return False


def read_export(
    path: Path, stack: ExitStack, on_progress: Callable[[int, int], None]
) -> tuple[sqlite3.Connection, Container, Descriptor]:
    """Blocking. Leaves all that a run will ask for in the index, which stays open as long as `stack`."""
    try:
        container = stack.enter_context(open_container(path, on_progress))
        index = stack.enter_context(closing(create_index()))
        said: Descriptor = import_module(f"{__package__}.{container.form}").read(container, index)
        index.executescript(FINISH)
        _add_missing_spaces(index, said)
        _drop_mentioned_spaces(index, said)
        return index, container, _completed(index, said)
    except UnreadableError as error:
        raise SettingsError(f"{path} {error}") from None
    except READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise SettingsError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        raise SettingsError(f"{path} is cut short or damaged ({error}). Download or copy it again.") from None


@contextmanager
def explained_index(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise CrawlerError(
            f"The temporary index of {path} cannot be written: {error}. "
            "Set TMPDIR to a folder with room for the export's unpacked text."
        ) from None


def create_index() -> sqlite3.Connection:
    """With no name, SQLite makes a private temporary file that is gone even if the process is killed."""
    index = sqlite3.connect("", check_same_thread=False)
    index.row_factory = sqlite3.Row
    index.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
    for table, columns in _TABLES.items():
        index.execute(f"CREATE TABLE {table} ({columns})")
    return index


def add_records(index: sqlite3.Connection, records: Iterable[Record]) -> None:
    for table, row in records:
        if table == "body" and row.get("type") == PLUGIN_DATA:
            row.pop("text", None)
        elif table == "property" and row.get("name") not in _PROPERTIES:
            continue
        elif table in _IDS:
            _check_ids(row, _IDS[table])
        index.execute(_INSERTS[table], [*map(row.get, _COLUMNS[table])])


def file_record(member: Member, attachment_id: str, version: str) -> Record:
    """Says where the bytes of one version of an attachment lie."""
    sizes = {"size": str(member.size), "packed_size": str(member.packed_size)}
    return "file", {"attachment": attachment_id, "version": version, "name": member.name, **sizes}


def add_numbered_files(index: sqlite3.Connection, container: Container) -> None:
    """The attachments of the XML and CSV forms, which are named by their ids and versions."""
    found = ((member, _NUMBERED_FILE.fullmatch(member.name)) for member in container.members("attachments/"))
    add_records(index, (file_record(member, match[1], match[2]) for member, match in found if match))


def _check_ids(row: dict[str, str], columns: Iterable[str]) -> None:
    for column in columns:
        if (column in row or column == "id") and not _SAFE_ID.fullmatch(value := row.get(column, "")):
            raise _unsafe("an id", value)
    if "/" in row.get("key", ""):
        raise _unsafe("a space key", row["key"])


def _unsafe(what: str, value: str) -> UnreadableError:
    return UnreadableError(
        f"has {what} that Confluence does not write, and that is not safe in a file name: "
        f"{value[:40]!a}. Export it again."
    )


def _add_missing_spaces(index: sqlite3.Connection, said: Descriptor) -> None:
    """A file that was trimmed by hand can lack its space. Its pages are not to be lost for that."""
    index.execute("DELETE FROM space WHERE key IS NULL")
    missing = index.execute("SELECT DISTINCT space FROM node WHERE space NOT IN (SELECT id FROM space)")
    for (space_id,) in missing.fetchall():
        taken = index.execute("SELECT 1 FROM space WHERE key = ?", (said.space_key,)).fetchone()
        key = said.space_key if said.space_key and not taken else space_id
        index.execute("INSERT INTO space (id, key) VALUES (?, ?)", (space_id, key))
    if not index.execute("SELECT 1 FROM space").fetchone():
        raise UnreadableError("holds no space and no page. Export it again.")


def _drop_mentioned_spaces(index: sqlite3.Connection, said: Descriptor) -> None:
    """A space that comes without any content beside the one that was exported is not known to be empty."""
    has_content = "id IN (SELECT space FROM content WHERE space IS NOT NULL)"
    if said.export_type != "all" and index.execute(f"SELECT 1 FROM space WHERE {has_content}").fetchone():
        index.execute(f"DELETE FROM space WHERE NOT {has_content} AND key != ?", (said.space_key,))


def _completed(index: sqlite3.Connection, said: Descriptor) -> Descriptor:
    """The descriptor can be absent, and the records tell most of what it would."""
    written, has_accounts, spaces = index.execute(
        "SELECT (SELECT written FROM export), (SELECT count(account) FROM user), (SELECT count(*) FROM space)"
    ).fetchone()
    return replace(
        said,
        export_type=said.export_type or ("all" if spaces > 1 else "space"),
        cloud=said.cloud or bool(has_accounts),
        written=written or said.written or index.execute("SELECT max(modified) FROM content").fetchone()[0],
    )
