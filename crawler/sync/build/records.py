"""Putting a rendered page and its record together. Pure."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from crawler import items
from crawler.addresses import leads_to_site
from crawler.model import Comment, Node
from crawler.sinks.protocol import BuiltPage
from crawler.state.digests import comments_digest
from crawler.state.records import UNSET_TIME, PageRecord, SyncState
from crawler.sync.build.drafting import Draft
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap
from crawler.sync.select import Member

# Fixed words: the cause, which can differ from run to run, is in the report.
_COMMENTS_ERROR = "The comments could not be fetched"


# A link's target has its parentheses in simple pairs, so a lone one closes the link.
_URL = re.compile(
    r"""(\]\(|="|<)?(https?://(?:\\\S|\[[^\s<>"()\[\]]*\](?!\()|[^\s<>"`()|\\\]]|\([^\s<>"()]*\))+)""",
    re.IGNORECASE,
)
_ESCAPE = re.compile(r"\\(\W|_)")


class KeptComments(Struct, frozen=True):
    """The section that the page already has, in place of comments that could not be read."""

    section: bytes = b""
    count: int = 0
    digest: str = ""
    replies: int = 0


def built_page(
    member: Member,
    node: Node,
    draft: Draft,
    comments: Sequence[Comment] | KeptComments,
    digests: SyncState,
    outcomes: Outcomes,
    names: Mapping[str, str | None],
) -> BuiltPage:
    """`digests` has those of the page's inputs, options and body."""
    needs, surroundings = draft.needs, outcomes.site_map.surroundings.get(node.id)
    if isinstance(comments, KeptComments):
        kept, unread = comments, True
    else:
        section = f"\n{draft.comments.text}".encode() if draft.comments.text else b""
        replies = sum(comment.parent_id is not None for comment in comments)
        kept, unread = KeptComments(section, len(comments), comments_digest(comments), replies), False
    unattributed = not isinstance(comments, KeptComments) and any(c.author_error for c in comments)
    pending = {
        "labels": member.labels_unread,
        "files": outcomes.files_unread(node.id),
        "comments": unread or unattributed or bool(draft.comments.unreadable_comments),
        "include": needs.lacks_a_body,
        "readers": member.readers_unread,
        "macros": draft.may_render_more,
        "format": draft.used_fallback_format,
    }
    lookups, answers = needs.dependencies.recorded()
    users = {*needs.wanted_users, node.created_by, node.modified_by}
    sync = replace(
        digests,
        questions=lookups,
        answers=answers,
        fragments=None if surroundings else draft.page.fragments,
        comments=kept.digest,
        replies=kept.replies,
        comment_bytes=len(kept.section),
        pending=tuple(part for part, is_pending in pending.items() if is_pending),
        unnamed=tuple(sorted(user for user in users if user not in names)),
        guards=member.guards,
        restrictions=surroundings.restrictions_digest if surroundings else "",
        space_readers=surroundings.space_digest if surroundings else "",
    )
    unresolved = (*draft.page.unresolved_links, *draft.comments.unresolved_links, *needs.missing_files)
    unknown = draft.page.unknown_macros
    if draft.comments.unknown_macros:
        unknown = unknown + draft.comments.unknown_macros
    site_map, text = outcomes.site_map, draft.page.text + kept.section.decode(errors="replace")
    record = PageRecord(
        id=node.id,
        title=node.title,
        local_path=site_map.paths[node.id],
        version=node.version,
        crawled_at="",
        space_key=member.space.key,
        space_id=member.space.id,
        type=node.kind,
        status=node.status,
        labels=member.labels,
        sha256="",
        depth=member.link_depth,
        outgoing_links=tuple(needs.linked),
        created_at=node.created_at or UNSET_TIME,
        last_modified_at=node.modified_at or UNSET_TIME,
        created_by_id=node.created_by,
        last_modified_by_id=node.modified_by,
        targets=member.targets,
        created_by_name=names.get(node.created_by) or "",
        last_modified_by_name=names.get(node.modified_by) or "",
        parent_id=node.parent_id,
        restriction=member.restriction,
        comment_count=kept.count,
        comments_fetch_error=_COMMENTS_ERROR if unread else "",
        files=outcomes.files(node.id),
        unknown_macros=tuple(sorted(unknown.items())),
        rendered_macros=draft.page.rendered_macros,
        unrendered_macros=tuple(sorted(draft.page.unrendered_macros.items())),
        unresolved_links=tuple(dict.fromkeys(unresolved)),
        # Where pages stand alone, every link is meant to lead to the site.
        site_links=() if surroundings else site_links(text, site_map.site, site_map.aliases),
        sync=sync,
    )
    each = [_comment_item(comment, markdown, names) for comment, markdown in draft.comments.each_comment]
    record = with_placement(record, site_map)
    page = draft.page
    return BuiltPage(record, page.text, kept.section, each, surroundings, page.properties, page.parts)


def _comment_item(comment: Comment, markdown: str, names: Mapping[str, str | None]) -> items.Comment:
    return items.Comment(
        id=comment.id,
        parent_id=comment.parent_id,
        author=names.get(comment.author_id) or comment.author_id,
        author_id=comment.author_id,
        created_at=comment.created_at,
        inline=comment.inline,
        quote=comment.quote,
        resolved=comment.resolved,
        markdown=markdown,
    )


def with_placement(record: PageRecord, site_map: SiteMap) -> PageRecord:
    """With the facts that a record keeps up to date although the page does not show them."""
    member, parent = site_map.members[record.id], site_map.tree.parents.get(record.id)
    under = parent if parent != record.parent_id else None
    facts = (member.targets, member.link_depth, member.node.position, under)
    if facts == (record.targets, record.depth, record.position, record.listed_under):
        return record
    return replace(record, targets=facts[0], depth=facts[1], position=facts[2], listed_under=under)


@lru_cache(maxsize=8)
def _hosts(*bases: str) -> list[str]:
    return [host for base in bases if (host := urlsplit(base).hostname)]


def site_links(markdown: str, site: str, aliases: Sequence[str]) -> tuple[str, ...]:
    """Read from the finished text, so that those in notes, lists of pages and plain words count too."""
    if not any(map(markdown.lower().__contains__, _hosts(site, *aliases))):
        return ()
    # An address among words is followed by the punctuation of its sentence.
    found = (url if opening else url.rstrip(".,;:!?*'") for opening, url in _URL.findall(markdown))
    urls = dict.fromkeys(_ESCAPE.sub(r"\1", url).replace("&amp;", "&") for url in found)
    return tuple(url for url in urls if leads_to_site(url, site, aliases))
