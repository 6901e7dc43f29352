"""The content of a site, whichever flavour serves it."""

import copy
import hashlib
import mimetypes
import time
from collections import defaultdict
from contextlib import contextmanager

from .past import Past
from .records import Attachment, Comment, Edit, Node, Space, Upload, User

LONG_AGO = 1_672_650_000.0  # 2 January 2023


class Wiki:
    """Change it through its methods, or call `changed()` afterwards: they keep the indexes true."""

    def __init__(self):
        self.spaces = []
        self.users = {}
        self.content = {}
        self.past = Past()
        self.rendered = {}
        """The HTML that the site makes of a macro, by the macro's id."""
        self.clock_shift = 0.0
        """Seconds by which the site's clock is ahead. Raise it to let time pass."""
        self._last_id = 100_000
        self._clock = LONG_AGO
        self._just_now = False
        self._derived = {}
        self.author = self.add_user("Wiki Author")

    # Adding

    def add_user(self, name, *, listed=True, groups=()):
        digest = hashlib.sha256(f"{len(self.users)} {name}".encode()).hexdigest()
        user = User(
            name, f"712020:{digest[:24]}", digest[32:], f"user{len(self.users)}", listed, tuple(groups)
        )
        self.users[user.account_id] = user
        self.changed()
        return user

    def add_space(self, key="ENG", name=None, *, alias=None, home=None, type=None):
        """`home` is the title of a home page to create. A key that starts with `~` is a personal space."""
        space = Space(self._new_id(), key, name or f"{key} space", alias or key, self._edit())
        space.type = type or ("personal" if key.startswith("~") else "global")
        self.spaces.append(space)
        self.changed()
        if home:
            space.home_id = self.add_page(home, space=space).id
        return space

    def add_page(self, title, body=None, **details):
        """Details: `parent`, `space`, `author`, `labels`, `live`, `position`, `id`."""
        return self._add_node("page", title, body=f"Text of {title}." if body is None else body, **details)

    def add_blogpost(self, title, body=None, **details):
        return self._add_node(
            "blogpost", title, body=f"News of {title}." if body is None else body, **details
        )

    def add_folder(self, title, **details):
        return self._add_node("folder", title, **details)

    def add_whiteboard(self, title, **details):
        return self._add_node("whiteboard", title, **details)

    def add_database(self, title, **details):
        return self._add_node("database", title, **details)

    def add_embed(self, title, url="https://example.com/board", **details):
        return self._add_node("embed", title, url=url, **details)

    def attach(
        self, page, title, content=None, *, media_type=None, claimed_size=None, file_id=None, author=None
    ):
        """`content` is bytes, text, or a number of bytes to make up when the file is downloaded."""
        number = self._new_id()
        return self._keep(
            Attachment(
                id=f"att{number}",
                type="attachment",
                title=title,
                space=page.space,
                edits=(self._edit(author),),
                page_id=page.id,
                media_type=media_type or mimetypes.guess_type(title)[0] or "application/octet-stream",
                uploads=(Upload.of(f"Content of {number}" if content is None else content, number, file_id),),
                claimed_size=claimed_size,
            )
        )

    def comment(self, page, body="A comment.", *, quote=None, author=None):
        """Start a thread: an inline one if it has a `quote`, else in the footer."""
        return self._add_comment(page, None, body, quote is not None, quote, author)

    def reply(self, comment, body="A reply.", *, author=None):
        return self._add_comment(
            self.content[comment.page_id], comment.id, body, comment.inline, None, author
        )

    # Changing

    def edit(self, item, body, *, author=None, message=""):
        """A new version of a page, blog post or comment."""
        self.past.keep(item)
        self._update(item, body=body, edits=(*item.edits, self._edit(author)))
        self.past.of(item, item.version).message = message

    def delete_version(self, page, number):
        """The later versions are renumbered."""
        self.past.delete(page, number)
        self.changed()

    def edit_live(self, page, body):
        """A live doc's body changes within its version."""
        self._update(page, body=body, live_edits=page.live_edits + 1)

    def rename(self, item, title):
        """A page gets a new version by this; a file or a folder does not."""
        if versioned := item.type in ("page", "blogpost"):
            self.past.keep(item)
        self._update(item, title=title, edits=(*item.edits, self._edit()) if versioned else item.edits)

    def move(self, node, parent=None, *, position=None, space=None):
        """Below `parent`, or to the top of `space`; last among its siblings unless given a position."""
        space = parent.space if parent else space or node.space
        for each in [node, *self.descendants(node)]:
            for record in [each, *self.attachments(each), *self.comments(each)]:
                record.space = space
        position = int(self._new_id()) if position is None else position
        self._update(node, parent_id=parent.id if parent else None, position=position)

    def set_labels(self, page, *labels):
        self._update(page, labels=labels)

    def restrict(self, node, to="group"):
        """A view restriction that names a "group", a "user" or a list of them, and lets the exporter in.

        None lifts it.
        """
        self._update(node, restricted=to)

    def permit(self, space, readers):
        """Who may view a space, besides the exporter: see `permissions.py`."""
        self._update(space, readers=readers)

    def replace_file(self, file, content, *, author=None):
        upload = Upload.of(content, f"{file.id}.{file.version}")
        self._update(file, uploads=(*file.uploads, upload), edits=(*file.edits, self._edit(author)))

    def resolve(self, comment, resolution="resolved"):
        """Also "reopened" or "dangling". The comment's version stays."""
        self._update(comment, resolution=resolution)

    def archive(self, page):
        self._lift_children(page)
        self._update(page, status="archived")

    def trash(self, page):
        self._lift_children(page)
        self._update(page, status="trashed")

    def restore(self, page):
        self._update(page, status="current")

    def delete(self, item):
        """Purge a node with its files and comments, a comment with its replies, or a file."""
        if isinstance(item, Node):
            gone = [item, *self.attachments(item), *self.comments(item)]
            self._lift_children(item)
            if item.space.home_id == item.id:
                item.space.home_id = None
        else:
            gone = [item, *self.descendants(item)]
        for record in gone:
            del self.content[record.id]
        self.changed()

    def archive_space(self, space):
        """Its pages stay current, but search no longer finds anything in it."""
        self._update(space, status="archived")

    def close_space(self, space, *, listed=False):
        """The account no longer sees it. If it is still `listed`, the list of its pages is refused."""
        self._update(space, closed=True, listed=listed)

    def reopen_space(self, space):
        self._update(space, closed=False, listed=True)

    def delete_space(self, space):
        self.spaces = [each for each in self.spaces if each is not space]
        self.content = {key: record for key, record in self.content.items() if record.space is not space}
        self.changed()

    @contextmanager
    def just_now(self):
        """Changes made inside carry the present time instead of one long past."""
        self._just_now = True
        try:
            yield
        finally:
            self._just_now = False

    def now(self):
        return time.time() + self.clock_shift

    def changed(self):
        self._derived = {}

    # Reading

    def space(self, key):
        def build():
            return {name.casefold(): each for each in self.spaces[::-1] for name in (each.key, each.alias)}

        return self.derived("spaces by key", build).get(key.casefold())

    def space_by_id(self, space_id):
        return self.derived("spaces by id", lambda: {each.id: each for each in self.spaces}).get(space_id)

    def in_space(self, space, kind):
        """As `all`, for one space."""
        return self._grouped("space", kind).get(space, [])

    def find(self, title):
        return next(record for record in self.content.values() if record.title == title)

    def all(self, kind):
        """Every record of one type, whatever its status, oldest first."""
        return self._grouped("type").get(kind, [])

    def pages(self):
        """The current pages and blog posts: what an export holds by default."""
        return [page for page in self.all("page") + self.all("blogpost") if page.status == "current"]

    def children(self, item):
        """The nodes below a node, or the replies to a comment."""
        return self._grouped("parent_id").get(item.id, [])

    def descendants(self, item):
        found = list(self.children(item))
        for each in found:
            found.extend(self.children(each))
        return found

    def ancestors(self, item):
        """Root first."""
        chain = []
        while item := self.content.get(getattr(item, "parent_id", None)):
            chain.append(item)
        return chain[::-1]

    def attachments(self, page):
        return self._grouped("page_id", "attachment").get(page.id, [])

    def comments(self, page):
        """Replies included."""
        return self._grouped("page_id", "comment").get(page.id, [])

    def derived(self, key, build):
        """What `build` returns, remembered until the next change."""
        known = self._derived
        if key not in known:
            known[key] = build()
        return known[key]

    def snapshot(self, without=()):
        twin = copy.copy(self)
        twin.content = {
            key: copy.copy(record)
            for key, record in self.content.items()
            if key not in without and getattr(record, "page_id", None) not in without
        }
        twin.changed()
        return twin

    def readable(self):
        """The wiki as the account sees it."""

        def build():
            if not any(space.closed for space in self.spaces):
                return self
            twin = copy.copy(self)
            twin.spaces = [space for space in self.spaces if space.listed]
            twin.content = {key: record for key, record in self.content.items() if not record.space.closed}
            twin.changed()
            return twin

        return self.derived("readable", build)

    def public(self):
        """The wiki as an anonymous reader sees it."""

        def build():
            closed = [node for node in self.content.values() if getattr(node, "restricted", None)]
            return self.snapshot({each.id for node in closed for each in [node, *self.descendants(node)]})

        return self.derived("public", build)

    def _grouped(self, attribute, kind=None):
        def build():
            groups = defaultdict(list)
            for record in self.all(kind) if kind else self.content.values():
                groups[getattr(record, attribute, None)].append(record)
            return groups

        return self.derived((attribute, kind), build)

    def _new_id(self):
        self._last_id += 1
        return str(self._last_id)

    def _edit(self, author=None):
        self._clock += 61
        return Edit(author or self.author, self.now() if self._just_now else self._clock)

    def _keep(self, record):
        self.content[record.id] = record
        self.changed()
        return record

    def _update(self, record, **fields):
        for name, value in fields.items():
            setattr(record, name, value)
        self.changed()

    def _lift_children(self, node):
        for child in self.children(node):
            child.parent_id = node.parent_id

    def _add_node(self, kind, title, *, parent=None, space=None, author=None, labels=(), **fields):
        space = parent.space if parent else space or (self.spaces[0] if self.spaces else self.add_space())
        number = self._new_id()
        return self._keep(
            Node(
                type=kind,
                title=title,
                space=space,
                edits=(self._edit(author),),
                parent_id=parent.id if parent else None,
                labels=tuple(labels),
                **{"id": number, "position": int(number), **fields},
            )
        )

    def _add_comment(self, page, parent_id, body, inline, quote, author):
        return self._keep(
            Comment(
                id=self._new_id(),
                type="comment",
                title=f"Re: {page.title}",
                space=page.space,
                edits=(self._edit(author),),
                page_id=page.id,
                parent_id=parent_id,
                body=body,
                inline=inline,
                quote=quote,
            )
        )
