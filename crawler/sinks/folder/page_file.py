"""A page's file: its front matter, its text and its comments. Pure."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crawler.addresses import page_url
from crawler.markdown import front_matter
from crawler.sinks.folder.disk import sha256
from crawler.sinks.folder.manifest import numeric_parent, saved_names
from crawler.sinks.folder.profiles import Profile
from crawler.sinks.protocol import BuiltPage
from crawler.state.records import UNSET_TIME, PageRecord, is_seed

OPENING = re.compile(
    r'---\npage_id: "(?P<id>[\w-]+)"\ntitle: (?P<title>.*)\n'
    r'source_url: "(?P<url>.*)"\n.*\nspace_key: "(?P<key>.*)"\n'
)
"""How each page's file begins."""
_RESTRICTED = "🔒 **Restricted:** in Confluence, only some people may read this page.\n"


def opening(page_id: str) -> bytes:
    return f'---\npage_id: "{page_id}"\n'.encode()


def with_front_matter(page: BuiltPage, time: str, site: str, profile: Profile) -> tuple[PageRecord, bytes]:
    """The whole file as exported at `time`, and its finished record."""
    record = page.record
    url = page_url(site, record.id)
    always: dict[str, str | int | bool] = {
        "page_id": record.id,
        "title": record.title,
        "source_url": url,
        "canonical_url": url,
        "space_key": record.space_key,
        "is_seed": is_seed(record.id, record.targets, record.depth),
        "crawled_at": time,
    }
    if_known: dict[str, str | int | bool | Sequence[str] | Mapping[str, str] | None] = {
        "created_at": record.created_at.replace(UNSET_TIME, ""),
        "created_by": record.created_by_name or record.created_by_id,
        "last_modified_at": record.last_modified_at.replace(UNSET_TIME, ""),
        "last_modified_by": record.last_modified_by_name or record.last_modified_by_id,
        "confluence_parent_id": numeric_parent(record),
        "comment_count": record.comment_count,
        # While the comments of an earlier run are there, a passing failure changes no byte of the file.
        "comments_fetch_error": "" if record.sync.comments else record.comments_fetch_error,
        "attachments": saved_names(record),
        "type": record.type,
        "status": record.status,
        "version": record.version,
        "labels": record.labels,
        "restricted": bool(record.restriction),
        "properties": page.properties,
    }
    fields = always | if_known | dict(profile.front_matter(record))
    kept = always | {"version": record.version}
    head = front_matter({key: value or kept[key] for key, value in fields.items() if value or key in kept})
    text = _marked_restricted(page.text) if profile.publishes and record.restriction else page.text
    content = f"{head}\n{text}".encode() + page.comment_section
    return replace(record, crawled_at=time, sha256=sha256(content)), content


def _marked_restricted(text: str) -> str:
    """In the text, under the title, so that every theme shows it and it outlasts the export."""
    title = text[: text.find("\n") + 1] if text.startswith("# ") else ""
    return "\n".join(filter(None, (title, _RESTRICTED, text.removeprefix(title).lstrip("\n"))))
