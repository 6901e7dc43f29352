"""Reads storage format into the same tree as ADF."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from crawler.markdown import tree
from crawler.markdown.readers import attributes, structure
from crawler.markdown.readers.attributes import RESOURCES
from crawler.markdown.readers.emoji import emoji_of_words
from crawler.markdown.readers.structure import coloured_shape, sign_of, swatch
from crawler.markdown.readers.xhtml import Element, parse_xhtml
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import Group, Item, Macro, Node, Paragraph, Reference, Target, Text

Reader = Callable[[Element, int, Target | None], list[Node]]
"""Reads one element, given the style and the link of the elements around it."""

RENDERED = "rendered"
"""An attribute of a macro that was restored from its HTML, and that the site therefore does not have."""

_STYLES = {
    **dict.fromkeys(("strong", "b"), tree.BOLD),
    **dict.fromkeys(("em", "i", "cite", "var", "dfn", "ac:placeholder"), tree.ITALIC),
    **dict.fromkeys(("s", "del", "strike"), tree.STRIKE),
    **dict.fromkeys(("u", "ins"), tree.UNDERLINE),
    **dict.fromkeys(("code", "tt", "kbd", "samp"), tree.CODE),
    **dict.fromkeys(("small", "big", "mark", "abbr", "q", "#cdata"), 0),
    **dict.fromkeys(("thead", "tbody", "tfoot", "ac:inline-comment-marker", "ac:task-body"), 0),
    **dict.fromkeys(("ac:link-body", "ac:plain-text-link-body", "ac:rich-text-body", "ac:adf-content"), 0),
    "sub": tree.SUBSCRIPT,
    "sup": tree.SUPERSCRIPT,
}
_SPACES = re.compile(r"[ \t\r\n]+")


def read_storage(source: str) -> list[Node]:
    return read_elements(parse_xhtml(source, _TAGS))


def read_elements(root: Element) -> list[Node]:
    return _apart(_content(root, 0, None))


def _content(parent: Element, style: int, link: Target | None) -> list[Node]:
    nodes: list[Node] = []
    children, joined = parent.children, False
    for child in children:
        if not isinstance(child, Element):
            nodes.append(Text(_SPACES.sub(" ", child) if "\n" in child else child, style, link))
            continue
        tag = child.tag
        if tag == "pre" and not joined:
            _join_lines(children)
            joined = True
        inner = style
        if child.attrs:
            inner |= attributes.text_style(child) if "style" in child.attrs else 0
            tag = "div" if tag == "p" and child.attrs.get("class") == "media-group" else tag
        if tag == "p":
            if len(child.children) == 1 and type(only := child.children[0]) is str and "\n" not in only:
                nodes.append(Paragraph([Text(only, inner, link)]))  # as most are
            else:
                nodes.append(Paragraph(_content(child, inner, link)))
        elif reader := _READERS.get(tag):
            nodes += reader(child, inner, link)
        elif tag in _STYLES or ":" not in tag:
            nodes += _content(child, inner | _STYLES.get(tag, 0), link)
        else:
            nodes.append(tree.Unknown(_content(child, inner, link), name=tag))
    return nodes


def _join_lines(siblings: list[Element | str]) -> None:
    """The editor's preformatted style makes a `<pre>` of each line. The first of a run takes them all.

    Two that have several lines each stay apart.
    """
    first, was_one_line = None, False
    for at, each in enumerate(siblings):
        if isinstance(each, str):
            first = None if each.strip() else first
        elif each.tag != "pre" or each.find("code"):
            first = None
        else:
            if each.children and isinstance(last := each.children[-1], Element) and last.tag == "br":
                each.children.pop()  # it only keeps the line open
            is_one_line = "\n" not in each.text()
            if first and (is_one_line or was_one_line):
                first.children += ["\n", *each.children]
                siblings[at] = ""
            else:
                first = each
            was_one_line = is_one_line


def _apart(nodes: list[Node]) -> list[Node]:
    """Gives each macro a paragraph, unless it stands in running text."""
    kinds = set(map(type, nodes))
    if len(nodes) < 2 or (Text in kinds and any(type(node) is Text and node.text.strip() for node in nodes)):
        return nodes
    return [
        tree.paragraph(node) if type(node) is Macro and (node.inline or not node.body) else node
        for node in nodes
        if type(node) is not Text or node.text
    ]


def _container(build: Callable[[Element, list[Node]], Node], added_style: int = 0) -> Reader:
    return lambda element, style, link: [build(element, _content(element, style | added_style, link))]


def _group(added_style: int = 0) -> Reader:
    return _container(lambda _, children: Group(_apart(children)), added_style)


def _span(element: Element, style: int, link: Target | None) -> list[Node]:
    nodes = _content(element, style, link)
    if len(nodes) == 1 and type(only := nodes[0]) is Text and len(only.text) < 12:
        only.text = coloured_shape(only.text, attributes.css(element, "color") or element.get("color"))
        only.text = swatch(only.text, attributes.background(element))
    return nodes


def _cell(element: Element, style: int, link: Target | None) -> list[Node]:
    children, header = _content(element, style, link), element.tag == "th"
    if not element.attrs:
        return [tree.Cell(children, header)]
    return [structure.cell_of(children, element.attrs, header=header, colour=attributes.background(element))]


def _row(element: Element, children: list[Node]) -> Node:
    row = structure.row_of(children)
    if element.attrs and (sign := sign_of(attributes.background(element))):
        for cell in row.children:
            cell.colour = cell.colour or sign
    return row


def _list(element: Element, style: int, link: Target | None) -> list[Node]:
    numbering = attributes.numbering(element)
    if element.tag == "ul" and numbering is None:
        return [structure.list_of(_content(element, style, link))]
    lists: list[Node] = []
    for start, run in attributes.numbered_runs(element):
        part = structure.list_of(_content(Element("", {}, run), style, link), start, numbering or "1")
        structure.add_list(lists, part)
    return lists


def _item(element: Element, style: int, link: Target | None) -> list[Node]:
    marked = not (element.attrs and "none" in attributes.list_style(element))
    return [Item(_content(element, style, link), None, marked)]


def _task(element: Element, children: list[Node]) -> Node:
    status = element.find("ac:task-status")
    return Item(children, bool(status and status.text().strip() == "complete"))


def _details(element: Element, style: int, link: Target | None) -> list[Node]:
    summary = element.find("summary")
    rest = Element("", element.attrs, [child for child in element.children if child is not summary])
    links = [tree.paragraph(each) for each in _links_in(summary)] if summary else []  # a title is only words
    return [tree.Expand([*links, *_content(rest, style, link)], summary.text() if summary else "")]


def _links_in(element: Element) -> list[Text]:
    inside = (child for child in element.descendants() if isinstance(child, Element))
    return [Text(each.text(), 0, Target(href)) for each in inside if (href := each.get("href"))]


def _preformatted(element: Element, style: int, link: Target | None) -> list[Node]:
    inside = [child for child in element.descendants() if isinstance(child, Element)]
    if any(child.tag in ("ac:image", "ac:link", "ac:structured-macro", "img") for child in inside):
        for each in (element, *inside):  # a code block could not show them, so they become lines of code
            each.keep_line_ends()
        return [Group(_content(element, style | tree.CODE, link))]
    language = re.search(r"language-(\S+)", inside[0].get("class")) if inside else None
    block = tree.CodeBlock(element.text(), language[1] if language else "")
    around = [Text(block.text[:80], 0, link)] if link else []
    return [structure.code_with_links(block, [*_links_in(element), *around])]


def _hyperlink(element: Element, style: int, link: Target | None) -> list[Node]:
    target = Target(href, tooltip=element.get("title")) if (href := element.get("href")) else None
    appearance = element.get("data-card-appearance")
    # A card holds its own URL, but shows the title of what it leads to.
    nodes = [] if appearance and element.children == [href] else _content(element, style, target or link)
    query = attributes.jira_query(element) if appearance else ""
    if target and appearance and (query or not nodes):
        nodes = tree.styled([structure.card(href, query=query)], style)
    elif target and _is_unlabelled(element, nodes):
        nodes = [Reference("", style, target=target), *nodes]
    elif target and not _carries(nodes, target):
        nodes += [Text(" "), Reference("", style, target=target)]
    nodes = _as_card(nodes, appearance)
    name = element.get("name") or ("" if href else element.get("id"))
    return [tree.Anchor(name), *nodes] if name else nodes


def _is_unlabelled(link: Element, label: list[Node]) -> bool:
    """A space is a label, which its reader saw as a space. A line end is only the layout of the XML."""
    if not all(map(tree.is_blank, label)):
        return False
    inside = link.find("ac:link-body", "ac:plain-text-link-body") or (link if link.tag == "a" else None)
    return inside is None or not (spaces := inside.text()) or ("\n" in spaces and not inside.find("br"))


def _carries(nodes: list[Node], link: Target) -> bool:
    """Another link cannot, and nor can a rule."""
    return getattr(nodes[0], "link", None) is link or any(
        getattr(node, "link", None) is link for node in tree.walk(nodes)
    )


def _as_card(nodes: list[Node], appearance: str) -> list[Node]:
    return [Paragraph(nodes)] if appearance in ("block", "embed") else nodes


def _link(element: Element, style: int, link: Target | None) -> list[Node]:
    resource = element if element.tag in RESOURCES else element.find(*RESOURCES)
    label = [child for child in element.children if isinstance(child, str) or child.tag not in RESOURCES]
    target = Target(
        attributes.destination(resource), unquote(element.get("ac:anchor")), element.get("ac:tooltip")
    )
    leads_nowhere = resource and resource.tag in ("ri:user", "ri:shortcut")
    body = _content(Element("", element.attrs, label), style, link if leads_nowhere else target)
    if all(map(tree.is_blank, body)) if leads_nowhere else _is_unlabelled(element, body):
        body = []
    if resource and resource.tag == "ri:user":
        return body or [tree.Mention("", style, link, user_id=attributes.user_id(resource))]
    if resource and resource.tag == "ri:shortcut":
        shortcut = f"{resource.get('ri:parameter')}@{resource.get('ri:key')}"
        return [*body, Text(f" ({shortcut})" if body else shortcut, style, link)]
    return _as_card(body or [Reference("", style, target=target)], element.get("ac:card-appearance"))


def _image(element: Element, style: int, link: Target | None) -> list[Node]:
    resource = element.find("ri:attachment", "ri:url")
    to = attributes.destination(resource) if resource else element.get("src") or FileRef()
    alt = element.get("ac:alt") or element.get("alt") or element.get("ac:title")
    emoji = attributes.emoji(element) if element.tag == "img" or element.get("ac:class") else ""
    image = structure.image(to, alt, attributes.image_size(element))
    if not emoji and not {"emoji", "emoticon"}.isdisjoint(element.get("class").split()):
        emoji = emoji_of_words(alt)
    if emoji and not emoji.startswith(":") and not isinstance(image, Text):
        image = Text(emoji)
    image.link = link
    if caption := element.find("ac:caption"):
        return [tree.paragraph(image), Group(_content(caption, style | tree.ITALIC, None))]
    # The Cloud editor gives a layout to the images that are blocks.
    return [tree.paragraph(image) if element.get("ac:layout") else image]


def _embed(element: Element, style: int, link: Target | None) -> list[Node]:
    body, url = _content(element, style, link), element.get("src") or element.get("data")
    return (
        [Macro(name="iframe", params={"src": url, "title": element.get("title")}, body=body)] if url else body
    )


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
            params[name], ref = attributes.parameter(child)
            if ref:
                refs[name] = ref
        elif child.tag == "ac:plain-text-body":
            source += _plain_body(child)
        else:
            body += child.children if child.tag == "ac:rich-text-body" else [child]
    nodes = _apart(_content(Element("", element.attrs, body), style, link))
    if not nodes and element.find("ac:rich-text-body"):
        nodes = [Paragraph()]  # as in ADF, an empty body is still one
    name = element.get("ac:name") or "unnamed"
    inline = params.get("atlassian-macro-output-type") == "INLINE"
    around = link if all(map(tree.is_blank, nodes)) else None  # or else its body carries the link
    macro = Macro(source, style, around, name=name, params=params, refs=refs, body=nodes, inline=inline)
    if RENDERED not in element.attrs:
        macro.id, macro.markup = element.get("ac:macro-id"), element.markup
    return [macro]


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
    if any(inner.text.strip() for inner in tree.walk(nodes) if isinstance(inner, Text | tree.CodeBlock)):
        return nodes
    return [*nodes, Group(_content(fallback, style, link))]


def _adf_node(element: Element, style: int, link: Target | None) -> list[Node]:
    from crawler.markdown.readers.adf import adf_node  # Only Cloud writes these.

    attrs = _adf_values(element, "ac:adf-attribute")
    children = [node for node in _content(element, style, link) if node != Text(" ", style, link)]
    return [adf_node(_camel_case(element.get("type")) or "doc", attrs, children)]


def _adf_values(element: Element, tag: str) -> dict[str, object]:
    values: dict[str, object] = {}
    for child in element.elements():
        if child.tag == tag:
            listed = (each for each in child.elements() if each.tag == "ac:adf-parameter-value")
            objects = list(filter(None, (_adf_values(each, "ac:adf-parameter") for each in listed)))
            value = objects or _adf_values(child, "ac:adf-parameter") or child.text()
            values[_camel_case(child.get("key"))] = value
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
    **dict.fromkeys(_GROUPS, _group()),
    **dict.fromkeys(("dt", "summary"), _group(tree.BOLD)),
    **dict.fromkeys(("caption", "figcaption", "ac:caption"), _group(tree.ITALIC)),
    **dict.fromkeys(
        ("h1", "h2", "h3", "h4", "h5", "h6"),
        _container(lambda element, children: tree.Heading(children, int(element.tag[1]))),
    ),
    **dict.fromkeys(("ul", "ol"), _list),
    **dict.fromkeys(("td", "th"), _cell),
    **dict.fromkeys(("span", "font"), _span),
    **dict.fromkeys(("pre", "script", "style", "ac:plain-text-body"), _preformatted),
    **dict.fromkeys(("ac:link", *RESOURCES), _link),
    **dict.fromkeys(("ac:image", "img"), _image),
    **dict.fromkeys(("iframe", "video", "audio", "source", "embed", "object"), _embed),
    **dict.fromkeys(("ac:structured-macro", "ac:macro"), _macro),
    "blockquote": _container(lambda _, children: tree.Quote(_apart(children))),
    "ac:task-list": _container(lambda _, children: structure.list_of(children)),
    "li": _item,
    "ac:task": _container(_task),
    "table": _container(lambda _, children: structure.table_of(children)),
    "tr": _container(_row),
    "details": _details,
    "a": _hyperlink,
    "br": lambda _, style, link: [Text("\n", style, link)],
    "hr": lambda *_: [tree.Rule()],
    "time": lambda element, style, link: [
        Text(element.text().strip() or element.get("datetime"), style, link)
    ],
    "ac:emoticon": lambda element, style, link: [Text(attributes.emoji(element), style, link)],
    "ac:adf-extension": _adf_extension,
    "ac:adf-node": _adf_node,
}
# A bare <object> or <source> that is never closed is a placeholder in someone's text.
_TAGS = frozenset({"p", *_STYLES, *_READERS} - {"video", "audio", "source", "embed", "object"})
