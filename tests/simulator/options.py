"""How a simulated site is set up. Every field may be changed while it runs."""

from dataclasses import dataclass, field

SCOPES = frozenset(
    f"read:{name}:confluence"
    for name in (
        *("space", "page", "attachment", "comment", "user", "content-details", "content.metadata"),
        *("folder", "whiteboard", "database", "embed", "hierarchical-content", "space.permission", "group"),
    )
)


@dataclass
class Access:
    username: str | None = "exporter@example.com"
    """None: the token goes as Bearer, which on Cloud only the gateway takes."""
    token: str | None = "s3cret-token-0451"
    scopes: frozenset[str] | None = None
    """Makes a Cloud token a scoped one, which only the gateway takes. `SCOPES` is all that there are."""
    cookie: str | None = None
    """Such as `JSESSIONID=abc`; signs a caller in by itself."""
    headers: dict[str, str] = field(default_factory=dict)
    """Together they sign a caller in."""
    anonymous: bool = False
    """Whoever is not signed in, with a bad token or none, sees what is not restricted."""
    login_page: bool = False
    """Whoever is not signed in is sent to an HTML form."""
    admin: bool = True
    """On Data Center, only an admin is told a space's permissions."""
    roles: bool = False
    """On Cloud, a space's permissions belong to roles, which are assigned to people."""
    basic_disabled: bool = False
    """Data Center refuses every user name and password."""
    expires_after: int | None = None
    """The credentials stop working once the log holds this many requests to the site."""


@dataclass
class Caps:
    """The most rows in a batch, whatever limit was asked for."""

    rows: int = 250
    bodies: int = 100
    search: int = 200
    search_bodies: int = 50
    datacenter: int = 100
    datacenter_bodies: int = 50
    versions_with_bodies: int = 250
    """On Cloud, a larger limit is refused."""
    names: int = 200
    """Of the users, and of the groups, in a restriction."""

    @classmethod
    def of(cls, rows):
        return cls(rows, rows, rows, rows, rows, rows)


@dataclass
class Quirks:
    download: str | None = None
    """"media" redirects to the media host (as Cloud does), "direct" is a 200 (as on Data Center),
    "relative" redirects within the site."""
    reversed_ancestors: bool = False
    """A comment's ancestors come nearest first."""

    # Data Center only.
    silent_caps: bool = False
    """A capped batch reports the limit that was asked for."""
    wrong_start: bool = False
    """The next link advances by the limit asked for, not by the rows sent."""
    endless_next: bool = False
    """There is always a next link, and past the end the last batch comes again."""
    rows_past_end: bool = False
    """Past the end the last batch comes again, with no next link."""
    no_scan: bool = False
    rate_limiter: bool = False
    """It is switched on, so every reply has its headers."""
    version_list: str | None = "experimental"
    """Below which of `/rest/experimental` and `/rest/api` a page's versions are listed, if at all."""
    next_cursor_only: bool = False
    """`content/scan` gives `nextCursor` and no next link."""


@dataclass
class SearchIndex:
    """What search gets wrong."""

    refused: int | None = None
    """The status that every search gets."""
    short_batches: bool = False
    empty_batches: bool = False
    """On Cloud every other batch is empty, the first included."""
    omit_replies: bool = False
    omit_footer_resolution: bool = False
    omit_expansions: set[str] = field(default_factory=set)
    """Such as `metadata.labels` or `childTypes`."""
    bare_next: bool = False
    """The next link keeps only the query and the place."""
    hidden: frozenset[str] = frozenset()
    frozen: object = None
    frozen_child_types: bool = False

    def hide(self, *items):
        self.hidden |= {item.id for item in items}

    def freeze(self, wiki, *, child_types=False):
        """Rows stay as they are now. The `childTypes` flags go on telling the truth unless frozen too."""
        self.frozen, self.frozen_child_types = wiki.snapshot(), child_types

    def catch_up(self):
        self.frozen, self.hidden = None, frozenset()
