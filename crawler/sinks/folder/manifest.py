"""`metadata.json` to records and back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
from anyio.from_thread import check_cancelled
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from crawler.addresses import page_url
from crawler.clock import now
from crawler.errors import FolderError
from crawler.sinks.folder.confluence2md import take_over
from crawler.sinks.folder.profiles import Profile
from crawler.state.records import REMEMBERING_FORMAT_VERSION, Manifest, PageRecord, Remembered
from crawler.state.snapshot import Snapshot

MANIFEST = "metadata.json"
_TELLING_FIELDS = (b'"crawl_started_at"', b'"local_path"', b'"format_version"')
_REPEATED = (
    *("space_key", "space_id", "status", "targets", "parent_id", "crawled_at"),
    *("created_by_id", "created_by_name", "last_modified_by_id", "last_modified_by_name"),
)
_repeated_values = attrgetter(*_REPEATED)
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class DamagedManifestError(FolderError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({cause}). Restore it, or run once with --rebuild (CRAWLER_REBUILD=true), "
            "which exports everything again and deletes nothing."
        )


class _Version(Struct):
    format_version: int | None = None


def read_manifest(root: Path) -> Manifest | None:
    """Runs in a worker thread."""
    path = root / MANIFEST
    if not path.exists():
        return None
    data = path.read_bytes().removeprefix(_BYTE_ORDER_MARK)
    if _is_another_programs(data):
        raise FolderError(
            f"{root} is not an export folder: its {MANIFEST} is another program's. "
            "Choose another folder with --output (CRAWLER_OUTPUT_DIR), or move that file away."
        )
    try:
        version = msgspec.json.decode(data, type=_Version).format_version
        if version is None:
            return take_over(data)
        if version > REMEMBERING_FORMAT_VERSION:
            raise FolderError(
                f"{path} has format version {version}, newer than the {REMEMBERING_FORMAT_VERSION} that "
                "this release reads. Upgrade confluence-crawler."
            )
        return _decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise DamagedManifestError(path, error) from None


def _is_another_programs(data: bytes) -> bool:
    """Sound JSON that holds something, but no field that only a manifest has."""
    if any(name in data for name in _TELLING_FIELDS):
        return False
    try:
        content = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return bool(content.keys() - {"pages"} if isinstance(content, dict) else content)


def _decode(data: bytes) -> Manifest:
    fields = msgspec.json.decode(data, type=dict[str, Raw])
    if "pages" not in fields:
        raise ValueError("it has no `pages`")
    pages = msgspec.json.decode(fields.pop("pages"), type=dict[str, Raw])
    manifest = msgspec.json.decode(msgspec.json.encode(fields), type=Manifest)
    # One record at a time, so that the event loop's thread gets its turns.
    decoder = msgspec.json.Decoder(PageRecord)
    shared: dict[Any, Any] = {}
    for page_id, raw in pages.items():
        check_cancelled()
        record = decoder.decode(raw)
        if record.id != page_id:
            raise ValueError(f"the record of page {page_id!r} has another id")
        manifest.pages[record.id] = _sharing(record, shared)
    return manifest


def _sharing(record: PageRecord, shared: dict[Any, Any]) -> PageRecord:
    """With one copy of each value that many records repeat, which saves a third of their memory."""
    sync, once = record.sync, shared.setdefault
    sync = replace(
        sync,
        options=once(sync.options, sync.options),
        comments=once(sync.comments, sync.comments),
        questions=tuple(map(once, sync.questions, sync.questions)),
    )
    values, links = _repeated_values(record), record.outgoing_links
    fields = dict(zip(_REPEATED, map(once, values, values), strict=True))
    return replace(record, sync=sync, outgoing_links=tuple(map(once, links, links)), **fields)


def next_manifest(
    previous: Manifest,
    snapshot: Snapshot,
    site: str,
    profile: Profile,
    generated: dict[str, str],
    starters: dict[str, str],
) -> Manifest:
    """With the times of the previous one. The date of a newer zip is no change by itself."""
    manifest = replace(
        previous,
        site=site,
        profile=profile.name,
        names=profile.names,
        redirects=profile.redirects,
        unfinished=(),
        seed_page_ids=snapshot.seed_ids,
        failed_page_ids=tuple(sorted(snapshot.failed_ids)),
        spaces=snapshot.spaces,
        generated=generated,
        starters=starters,
        containers=dict(snapshot.containers),
        withheld=dict(snapshot.withheld),
        left_out=dict(snapshot.left_out),
        pages=dict(snapshot.pages),
    )
    held = {space.id: space for space in previous.spaces}
    undated = tuple(
        held[space.id] if space.id in held and space.is_later_copy_of(held[space.id]) else space
        for space in manifest.spaces
    )
    return replace(previous) if replace(manifest, spaces=undated) == previous else manifest


def with_remembered(manifest: Manifest, remembered: Remembered | None, profile: Profile) -> Manifest:
    """Earlier releases must refuse a folder whose settings they would drop, or whose defaults they lack."""
    if remembered is None:
        return manifest
    is_new = any(remembered.values()) or profile.publishes or manifest.directories is not None
    version = REMEMBERING_FORMAT_VERSION if is_new else manifest.format_version
    return replace(manifest, remembered=remembered, format_version=version)


def stamp_times(manifest: Manifest, started_at: str, mode: str, *, successful: bool) -> None:
    manifest.crawl_started_at = manifest.last_completed_crawl_started_at = started_at
    manifest.last_completed_crawl_completed_at = ended_at = now()
    manifest.last_completed_crawl_mode = mode
    if successful:
        manifest.last_successful_crawl_started_at = started_at
        manifest.last_successful_crawl_completed_at = ended_at
        manifest.last_successful_crawl_mode = mode


def encode_manifest(manifest: Manifest) -> Iterator[bytes]:
    """One line a page, so that Git shows which pages changed. Runs in a worker thread."""
    encode = msgspec.json.encode
    head = {"format_version": manifest.format_version, **asdict(manifest)}
    del head["pages"]
    for optional in ("withheld", "left_out", "redirects", "unfinished", "part_of_site"):
        if not head[optional]:
            del head[optional]
    yield msgspec.json.format(encode({key: value for key, value in head.items() if value not in ("", None)}))[
        :-2
    ]
    yield b',\n  "pages": {'
    incoming = _incoming_links(manifest.pages)
    for number, page_id in enumerate(sorted(manifest.pages)):
        check_cancelled()
        fields = _with_derived_fields(manifest.pages[page_id], manifest.site, incoming.get(page_id, []))
        yield b"%s\n    %s: %s" % (b"," if number else b"", encode(page_id), encode(fields))
    yield b"\n  }\n}\n"


def saved_names(record: PageRecord) -> list[str]:
    return sorted(file.path.rpartition("/")[2] for file in record.files if file.path)


def numeric_parent(record: PageRecord) -> int | None:
    return int(record.parent_id) if record.parent_id and record.parent_id.isdecimal() else None


def _incoming_links(pages: Mapping[str, PageRecord]) -> dict[str, list[str]]:
    incoming = defaultdict(list)
    for record in pages.values():
        for target in record.outgoing_links:
            incoming[target].append(record.id)
    return incoming


def _with_derived_fields(record: PageRecord, site: str, incoming: list[str]) -> dict[str, Any]:
    """Add what confluence2md's format has and ours can work out."""
    fields: dict[str, Any] = msgspec.to_builtins(record)
    signature = sorted(f"{file.id}|{file.name}|{file.media_type}|{file.size}" for file in record.files)
    fields["source_url"] = fields["canonical_url"] = page_url(site, record.id)
    fields["comments_last_fetched"] = record.crawled_at
    fields["incoming_links"] = sorted(incoming)
    fields["attachment_signature"] = ";".join(signature) or "none"
    if names := saved_names(record):
        fields["attachments"] = names
    if parent := numeric_parent(record):
        fields["confluence_parent_id"] = parent
    if record.restriction:
        fields["restricted"] = True
    return fields
