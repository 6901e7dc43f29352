"""From `entities.xml` to the index's records."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import IO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

from crawler.sources.archive.container import (
    ADVICE,
    MAX_RECORD_BYTES,
    MAX_RECORD_ELEMENTS,
    Container,
    UnreadableError,
    record_too_large,
)
from crawler.sources.archive.descriptor import Descriptor, read_descriptor
from crawler.sources.archive.index import CONTENT_KINDS, Record, add_numbered_files, add_records, is_adf

NAME = "entities.xml"

_ROOT = "hibernate-generic"
_CHUNK_CHARACTERS = 256 * 1024
# Confluence writes these as users typed them, although XML forbids them.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))


def _columns(**names: str) -> dict[str, str]:
    return {name: column for column, spellings in names.items() for name in spellings.split()}


_CONTENT = _columns(
    id="id",
    title="title fileName",
    version="version attachmentVersion",
    status="contentStatus",
    original="originalVersion originalVersionId",
    space="space",
    parent="parent",
    position="position",
    owner="containerContent owner content page",
    creator="creator creatorName",
    created="creationDate",
    modifier="lastModifier lastModifierName",
    modified="lastModificationDate",
    message="versionComment",
    size="fileSize",
    media_type="contentType",
    adf_body="adfContentBodies",
    is_folder="isFolder",
)
# For each class, its table and the column of each property. Site exports also hold passwords, keys and
# settings, so whatever is not named here is passed over.
_CLASSES: dict[str, tuple[str, dict[str, str]]] = {
    **dict.fromkeys(("Page", "BlogPost", "Comment", "Attachment"), ("content", _CONTENT)),
    "Space": (
        "space",
        _columns(id="id", key="key", name="name", home="homePage", type="spaceType", status="spaceStatus")
        | {"description": "description"},
    ),
    "BodyContent": ("body", _columns(content="content", type="bodyType", text="body")),
    "ContentProperty": (
        "property",
        _columns(id="id", content="content", name="name", value="stringValue longValue"),
    ),
    "Label": ("label", _columns(id="id", name="name", namespace="namespace")),
    "Labelling": ("labelling", _columns(label="label", content="content")),
    "ContentPermissionSet": ("restriction", _columns(id="id", type="type", content="owningContent")),
    "ContentPermission": (
        "permission",
        _columns(
            restriction="owningSet",
            user="userSubject userName",
            group_name="groupName",
            group_id="externalGroupId",
        ),
    ),
    "SpacePermission": (
        "space_permission",
        _columns(
            space="space",
            type="type",
            user="userSubject userName",
            group_name="group",
            group_id="externalGroupId",
            everyone="allUsersSubject",
            active="active",
        ),
    ),
    "ConfluenceUserImpl": (
        "user",
        _columns(key="key", login="name", account="atlassianAccountId", email="email"),
    ),
    "InternalUser": ("profile", _columns(login="name", name="displayName", email="emailAddress")),
    "DefaultHibernateUser": ("profile", _columns(login="name", name="fullName", email="email")),
}


def read(container: Container, index: sqlite3.Connection) -> Descriptor:
    container.expect([entities := container.top_files[NAME]])
    said = read_descriptor(container)
    with container.text(entities) as stream:
        add_records(index, _records(stream))
    add_numbered_files(index, container)
    return said


def _records(stream: IO[str]) -> Iterator[Record]:
    try:
        for element in _elements(stream):
            if (name := element.get("class", "")) in _CLASSES:
                table, row = _record(element, name)
                yield table, row
                if row.get("is_folder") == "true":
                    yield "property", {"content": row.get("id", ""), "name": "isFolder", "value": "true"}
                if name in ("Page", "Comment", "Attachment"):
                    yield from _property_links(element, row.get("id", ""))
            elif name.lower().startswith("adf"):
                yield from _adf_documents(element)
            elif element.tag == _ROOT:
                yield "export", {"written": element.get("datetime", "")}
    except (ParseError, expat.ExpatError) as error:
        raise UnreadableError(
            f"has an {NAME} that is cut short or damaged ({error}). Export or download it again."
        ) from None


def _record(element: Element, class_name: str) -> Record:
    table, columns = _CLASSES[class_name]
    row = {"kind": CONTENT_KINDS[class_name.upper()]} if table == "content" else {}
    for child in element:
        if column := columns.get(child.get("name", "")):
            if len(child):
                if reference := (child[0].text or "").strip() or child[0].findtext("id"):
                    row[column] = reference
            elif (text := child.text) and not text.isspace():
                # Confluence puts a space after every `]]`, to keep its CDATA open.
                text = text.replace("]] ", "]]") if "]" in text else text
                # An editor that indents the file puts values on lines of their own.
                row[column] = text.strip() if text[0] == "\n" and column != "text" else text
    return table, row


def _adf_documents(element: Element) -> Iterator[Record]:
    """No export has shown such an object, so the document is known by its text and not by a name."""
    for child in element.findall("property"):
        if is_adf(text := (child.text or "").replace("]] ", "]]")):
            yield "adf", {"id": element.findtext("id", "").strip(), "text": text}


def _property_links(element: Element, content_id: str) -> Iterator[Record]:
    """Some versions link a property only from its owner."""
    for collection in element.findall("collection"):
        if collection.get("name") == "contentProperties":
            for reference in collection.iter("id"):
                yield "property_link", {"property": (reference.text or "").strip(), "content": content_id}


def _elements(stream: IO[str]) -> Iterator[Element]:
    """Each child of the root once it is whole, and last the root, which they have left."""
    builder = TreeBuilder()
    # An element of our own on top gives a hold on the tree as it grows, with no call for each tag.
    top = builder.start("top", {})
    parser, prolog = XMLParser(target=builder, encoding="utf-8"), _prolog_checker()
    unfinished = 0
    # Expat starts an unfinished tag or comment afresh with each chunk, so long records get longer chunks.
    while chunk := stream.read(_CHUNK_CHARACTERS + unfinished // 8):
        unfinished += len(chunk)
        data = chunk.replace("\ufffe", "").replace("\uffff", "").encode().translate(None, _CONTROLS)
        if not len(top):
            prolog.Parse(data)
        parser.feed(data)
        root = top[0] if len(top) else top
        if len(top) and root.tag != _ROOT:
            raise UnreadableError(f"has an {NAME} that Confluence did not write; it may be Jira's. {ADVICE}")
        if len(root) > 1:
            yield from root[:-1]
            del root[:-1]
            unfinished = 0
        elif unfinished > MAX_RECORD_BYTES or _too_many_elements(root):
            raise record_too_large(NAME)
    parser.close()
    yield from top[0]
    yield top[0]


def _too_many_elements(element: Element) -> bool:
    return next(islice(element.iter(), MAX_RECORD_ELEMENTS, None), None) is not None


def _prolog_checker() -> expat.XMLParserType:
    """Sees the text before the real parser does, which would expand entities."""

    def refuse(*_: object) -> None:
        raise UnreadableError(
            f"has an {NAME} with a DOCTYPE, where entities can be declared. Confluence writes no entity "
            "declaration, and none is read: export the space again."
        )

    checker = expat.ParserCreate("utf-8")
    checker.StartDoctypeDeclHandler = refuse
    return checker
