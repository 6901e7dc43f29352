"""Reads storage format into the same tree as ADF."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from crawler.markdown import tree
from crawler.markdown.adf import adf_node
from crawler.markdown.emoji import emoji_text
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import Macro, Node, Target
from crawler.markdown.xhtml import Element, parse_xhtml

Reader = Callable[[Element, int, Target | None], list[Node]]
"""Reads one element, given the style and the link of the elements around it."""

_STYLES = {
    **dict.fromkeys(("strong", "b"), tree.BOLD),
    **dict.fromkeys(("em", "i", "cite", "var", "dfn", "ac:placeholder"), tree.ITALIC),
    **dict.fromkeys(("s", "del", "strike"), tree.STRIKE),
    **dict.fromkeys(("u", "ins"), tree.UNDERLINE),
    **dict.fromkeys(("code", "tt", "kbd", "samp"), tree.CODE),
    **dict.fromkeys(("span", "font", "small", "big", "mark", "abbr", "q", "#cdata"), 0),
    **dict.fromkeys(("thead", "tbody", "tfoot", "ac:inline-comment-marker", "ac:task-body"), 0),
    **dict.fromkeys(("ac:link-body", "ac:plain-text-link-body", "ac:rich-text-body", "ac:adf-content"), 0),
    "sub": tree.SUBSCRIPT,
    "sup": tree.SUPERSCRIPT,
}
_CSS_STYLES = {
    re.compile(r"font-weight:\s*(bold|[6-9]00)"): tree.BOLD,
    re.compile(r"font-style:\s*italic"): tree.ITALIC,
    re.compile(r"line-through"): tree.STRIKE,
    re.compile(r"text-decoration(-line)?:\s*underline"): tree.UNDERLINE,
}
_PAGES = ("ri:page", "ri:blog-post", "ri:content-entity", "ri:space")
_RESOURCES = (*_PAGES, "ri:attachment", "ri:url", "ri:user", "ri:shortcut")
_SPACES = re.compile(r"[ \t\r\n]+")


def read_storage(source: str) -> list[Node]:
    return _apart(_content(parse_xhtml(source, _TAGS), 0, None))


def _content(parent: Element, style: int, link: Target | None) -> list[Node]:
    nodes = []
    for child in parent.children:
        if isinstance(child, str):
            nodes.append(Node("text", (), _SPACES.sub(" ", child) if "\n" in child else child, style, link))
            continue
        tag = child.tag
        inner = style
        if child.attrs:
            inner |= _css_style(child.attrs["style"]) if "style" in child.attrs else 0
            tag = "div" if tag == "p" and child.attrs.get("class") == "media-group" else tag
        if tag == "p":
            nodes.append(Node("paragraph", _content(child, inner, link)))
        elif reader := _READERS.get(tag):
            nodes += reader(child, inner, link)
        elif tag in _STYLES or ":" not in tag:
            nodes += _content(child, inner | _STYLES.get(tag, 0), link)
        else:
            nodes.append(Node("unknown", _content(child, inner, link), tag))
    return nodes


def _css_style(css: str) -> int:
    return sum(style for pattern, style in _CSS_STYLES.items() if pattern.search(css))


def _apart(nodes: list[Node]) -> list[Node]:
    """Gives each macro a paragraph, unless it stands in running text."""
    if len(nodes) < 2 or any(node.kind == "text" and node.text.strip() for node in nodes):
        return nodes
    return [
        tree.paragraph(node) if node.kind == "macro" and not node.children else node
        for node in nodes
        if node.kind != "text" or node.text
    ]


def _container(build: Callable[[Element, list[Node]], Node], added_style: int = 0) -> Reader:
    return lambda element, style, link: [build(element, _content(element, style | added_style, link))]


def _block(kind: str, added_style: int = 0) -> Reader:
    return _container(lambda _, children: Node(kind, _apart(children)), added_style)


def _cell(element: Element, children: list[Node]) -> Node:
    return tree.cell(children, header=element.tag == "th", spans=element.attrs)


def _ordered_list(element: Element, children: list[Node]) -> Node:
    return adf_node("orderedList", {"order": element.get("start")}, children)


def _task(element: Element, children: list[Node]) -> Node:
    status = element.find("ac:task-status")
    return Node("item", children, attrs={"checked": bool(status and status.text().strip() == "complete")})


def _details(element: Element, style: int, link: Target | None) -> list[Node]:
    summary = element.find("summary")
    rest = Element("", element.attrs, [child for child in element.children if child is not summary])
    return [Node("expand", _content(rest, style, link), summary.text() if summary else "")]


def _preformatted(element: Element, style: int, link: Target | None) -> list[Node]:
    inside = [child for child in element.descendants() if isinstance(child, Element)]
    if any(child.tag in ("ac:image", "ac:link", "ac:structured-macro", "img") for child in inside):
        return [Node("group", _content(element, style | tree.CODE, link))]  # a code block could not show them
    language = re.search(r"language-(\S+)", inside[0].get("class")) if inside else None
    return [tree.code(element.text(), language[1] if language else "")]


def _hyperlink(element: Element, style: int, link: Target | None) -> list[Node]:
    if href := element.get("href"):
        link = Target(href, tooltip=element.get("title"))
    appearance = element.get("data-card-appearance")
    # A card holds its own URL, but shows the title of what it leads to.
    nodes = [] if appearance and element.children == [href] else _content(element, style, link)
    if href and all(map(tree.is_blank, nodes)):
        nodes = [Node("reference", (), "", style, link), *nodes]
    nodes = _as_card(nodes, appearance)
    name = element.get("name") or ("" if href else element.get("id"))
    return [Node("anchor", (), name), *nodes] if name else nodes


def _as_card(nodes: list[Node], appearance: str) -> list[Node]:
    return [Node("paragraph", nodes)] if appearance in ("block", "embed") else nodes


def _page(resource: Element | None) -> PageRef:
    if resource is None:
        return PageRef()
    return PageRef(
        id=resource.get("ri:content-id") or None,
        title=resource.get("ri:content-title") or None,
        space_key=resource.get("ri:space-key") or None,
        blogpost=resource.tag == "ri:blog-post",
        posting_day=resource.get("ri:posting-day") or None,
    )


def _destination(resource: Element | None) -> str | PageRef | FileRef:
    if resource and resource.tag == "ri:url":
        return resource.get("ri:value")
    if resource and resource.tag == "ri:attachment":
        return FileRef(name=resource.get("ri:filename") or None, page=_page(resource.find(*_PAGES)))
    return _page(resource)


def _user_id(user: Element) -> str:
    return user.get("ri:account-id") or user.get("ri:userkey") or user.get("ri:username")


def _link(element: Element, style: int, _: Target | None) -> list[Node]:
    resource = element if element.tag in _RESOURCES else element.find(*_RESOURCES)
    tag = resource.tag if resource else ""
    target = None
    if tag not in ("ri:user", "ri:shortcut"):
        target = Target(_destination(resource), unquote(element.get("ac:anchor")), element.get("ac:tooltip"))
    label = [child for child in element.children if isinstance(child, str) or child.tag not in _RESOURCES]
    body = _content(Element("", element.attrs, label), style, target)
    if not all(map(tree.is_blank, body)):
        return _as_card(body, element.get("ac:card-appearance"))
    if resource and tag == "ri:user":
        return [Node("mention", (), "", style, attrs={"id": _user_id(resource)})]
    if resource and tag == "ri:shortcut":
        return [tree.text(f"{resource.get('ri:parameter')}@{resource.get('ri:key')}", style)]
    return _as_card([Node("reference", (), "", style, target)], element.get("ac:card-appearance"))


def _image(element: Element, style: int, link: Target | None) -> list[Node]:
    resource = element.find("ri:attachment", "ri:url")
    target = Target(_destination(resource) if resource else element.get("src") or FileRef())
    alt = element.get("ac:alt") or element.get("alt") or element.get("ac:title")
    image = tree.media(target, alt, shown=True, link=link)
    if caption := element.find("ac:caption"):
        return [tree.paragraph(image), Node("group", _content(caption, style | tree.ITALIC, None))]
    # The Cloud editor gives a layout to the images that are blocks.
    return [tree.paragraph(image) if element.get("ac:layout") else image]


def _emoticon(element: Element, style: int, link: Target | None) -> list[Node]:
    name = element.get("ac:emoji-shortname") or element.get("ac:name")
    return [
        tree.text(emoji_text(element.get("ac:emoji-fallback"), element.get("ac:emoji-id"), name), style, link)
    ]


def _time(element: Element, style: int, link: Target | None) -> list[Node]:
    return [tree.text(element.text().strip() or element.get("datetime"), style, link)]


def _macro(element: Element, style: int, link: Target | None) -> list[Node]:
    params: dict[str, str] = {}
    refs: dict[str, PageRef | FileRef] = {}
    body: list[Element | str] = []
    source = ""
    for child in element.children:
        if isinstance(child, str):
            body += [child] if child.strip() else []
        elif child.tag in ("ac:parameter", "ac:default-parameter"):
            name = child.get("ac:name").lower()
            params[name], ref = _parameter(child)
            if ref:
                refs[name] = ref
        elif child.tag == "ac:plain-text-body":
            source += _plain_body(child)
        else:
            body += child.children if child.tag == "ac:rich-text-body" else [child]
    nodes = _apart(_content(Element("", element.attrs, body), style, link))
    node = Macro(element.get("ac:name") or "unnamed", params, nodes, source, refs).node()
    node.style = style
    return [node]


def _parameter(element: Element) -> tuple[str, PageRef | FileRef | None]:
    resources = [c for c in element.descendants() if isinstance(c, Element) and c.tag in _RESOURCES]
    if not resources:
        return element.text(), None
    first = resources[0]
    if first.tag == "ri:user":
        return _user_id(first), None
    if first.tag == "ri:space":
        return ",".join(space.get("ri:space-key") for space in resources), _page(first)
    destination = _destination(first)
    return (destination, None) if isinstance(destination, str) else ("", destination)


def _plain_body(element: Element) -> str:
    if element.find("#cdata") is None:
        return element.text()
    # White space around CDATA is the layout of the XML.
    return "".join(c.text() if isinstance(c, Element) else c if c.strip() else "" for c in element.children)


def _adf_extension(element: Element, style: int, link: Target | None) -> list[Node]:
    """ADF that storage format has no element for. The fallback repeats it, as HTML or as it is."""
    node, fallback = element.find("ac:adf-node"), element.find("ac:adf-fallback")
    nodes = _adf_node(node, style, link) if node else []
    if fallback is None or (node and fallback.find("ac:adf-node")):
        return nodes
    if any(inner.text.strip() for inner in tree.walk(nodes) if inner.kind in ("text", "code")):
        return nodes
    return [*nodes, Node("group", _content(fallback, style, link))]


def _adf_node(element: Element, style: int, link: Target | None) -> list[Node]:
    attrs = _adf_values(element, "ac:adf-attribute")
    children = [node for node in _content(element, style, link) if node.kind != "text" or node.text != " "]
    return [adf_node(_camel_case(element.get("type")) or "doc", attrs, children)]


def _adf_values(element: Element, tag: str) -> dict[str, object]:
    values: dict[str, object] = {}
    for child in element.elements():
        if child.tag == tag:
            values[_camel_case(child.get("key"))] = _adf_values(child, "ac:adf-parameter") or child.text()
    return values


def _camel_case(name: str) -> str:
    return re.sub(r"-(\w)", lambda match: match[1].upper(), name)


_WITHOUT_CONTENT = (
    *("ac:task-id", "ac:task-uuid", "ac:task-status", "ac:parameter", "ac:default-parameter", "colgroup"),
    *("ac:adf-attribute", "ac:adf-mark", "ac:adf-fragment-mark", "ac:adf-data-consumer-mark"),
)
_GROUPS = (
    *("div", "section", "article", "header", "footer", "aside", "nav", "main", "center", "address", "figure"),
    *("dl", "dd", "ac:layout", "ac:layout-section", "ac:layout-cell", "ac:adf-fallback"),
)
_READERS: Mapping[str, Reader] = {
    **dict.fromkeys(_WITHOUT_CONTENT, lambda *_: []),
    **dict.fromkeys(_GROUPS, _block("group")),
    **dict.fromkeys(("dt", "summary"), _block("group", tree.BOLD)),
    **dict.fromkeys(("caption", "figcaption", "ac:caption"), _block("group", tree.ITALIC)),
    **dict.fromkeys(
        ("h1", "h2", "h3", "h4", "h5", "h6"),
        _container(lambda element, children: tree.heading(int(element.tag[1]), children)),
    ),
    **dict.fromkeys(("ul", "ac:task-list"), _container(lambda _, children: tree.list_of(children))),
    **dict.fromkeys(("td", "th"), _container(_cell)),
    **dict.fromkeys(("pre", "script", "style", "ac:plain-text-body"), _preformatted),
    **dict.fromkeys(("ac:link", *_RESOURCES), _link),
    **dict.fromkeys(("ac:image", "img"), _image),
    **dict.fromkeys(("ac:structured-macro", "ac:macro"), _macro),
    "blockquote": _block("quote"),
    "ol": _container(_ordered_list),
    "li": _container(lambda _, children: Node("item", children)),
    "ac:task": _container(_task),
    "table": _container(lambda _, children: tree.table_of(children)),
    "tr": _container(lambda _, children: Node("row", children)),
    "details": _details,
    "a": _hyperlink,
    "br": lambda _, style, link: [tree.text("\n", style, link)],
    "hr": lambda *_: [Node("rule")],
    "time": _time,
    "iframe": lambda element, style, link: [
        Macro("iframe", {"src": element.get("src")}, _content(element, style, link)).node()
    ],
    "ac:emoticon": _emoticon,
    "ac:adf-extension": _adf_extension,
    "ac:adf-node": _adf_node,
}
_TAGS = frozenset({"p", *_STYLES, *_READERS})
