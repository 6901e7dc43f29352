"""Bodies written once and served as ADF, storage format or rendered HTML.

Parts are rendered when served, so a link or an image follows its target's current title.
"""

import json
from collections.abc import Callable
from html import escape
from typing import NamedTuple
from urllib.parse import quote

MARK_TAGS = {"strong": "strong", "em": "em", "code": "code", "strike": "s"}
PANEL_MACROS = {"info": "info", "note": "panel", "success": "tip", "warning": "note", "error": "warning"}


class View(NamedTuple):
    """Where a body is being shown."""

    site: str
    space: object
    page_id: str
    cloud: bool
    find: Callable[[str], object]
    html: bool = False


class Part(NamedTuple):
    adf: Callable[[View], dict]
    markup: Callable[[View], str]
    inline: bool = False


class Raw(NamedTuple):
    adf: str | None
    storage: str | None


def render(body, representation, view):
    """The text of a body, or None where it has no such representation."""
    if callable(body):
        body = body()
    as_adf = representation == "atlas_doc_format"
    if isinstance(body, Raw):
        return body.adf if as_adf else body.storage
    blocks = _blocks(body)
    if as_adf:
        document = {"type": "doc", "content": [block.adf(view) for block in blocks], "version": 1}
        return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return _join(blocks, view._replace(html=representation != "storage"))


def raw(adf=None, storage=None):
    """A whole body exactly as given; `adf` is a document or its JSON text."""
    return Raw(json.dumps(adf) if isinstance(adf, dict) else adf, storage)


def part(adf, storage, *, inline=False):
    """One ADF node and its storage twin, for what the builder lacks."""
    return Part(lambda view: adf, lambda view: storage, inline)


def _join(parts, view):
    return "".join([each.markup(view) for each in parts])


def _inlines(items):
    return [text(item) if isinstance(item, str) else item for item in items if item]


def _blocks(content):
    items = content if isinstance(content, list) else [content]
    return [paragraph(item) if isinstance(item, str) or item.inline else item for item in items if item]


def _wrap(kind, children, opening, closing, **attrs):
    head = {"type": kind, "attrs": attrs} if attrs else {"type": kind}
    return Part(
        lambda view: {**head, "content": [child.adf(view) for child in children]},
        lambda view: opening + _join(children, view) + closing,
    )


def _unless_html(storage, html):
    return lambda view: html(view) if view.html else storage(view)


def text(words, mark=None):
    """`mark` is "strong", "em", "code" or "strike"."""
    if mark is None:
        return part({"type": "text", "text": words}, escape(words), inline=True)
    node = {"type": "text", "text": words, "marks": [{"type": mark}]}
    return part(node, f"<{MARK_TAGS[mark]}>{escape(words)}</{MARK_TAGS[mark]}>", inline=True)


def paragraph(*items):
    return _wrap("paragraph", _inlines(items), "<p>", "</p>")


def heading(words, level=2):
    return _wrap("heading", [text(words)], f"<h{level}>", f"</h{level}>", level=level)


def bullets(*items, ordered=False):
    kind, tag = ("orderedList", "ol") if ordered else ("bulletList", "ul")
    entries = [_wrap("listItem", _blocks(item), "<li>", "</li>") for item in items]
    return _wrap(kind, entries, f"<{tag}>", f"</{tag}>")


def table(header, *rows):
    def row(cells, kind, tag):
        wrapped = [_wrap(kind, _blocks(cell), f"<{tag}>", f"</{tag}>") for cell in cells]
        return _wrap("tableRow", wrapped, "<tr>", "</tr>")

    lines = [row(header, "tableHeader", "th"), *(row(cells, "tableCell", "td") for cells in rows)]
    return _wrap("table", lines, "<table><tbody>", "</tbody></table>")


def tasks(**states):
    """`tasks(done=[...], todo=[...])`."""
    entries = []
    for state, items in states.items():
        status = "complete" if state == "done" else "incomplete"
        opening = f"<ac:task><ac:task-status>{status}</ac:task-status><ac:task-body>"
        for item in items:
            attrs = {"localId": f"task-{len(entries)}", "state": state.upper()}
            entries.append(_wrap("taskItem", _inlines([item]), opening, "</ac:task-body></ac:task>", **attrs))
    return _wrap("taskList", entries, "<ac:task-list>", "</ac:task-list>", localId="tasks")


def _macro_tag(name, parameters, inner=""):
    listed = "".join(
        f'<ac:parameter ac:name="{key}">{value}</ac:parameter>' for key, value in parameters.items()
    )
    return (
        f'<ac:structured-macro ac:name="{name}" ac:schema-version="1">{listed}{inner}</ac:structured-macro>'
    )


def _bodied(kind, attrs, name, parameters, content):
    blocks = _blocks(list(content))
    return _wrap(kind, blocks, "", "", **attrs)._replace(
        markup=lambda view: _macro_tag(
            name, parameters, f"<ac:rich-text-body>{_join(blocks, view)}</ac:rich-text-body>"
        )
    )


def _extension(name, parameters):
    return {
        "extensionType": "com.atlassian.confluence.macro.core",
        "extensionKey": name,
        "parameters": {"macroParams": {key: {"value": value} for key, value in parameters.items()}},
    }


def macro(name, *content, **parameters):
    escaped = {key: escape(value) for key, value in parameters.items()}
    if content:
        return _bodied("bodiedExtension", _extension(name, parameters), name, escaped, content)
    return part({"type": "extension", "attrs": _extension(name, parameters)}, _macro_tag(name, escaped))


def children(**parameters):
    return macro("children", **parameters)


def panel(kind, *content):
    """`kind` is ADF's: "info", "note", "success", "warning" or "error"."""
    return _bodied("panel", {"panelType": kind}, PANEL_MACROS[kind], {}, content)


def expand(title, *content):
    return _bodied("expand", {"title": title}, "expand", {"title": escape(title)}, content)


def status(words, colour="green"):
    node = {"type": "status", "attrs": {"text": words, "color": colour}}
    return part(node, _macro_tag("status", {"title": escape(words), "colour": colour.title()}), inline=True)


def code(source, language="text"):
    node = {
        "type": "codeBlock",
        "attrs": {"language": language},
        "content": [{"type": "text", "text": source}],
    }
    data = source.replace("]]>", "]]]]><![CDATA[>")
    storage = _macro_tag(
        "code", {"language": language}, f"<ac:plain-text-body><![CDATA[{data}]]></ac:plain-text-body>"
    )
    html = f'<pre data-syntaxhighlighter-params="brush: {language}">{escape(source)}</pre>'
    return Part(lambda view: node, lambda view: html if view.html else storage)


def _linked(words, href):
    return {"type": "text", "text": words, "marks": [{"type": "link", "attrs": {"href": href}}]}


def url(href, words=None):
    """A plain link; `{site}` in `href` stands for the simulator's address."""

    def target(view):
        return href.replace("{site}", view.site)

    return Part(
        lambda view: _linked(words or target(view), target(view)),
        lambda view: f'<a href="{escape(target(view))}">{escape(words or target(view))}</a>',
        inline=True,
    )


def _page_tag(page, view):
    tag = "ri:blog-post" if page.type == "blogpost" else "ri:page"
    space = "" if page.space is view.space else f' ri:space-key="{escape(page.space.key)}"'
    return f'<{tag}{space} ri:content-title="{escape(page.title)}" />'


def link(page, words=None, anchor=None):
    """A link to a page or blog post. Its words stay as they are when the target is renamed."""
    words = words or page.title

    def href(view):
        fragment = "#" + quote(anchor.replace(" ", "-")) if anchor else ""
        return f"{view.site}/spaces/{page.space.alias}/pages/{page.id}{fragment}"

    def storage(view):
        opening = f'<ac:link ac:anchor="{escape(anchor)}">' if anchor else "<ac:link>"
        return f"{opening}{_page_tag(page, view)}<ac:link-body>{escape(words)}</ac:link-body></ac:link>"

    def html(view):
        resource = f'data-linked-resource-id="{page.id}" data-linked-resource-type="page"'
        return f'<a href="{href(view)}" {resource}>{escape(words)}</a>'

    return Part(lambda view: _linked(words, href(view)), _unless_html(storage, html), inline=True)


def card(page):
    """A link with no words, which shows its page's title. In storage format it names the page by that."""
    return Part(
        lambda view: {
            "type": "inlineCard",
            "attrs": {"url": f"{view.site}/spaces/{page.space.alias}/pages/{page.id}"},
        },
        lambda view: f"<ac:link>{_page_tag(page, view)}</ac:link>",
        inline=True,
    )


def include(page):
    def adf(view):
        name = page.title if page.space is view.space else f"{page.space.key}:{page.title}"
        return {"type": "extension", "attrs": _extension("include", {"": name})}

    return Part(adf, lambda view: _macro_tag("include", {"": f"<ac:link>{_page_tag(page, view)}</ac:link>"}))


def mention(user, *, named=True):
    """Storage format never holds the name; with `named=False` ADF does not either."""
    attrs = {"id": user.account_id, "text": f"@{user.name}"} if named else {"id": user.account_id}

    def storage(view):
        who = f'ri:account-id="{user.account_id}"' if view.cloud else f'ri:userkey="{user.key}"'
        return f"<ac:link><ri:user {who} /></ac:link>"

    return Part(lambda view: {"type": "mention", "attrs": attrs}, storage, inline=True)


def _media_attrs(file):
    return {"type": "file", "id": file.file_id, "collection": f"contentId-{file.page_id}"}


def _file_tag(file, view):
    owner = view.find(file.page_id)
    borrowed = _page_tag(owner, view) if owner and owner.id != view.page_id else ""
    return f'<ri:attachment ri:filename="{escape(file.title)}">{borrowed}</ri:attachment>'


def image(file):
    def adf(view):
        media = {"type": "media", "attrs": {**_media_attrs(file), "alt": file.title}}
        return {"type": "mediaSingle", "attrs": {"layout": "center"}, "content": [media]}

    return Part(adf, lambda view: f"<p><ac:image>{_file_tag(file, view)}</ac:image></p>")


def file_link(file):
    return Part(
        lambda view: {"type": "mediaInline", "attrs": _media_attrs(file)},
        lambda view: f"<ac:link>{_file_tag(file, view)}</ac:link>",
        inline=True,
    )
