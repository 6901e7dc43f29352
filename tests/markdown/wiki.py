"""A small export to resolve against, and short ways to write documents."""

import json
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from crawler.markdown import (
    GITHUB,
    Branch,
    FileInfo,
    Fragments,
    Link,
    Options,
    PageInfo,
    PageRef,
    Source,
    parse,
    render_page,
)
from crawler.markdown.resolver import OfflineResolver
from crawler.model import Body

SITE = "https://acme.example/wiki"


@dataclass
class WikiPage:
    title: str
    body: str = ""
    parent: str | None = None
    labels: tuple = ()
    files: tuple = ()


def macro(name, body="", /, **params):
    inside = "".join(f'<ac:parameter ac:name="{k.strip("_")}">{v}</ac:parameter>' for k, v in params.items())
    inside += body and f"<ac:rich-text-body>{body}</ac:rich-text-body>"
    return f'<ac:structured-macro ac:name="{name}">{inside}</ac:structured-macro>'


def _properties(**values):
    rows = "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in values.items())
    return macro("details", f"<table>{rows}</table>")


LOGO = '<ac:image><ri:attachment ri:filename="logo.png"/></ac:image>'
RESTORE = (
    "<h2>Every night</h2><h2>Every night</h2>"
    + macro("excerpt", "<p>Bring it <b>back</b>.</p>")
    + macro("multiexcerpt", "<p>Stop the queue.</p>", MultiExcerptName="stop")
    + macro("multiexcerpt-fast-inline-macro", "<p>hello {{variable}}</p>", name="greeting")
    + macro("table-excerpt", "<table><tr><th>Host</th></tr><tr><td>db1</td></tr></table>", name="hosts")
    + macro("shared-block", "<p>Not this.</p>", **{"shared-block-key": "other"})
    + macro("shared-block", "<p>Call first.</p>", **{"shared-block-key": "call"})
    + '<ac:adf-extension><ac:adf-node type="bodied-sync-block"><ac:adf-attribute key="resource-id">b1'
    + "</ac:adf-attribute><ac:adf-content><p>Run the tests.</p></ac:adf-content>"
    + "</ac:adf-node></ac:adf-extension>"
)
PAGES = {
    "1": WikiPage("Home"),
    "2": WikiPage("Guide", parent="1", files=("flow", "flow.png", "a (1).png", "demo.mp4", "spec.pdf")),
    "3": WikiPage(
        "Set up",
        "<h2>2.1 Install (Linux)</h2>" + _properties(Owner="Ada", Cost="10", Logo=LOGO),
        "2",
        ("how-to",),
        ("logo.png",),
    ),
    "4": WikiPage("Backups", _properties(Owner="Bob", Cost="9"), "2", ("how-to", "ops")),
    "5": WikiPage("Restore", RESTORE, "4", ("ops",)),
    "6": WikiPage(
        "Shared", f"<p>Intro {LOGO}</p>{macro('excerpt', '<p>In short.</p>')}", "1", (), ("logo.png",)
    ),
    "7": WikiPage("Loop", f"<p>Once.</p>{macro('include', _='Loop')}", "1"),
}


@dataclass
class Wiki:
    """The space ENG, read from one of its pages while page 2 is being written."""

    pages: dict = field(default_factory=lambda: PAGES)
    reading: str = "2"
    dialect: object = GITHUB

    def _find(self, ref):
        if ref.space_key not in (None, "ENG"):
            return None
        if ref.title:
            return next((id for id, page in self.pages.items() if page.title == ref.title), None)
        found = ref.id or ("1" if ref.space_key else self.reading)
        return found if found in self.pages else None

    def _info(self, id):
        page = self.pages[id]
        return PageInfo(
            id, page.title, "ENG", f"{page.title.lower().replace(' ', '-')}_{id}.md", labels=page.labels
        )

    def here(self):
        return PageInfo(
            self.reading,
            self.pages[self.reading].title,
            "ENG",
            f"{SITE}/pages/{self.reading}",
            created_at="2026-03-04T09:00:00Z",
            modified_at="2026-05-06T09:00:00Z",
        )

    def url(self, url):
        match = re.fullmatch(rf"(?:{SITE}|https://dc\.example)/pages/([0-9]+)(?:#(.*))?", url)
        if match and match[1] in self.pages:
            link = self.page(PageRef(id=match[1]))
            return Link(link.href, link.title, True, match[2] and unquote(match[2]), match[1])
        return Link(url)

    def page(self, ref):
        if id := self._find(ref):
            return Link("" if id == "2" else self._info(id).href, self.pages[id].title, True, page_id=id)
        if ref.space_key not in (None, "ENG"):
            return Link(f"{SITE}/display/{quote(ref.space_key)}/{quote(ref.title or '')}", ref.title)
        return None

    def file(self, ref):
        for file in self.files(ref.page) or ():
            if ref.name == file.name or ref.media_id == f"id-{file.name}":
                return Link(file.href, file.name, local=True)
        return None

    def user(self, user_id):
        return {"u1": "Ada Lovelace", "u2": "Bob"}.get(user_id)

    def files(self, ref):
        if not (id := self._find(ref)):
            return None
        return [
            FileInfo(
                name,
                quote(f"attachments/{id}_{name.replace(' ', '_')}"),
                "image/png" * name.endswith("png"),
                1,
            )
            for name in sorted(self.pages[id].files)
        ]

    def _below(self, parent, level, depth):
        for id, page in self.pages.items():
            if page.parent == parent and level != depth:
                yield Branch(level, page.title, self._info(id).href, id=id)
                yield from self._below(id, level + 1, depth)

    def descendants(self, ref, depth, with_modified=False):
        return list(self._below(id, 0, depth)) if (id := self._find(ref)) else None

    def space_tree(self, space_key, depth, with_modified=False):
        return list(self._below(None, 0, depth))

    def parent(self):
        return PageRef(id=self.pages[self.reading].parent)

    def labelled(self, label, with_modified=False):
        return [self._info(id) for id, page in self.pages.items() if label in page.labels]

    def newest(self, wanted):
        return None

    def space_labels(self, space_key):
        pages = {label: self.labelled(label) for label in ("how-to", "ops")}
        return {label: [Branch(0, page.title, page.href) for page in pages[label]] for label in pages}

    def authors(self, ref, depth):
        return ["u1"] if depth == 0 else ["u1", "u2"]

    def lineage(self, page_id):
        parent = self.pages[page_id].parent
        return (parent, *self.lineage(parent)) if parent else ()

    def fragment(self, page_id, anchor, guess):
        page = self.pages[page_id]
        rendered = render_page(parse(Body(page.body, "storage")), page.title, OfflineResolver(), self.dialect)
        return Fragments(rendered.fragments).find(anchor, guess, page.title)

    def source(self, ref):
        id = self._find(ref)
        return id and Source(id, Body(self.pages[id].body, "storage"), replace(self, reading=id))


def render(body, dialect=GITHUB, wiki=None, options=None):
    """Renders storage format, given as a string, or ADF blocks, as the page "Guide"."""
    source = Body(body, "storage") if isinstance(body, str) else Body(json.dumps(node("doc", *body)), "adf")
    return render_body(source, dialect, wiki, options)


def render_body(body, dialect=GITHUB, wiki=None, options=None):
    return render_page(parse(body), "Guide", wiki or Wiki(dialect=dialect), dialect, options or Options())


def node(kind, *content, **attrs):
    return {"type": kind, "attrs": attrs, "content": [text(c) if isinstance(c, str) else c for c in content]}


def text(value, *marks):
    return {"type": "text", "text": value, "marks": [{"type": m} if isinstance(m, str) else m for m in marks]}
