"""From Cloud's CSV files, one for each table of its database, to the index's records."""

import csv
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from crawler.sources.archive.container import MAX_RECORD_BYTES, Container, UnreadableError, record_too_large
from crawler.sources.archive.descriptor import Descriptor, read_descriptor
from crawler.sources.archive.index import CONTENT_KINDS, Record, add_numbered_files, add_records

# For each file, its table and the heading of each column. No other file or column is read.
_FILES: dict[str, tuple[str, dict[str, str]]] = {
    "spaces.csv": (
        "space",
        {
            "id": "spaceid",
            "key": "spacekey",
            "name": "spacename",
            "home": "homepage",
            "type": "spacetype",
            "status": "spacestatus",
            "description": "spacedescid",
        },
    ),
    "content.csv": (
        "content",
        {
            "id": "contentid",
            "kind": "contenttype",
            "title": "title",
            "version": "version",
            "status": "content_status",
            "original": "prevver",
            "space": "spaceid",
            "parent": "parentid",
            "parent_comment": "parentcommentid",
            "position": "child_position",
            "owner": "pageid",
            "creator": "creator",
            "created": "creationdate",
            "modifier": "lastmodifier",
            "modified": "lastmoddate",
            "message": "versioncomment",
        },
    ),
    "bodycontent.csv": ("body", {"content": "contentid", "type": "bodytypeid", "text": "body"}),
    "contentproperties.csv": (
        "property",
        {
            "id": "propertyid",
            "content": "contentid",
            "name": "propertyname",
            "value": "stringval",
            "number": "longval",
        },
    ),
    "label.csv": ("label", {"id": "labelid", "name": "name", "namespace": "namespace"}),
    "content_label.csv": ("labelling", {"label": "labelid", "content": "contentid"}),
    "content_perm_set.csv": ("restriction", {"id": "id", "type": "cont_perm_type", "content": "content_id"}),
    "content_perm.csv": (
        "permission",
        {
            "restriction": "cps_id",
            "user": "username",
            "group_name": "groupname",
            "group_id": "external_group_id",
        },
    ),
    "spacepermissions.csv": (
        "space_permission",
        {
            "space": "spaceid",
            "type": "permtype",
            "user": "permusername",
            "group_name": "permgroupname",
            "group_id": "externalgroupid",
            "everyone": "permalluserssubject",
            "active": "active",
        },
    ),
    "user_mapping.csv": ("user", {"key": "user_key", "login": "username", "account": "aaid"}),
}
_REQUIRED = {"spaces.csv": "spacekey", "content.csv": "contenttype", "bodycontent.csv": "body"}
_FIELD_LIMIT_LOCK = threading.Lock()


def read(container: Container, index: sqlite3.Connection) -> Descriptor:
    container.expect(map(container.top_files.get, _FILES))
    said = read_descriptor(container)
    for name, (table, headings) in _FILES.items():
        if member := container.top_files.get(name):
            with container.text(member) as stream, _long_fields():
                add_records(index, _records(name, stream, table, headings))
        elif name in _REQUIRED:
            raise UnreadableError(f"is not a whole export: it has no {name}. Export or download it again.")
    add_numbered_files(index, container)
    return said


def _records(name: str, stream: IO[str], table: str, headings: dict[str, str]) -> Iterator[Record]:
    rows = _rows(name, stream)
    header = [heading.lower() for heading in next(rows, [])]
    if name in _REQUIRED and _REQUIRED[name] not in header:
        raise UnreadableError(f"has a {name} without the column {_REQUIRED[name]}. Export it again.")
    places = {column: header.index(heading) for column, heading in headings.items() if heading in header}
    for fields in rows:
        if len(fields) != len(header):
            raise _damaged(name, f"a row has {len(fields)} fields, not {len(header)}")
        row = {column: fields[place] for column, place in places.items() if fields[place]}
        for column, other_spelling in (("parent", "parent_comment"), ("value", "number")):
            if other_spelling in row:
                row.setdefault(column, row[other_spelling])
        if table == "content":
            row["kind"] = CONTENT_KINDS.get(row.get("kind", "").upper(), "")
        if row.get("kind") != "":
            yield table, row


def _rows(name: str, stream: IO[str]) -> Iterator[list[str]]:
    unfinished = 0

    def lines() -> Iterator[str]:
        nonlocal unfinished
        while line := stream.readline(MAX_RECORD_BYTES + 1):
            if (unfinished := unfinished + len(line)) > MAX_RECORD_BYTES:
                raise record_too_large(name)
            yield line

    try:
        for fields in csv.reader(lines(), strict=True):
            unfinished = 0
            if fields:
                yield fields
    except csv.Error as error:
        raise _damaged(name, str(error)) from None


def _damaged(name: str, cause: str) -> UnreadableError:
    return UnreadableError(
        f"has a {name} that is cut short or damaged ({cause}). Export or download it again."
    )


@contextmanager
def _long_fields() -> Iterator[None]:
    """The limit of 128 kB is one for the whole process, so the program that hosts us gets its own back."""
    with _FIELD_LIMIT_LOCK:
        before = csv.field_size_limit(MAX_RECORD_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(before)
