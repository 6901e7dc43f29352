"""The rows of the bulk lists: every file or comment of a Cloud site, or a space's comments on Data Center.

They come from the database, so nothing in `site.search` touches them.
"""

from dataclasses import dataclass, field

from .exchange import Refusal

ROUTE_NAMES = {"attachment": "bulk-files", "comment": "bulk-comments"}


@dataclass
class BulkLists:
    """What the bulk lists get wrong. To make one fail or shift, inject a fault on its route."""

    refused: int | None = None
    """The status that every bulk list gets."""
    omit_replies: bool = False
    hidden: frozenset[str] = frozenset()

    # Cloud only.
    replies_name_page: bool = False
    """A reply has a `pageId` beside its `parentCommentId`. No recording shows whether it does."""
    newest_first: bool = False
    """`sort` is ignored, and a reply comes before the comment that it answers."""

    # Data Center only.
    ignores_space: bool = False
    omit_expansions: set[str] = field(default_factory=set)
    """What `content/scan` does not expand, such as `children` or `restrictions`."""

    @property
    def omissions(self):
        return self.hidden, self.omit_replies

    def hide(self, *items):
        self.hidden |= {item.id for item in items}


def admit(call):
    if call.simulator.lists.refused:
        raise Refusal(call.simulator.lists.refused)


def rows(call, kind, space=None):
    """Oldest first. What hangs on a trashed page is gone with it."""
    wiki, lists = call.wiki, call.simulator.lists

    def is_listed(record):
        return (
            wiki.content[record.page_id].status != "trashed"
            and record.id not in lists.hidden
            and not (lists.omit_replies and getattr(record, "parent_id", None))
        )

    def by_space():
        groups = {None: list(filter(is_listed, wiki.all(kind)))}
        for record in groups[None]:
            groups.setdefault(record.space, []).append(record)
        return groups

    return wiki.derived(("bulk", kind, lists.omissions), by_space).get(space, [])
