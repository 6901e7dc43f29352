"""Kept sources: what is stored of each page as it is built, and of each space when its part is committed."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import NO_NAMES, Audience, Comment, Fetched, Node, Space
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Facts, Known, Source, Unreadable
from crawler.state.digests import title_keys
from crawler.state.kept import WITHHELD, KeptComment, KeptMacro, KeptPage, KeptSpace, OtherNode
from crawler.state.records import space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.access import ask_spaces
from crawler.sync.build.caches import UserNames
from crawler.sync.build.drafting import Draft
from crawler.sync.discover.explorer import is_listable
from crawler.sync.outcomes import Outcomes
from crawler.sync.report import Reporter
from crawler.sync.select import Member
from crawler.sync.trees import with_ancestors
from crawler.tasks import compute

_USER_TAG = re.compile(r"<ri:user\s[^<>]*>")
_USER_IDS = [re.compile(rf'ri:{name}="([^"]+)"') for name in ("account-id", "userkey", "username")]


async def kept_page(
    member: Member,
    node: Node,
    fetched: Fetched,
    comments: Sequence[Comment] | None,
    draft: Draft,
    users: UserNames,
) -> KeptPage:
    texts = [fetched.body.text, *(comment.body.text for comment in comments or ())]
    # Another converter may show a mention that this one drops.
    people = {node.created_by, node.modified_by, *(c.author_id for c in comments or ()), *_mentioned(texts)}
    people.update(user for user in draft.needs.users - people if any(user in text for text in texts))
    await users.learn(people)
    draft.needs.wanted_users.update(people - users.names.keys())
    return KeptPage(
        id=node.id,
        type=node.kind,
        title=node.title,
        space_id=node.space_id,
        parent_id=node.parent_id,
        status=node.status,
        version=node.version,
        version_message=fetched.node.version_message,
        created_at=node.created_at,
        created_by=node.created_by,
        modified_at=node.modified_at,
        modified_by=node.modified_by,
        labels=member.labels,
        people={user: name for user in sorted(people) if (name := users.names.get(user))},
        format=fetched.body.format,
        warning=fetched.warning,
        comments=None
        if comments is None
        else sorted(map(_comment, comments), key=lambda c: (len(c.id), c.id)),
        macros=[KeptMacro(*call, text) for call, text in draft.rendered_macros.items()],
        text=fetched.body.text,
    )


def _comment(comment: Comment) -> KeptComment:
    return KeptComment(
        id=comment.id,
        parent_id=comment.parent_id,
        version=comment.version,
        author_id=comment.author_id,
        author_error=comment.author_error,
        created_at=comment.created_at,
        modified_at=comment.modified_at,
        inline=comment.inline,
        quote=comment.quote,
        resolved=comment.resolved,
        format=comment.body.format,
        text=comment.body.text,
    )


def _mentioned(texts: Sequence[str]) -> Iterator[str]:
    for tag in (tag for text in texts for tag in _USER_TAG.findall(text)):
        if found := next(filter(None, (pattern.search(tag) for pattern in _USER_IDS)), None):
            yield html.unescape(found[1])


async def with_kept_spaces(
    source: Source,
    facts: Facts,
    crawl: CrawlSettings,
    reporter: Reporter,
    outcomes: Outcomes,
    snapshot: Snapshot,
) -> Snapshot:
    """A space is asked after its pages were fetched, so that its viewers are no older than their text."""
    site_map, old = outcomes.site_map, outcomes.previous.kept
    if not (crawl.keep_sources or old or any(page.source for page in snapshot.pages.values())):
        return snapshot
    targeted = {member.id: member.space for member in site_map.members.values() if member.role == "targeted"}
    own = {space.id: space for space in (*site_map.targets.spaces, *targeted.values())}
    spaces = {key: kept for key, kept in old.items() if key not in own}
    if not crawl.keep_sources:
        pages = {
            k: replace(p, source="") if k in targeted and p.source else p for k, p in snapshot.pages.items()
        }
        snapshot = replace(snapshot, pages=pages)
    for space_id, space in own.items() if crawl.keep_sources else ():
        spaces[space_id] = await _ask_space(source, space, old.get(space_id), reporter)
    with_sources = {page.space_id for page in snapshot.pages.values() if page.source}
    for space in (space for space in snapshot.spaces if space.id in with_sources):
        spaces.setdefault(space.id, old.get(space.id) or KeptSpace(replace(space, exported_at="")))
    kept = await compute(_Tree(source, facts, crawl, outcomes, snapshot).completed, spaces)
    answers = site_map.selection.access.restrictions if crawl.keep_sources else {}
    if failure := next((f for f in answers.values() if isinstance(f, Unreadable) and f.is_failure), None):
        reporter.warn("readers", f"Who may read some of the pages is kept as unknown: {failure.cause}")
    return replace(snapshot, kept=kept)


def after_forgetting(snapshot: Snapshot, previous: Snapshot) -> Snapshot:
    """The pages that went are not deleted, so their space is no longer known to be whole."""
    with_sources = {page.space_id for page in snapshot.pages.values() if page.source}
    losing = {page.space_id for key, page in previous.pages.items() if key not in snapshot.pages}
    kept = {
        key: replace(space, is_listed=False) if key in losing else space
        for key, space in previous.kept.items()
        if key in with_sources or key not in losing
    }
    return replace(snapshot, kept=kept)


async def _ask_space(source: Source, space: Space, old: KeptSpace | None, reporter: Reporter) -> KeptSpace:
    kept = replace(old or KeptSpace(space), space=replace(space, exported_at=""), viewers=None)
    kept.cloud, kept.aliases = source.cloud, source.aliases or kept.aliases
    kept.knows_restrictions = source.knows_restrictions
    try:
        listed = await source.described(space)
        kept.type, kept.status, kept.description = listed.type, listed.status, listed.description
    except RequestError as error:
        reporter.warn("space", f"The description of the space {space.key} was not read: {error}")
    answer = (await ask_spaces(source, [space]))[space.id]
    try:
        if isinstance(answer, Known):
            if not (old and old.viewers and old.viewers.groups == answer.value.groups):
                kept.has_default_group = await source.has_default_group(answer.value.groups)
            kept.viewers = answer.value
        elif answer.is_failure:
            raise RequestError(answer.cause)
    except RequestError as error:
        reporter.warn("readers", f"Who may view the space {space.key} is kept as unknown: {error}")
    return kept


class _Tree:
    """What lies around the kept pages: as this run saw it, and for the rest as it was kept. Pure."""

    def __init__(
        self, source: Source, facts: Facts, crawl: CrawlSettings, outcomes: Outcomes, snapshot: Snapshot
    ) -> None:
        self._snapshot, self._previous, self._site_map = snapshot, outcomes.previous, outcomes.site_map
        self._crawl, self._labels = crawl, facts.labels
        self._selection = selection = outcomes.site_map.selection
        self._seen = selection.access.nodes
        self._unread = {*outcomes.failed, *(problem.page_id for problem in selection.failures)}
        # Without the setting, nothing made sure that the answers are no older than the text.
        self._facts = selection.access.restrictions if crawl.keep_sources else {}
        self._is_public = source.anonymous and crawl.keep_sources

    def completed(self, spaces: Mapping[str, KeptSpace]) -> dict[str, KeptSpace]:
        held = {key: record.node() for key, record in self._snapshot.records().items()}
        return {key: self._completed(kept, held) for key, kept in sorted(spaces.items())}

    def _completed(self, kept: KeptSpace, held: Mapping[str, Node]) -> KeptSpace:
        space, site_map = kept.space, self._site_map
        is_listed = space.id in site_map.listed_ids and self._crawl.keep_sources
        earlier = {
            key: Node(key, other.type, other.title, space.id, other.parent_id, status=other.status)
            for key, other in kept.others.items()
        }
        known = {**earlier, **site_map.unlisted, **self._seen, **held}
        own = [node for node in held.values() if node.space_id == space.id]
        tree = {node.id: node for node in with_ancestors(own, known)}
        is_whole = any(each.id == space.id for each in site_map.targets.spaces)

        def is_seen(key: str) -> bool:
            return key in self._seen or key in site_map.unlisted

        def exists(node: Node) -> bool:
            return is_seen(node.id) or not (is_listed and (is_whole or is_listable(node, self._crawl)))

        pages = (n for n in known.values() if n.space_id == space.id and n.has_body and n.id not in held)
        others = {}
        for node in with_ancestors([*filter(exists, pages), *tree.values()], known):
            if (key := node.id) not in held:
                other = self._other(node, space, kept.others.get(key)) if is_seen(key) else kept.others[key]
                others[key] = replace(other, title=node.title if key in tree else "")
        restrictions = {key: self._restriction(node, kept) for key, node in tree.items()}
        for key in others.keys() - tree.keys():
            if key in self._snapshot.withheld:
                restrictions[key] = WITHHELD
            elif isinstance(fact := self._facts.get(key), Known):
                restrictions[key] = fact.value
            elif kept.restrictions.get(key, WITHHELD) != WITHHELD:
                restrictions[key] = kept.restrictions[key]
        is_lost = space.id not in site_map.listed_ids and space_target(space.id) in site_map.targets.unread
        return replace(
            kept,
            viewers=None if is_lost else kept.viewers,
            restrictions={key: named for key, named in restrictions.items() if named != NO_NAMES},
            is_listed=is_listed or kept.is_listed,
            others=others,
        )

    def _other(self, node: Node, space: Space, old: OtherNode | None) -> OtherNode:
        labels = old.labels if old else ()
        if setting := self._selection.left_out.get(node.id):
            fact = self._labels.get(node.id) if setting == "CRAWLER_EXCLUDE_LABELS" else None
            labels = fact.value if isinstance(fact, Known) else ()
        elif node.id in self._unread:
            setting = ""
        else:
            setting = old.left_out_by if old else "the choice of targets"
        keys = title_keys(space, node) if node.has_body and node.id not in self._site_map.unlisted else ()
        return OtherNode(node.kind, setting, node.parent_id, node.status, title_keys=keys, labels=labels)

    def _restriction(self, node: Node, kept: KeptSpace) -> Audience | None:
        """Of a node that is kept, or is above one. None if it is not known."""
        key, seen = node.id, self._seen.get(node.id, node)
        # A page that could not follow its move would be judged by its old place.
        if key in self._selection.vanished or (seen.parent_id, seen.space_id) != (
            node.parent_id,
            node.space_id,
        ):
            return None
        if fact := self._facts.get(key):
            return fact.value if isinstance(fact, Known) else None
        if self._is_public and key in self._seen:
            return NO_NAMES
        before, now = self._previous.pages.get(key), self._snapshot.pages.get(key)
        was_known = self._previous.record(key) or (key in kept.others and kept.others[key].title)
        has_newer_text = before and now and now.source not in ("", before.source)
        is_kept = kept.space.id in self._previous.kept
        return kept.restrictions.get(key, NO_NAMES) if is_kept and was_known and not has_newer_text else None
