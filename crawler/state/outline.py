"""What a run leaves behind so that the next need not list the site. Losing it costs only a listing."""

from msgspec import Struct

from crawler.model import Audience, Node, Space

MARKS, OUTLINE = "marks", "outline"
"""The kinds of a store's notes."""


class Outline(Struct, omit_defaults=True):
    """One space as the last run saw it, less what the records say. It has no title that is left out."""

    space: Space
    settings: dict[str, str] = {}
    """By target: a digest of the settings under which it was synced."""
    is_listed: bool = False
    """If not, the space has pages that no run has heard of."""
    aliases: tuple[str, ...] = ()
    recorded: list[str] = []
    """The nodes that were seen as their records have them."""
    others: dict[str, Node] = {}
    unlisted: dict[str, Node] = {}
    """The archived pages and blog posts that a setting keeps off the listing."""
    labels: dict[str, tuple[str, ...]] = {}
    """Of the pages that a label leaves out."""
    restrictions: dict[str, Audience | str] = {}
    """Whom a node's own restriction names, or why that was not read. Any other node has none, or is:"""
    unasked: set[str] = set()
    viewers: Audience | str | None = None
    """In a stream: who may view the space, or why the site does not tell. None after a failure."""
    retry: set[str] = set()
    """The pages that failed, or that an interrupted run was about to change."""
    counts: dict[str, int] = {}
    """What the space adds to a result's counts."""


class Mark(Struct):
    """How far one target is up to date."""

    since: str
    """By the site's clock: when the last finished run began."""
    listed_at: str
    listed_at_here: str
    """When the last run that listed it began, by the site's clock and by this machine's."""
    settings: str
    passed_over: list[str] = []
    """For a whole site: the spaces that it does not take."""
