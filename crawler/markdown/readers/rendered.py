"""Reads the HTML that Confluence renders, by turning it back into the elements of storage format.

Each macro is known by its classes and never by its words, which are in the site's language. What only
serves the browser, such as icons, forms and scripts, is left out.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate, dropwhile
from textwrap import dedent
from typing import cast
from urllib.parse import parse_qs, unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.errors import ConversionError
from crawler.markdown.characters import well_formed
from crawler.markdown.readers.storage import RENDERED, read_elements
from crawler.markdown.readers.xhtml import Element, decoded
from crawler.markdown.tree import (
    MAX_DEPTH,
    CodeBlock,
    Macro,
    Media,
    Node,
    Reference,
    Text,
    depth_of,
    too_deep,
    walk,
)

Content = list[Element | str]
Attributes = dict[str, str]

PAGE_ID = "data-exported-page"
"""Set on a link by whoever knows which page it leads to. Its `href` then holds only the fragment."""
FILE_NAME, FILE_OWNER = "data-linked-resource-default-alias", "data-linked-resource-container-id"
SECTIONS = ".pageSection:has(> * > #attachments, > #attachments, > * > #comments, > #comments)"
"""Selects the lists of files and of comments that an export puts under a page."""

_ERRORS = (
    ".jim-error-message, .aui-message-error, .aui-message.error, div.error, span.error, .macro-error, "
    "body > .aui-message-warning:only-child, "
    ".wysiwyg-unknown-macro, img[src*='/placeholder/error'], img[src*='/placeholder/unknown-macro']"
)
_START_TAG = re.compile(
    r"""<(?!(?:br|hr|img|col)\b)([a-z][\w:-]*+)(?:\s(?:[^>"'/]++|"[^"]*+"|'[^']*+')*+)?"""
)
_NESTING = re.compile(r"<(/?)(?!(?:p|li|t[dhr]|br|hr|img|col|input|option)\b)[a-z]", re.IGNORECASE)
_MOST_OPEN_TAGS = 10_000
_SPACES = re.compile(r"[ \t\r\n\f]+")
_NOT_DISPLAYED = re.compile(r"display:\s*none")
_SHOWN_ON_CLICK = re.compile(r"tab|pane|card|cloak|expand|chart-body")
_COLOUR_RULE = re.compile(r"(?<!\] )\[data-colorid=(\w+)\]\{(color:[^{}]*)\}")
_BRUSH = re.compile(r"brush:\s*([^;\s]+)")
_SURELY_JAVA = re.compile(r"^(?:import|package) [a-z]+\.[\w.*]+;|System\.out\.|void main\(String", re.M)
_APP_MACRO = re.compile(r"__([\w.-]*[a-zA-Z])")
_SIGNED_MEDIA = re.compile(r"https://api\.media\.atlassian\.com/.*[?&]token=")
_THEME_ICON = re.compile(r"^/?images/icons/(?!emoticons/)")
_NO_MACRO = re.compile(r"/placeholder/(?:unknown-macro|error)")
"""The picture that stands for a macro which is not installed, or has failed."""
_NOT_EXPORTED = "We don't have a way to export this macro."
"""Cloud puts it in a bare `div`, so there is nothing else to know it by."""
_HEADINGS = "h1, h2, h3, h4, h5, h6"

_UNSEEN_TAGS = frozenset(
    {"style", "noscript", "template", "head", "title", "colgroup", "map"}
    | {"input", "button", "select", "textarea"}
)
_UNSEEN_CLASSES = frozenset(
    {"aui-icon", "confluence-information-macro-icon", "expand-control-icon", "assistive"}
    # Around Jira's tables, and around lists of pages and of updates.
    | {"refresh-macro", "refresh-action-group", "refresh-action", "jim-sortable-dark-layout", "label-details"}
    | {"more-link-container", "update-item-icon", "update-item-profile", "userLogoLink", "userLogo"}
    | {"rendericon", "MathJax_Preview"}
    | {"search-macro", "create-from-template-button", "plugin_pagetree_search", "gliffy-chrome-container"}
)
_PANELS = {
    **{f"confluence-information-macro-{name}": name for name in ("tip", "note", "warning")},
    # Before Confluence 5.8.
    "success": "tip",
    "warning": "note",
    "problem": "warning",
    **{f"{name}Macro": name for name in ("tip", "note", "warning")},
}
_LOZENGES = {
    f"aui-lozenge-{kind}": colour
    for colour, kinds in {
        "Green": "success",
        "Red": "error removed",
        "Yellow": "current moved",
        "Blue": "complete inprogress",
        "Purple": "progress new",
    }.items()
    for kind in kinds.split()
}


def parse_html(source: str) -> LexborHTMLParser:
    """Confluence closes empty elements as XML does. As HTML, a `<div/>` would enclose all that follows."""
    *parts, rest = source.split("/>")
    tags = (_START_TAG.fullmatch(part, part.rfind("<")) for part in parts)
    source = (
        "".join(f"{p}></{tag[1]}>" if tag else f"{p}/>" for p, tag in zip(parts, tags, strict=True)) + rest
    )
    # A parser's time grows with the square of the depth.
    if source.count("<") > _MOST_OPEN_TAGS:
        depths = accumulate(
            _NESTING.findall(source), lambda n, end: max(n - 1, 0) if end else n + 1, initial=0
        )
        if max(depths) > _MOST_OPEN_TAGS:
            raise too_deep()
    return LexborHTMLParser(source)


def read_html(source: str) -> list[Node]:
    """Of a whole page, only its body is read."""
    document = parse_html(source)
    top = document.css_first("#main-content") or document.body
    for section in document.css(SECTIONS):
        section.decompose()
    return read_elements(Element("", {}, _Restorer(document).content(top)))


def read_macro(source: str, most_levels: int) -> list[Node] | None:
    """What the site rendered of one macro. None if that is nothing, an error, or a frame for a script."""
    try:
        document = parse_html(well_formed(source))
        if _NOT_EXPORTED in source or document.css_first(f"{_ERRORS}, .issue-placeholder, .ap-container"):
            return None
        nodes = read_elements(Element("", {}, _Restorer(document).content(document.body)))
    except ConversionError:
        return None
    return nodes if any(map(_is_seen, walk(nodes))) and depth_of(nodes) < most_levels else None


def _is_seen(node: Node) -> bool:
    if isinstance(node, Macro):
        return bool(node.text.strip() or node.params or node.refs)
    return isinstance(node, Media | Reference) or (
        isinstance(node, Text | CodeBlock) and bool(node.text.strip())
    )


def words(node: LexborNode | None) -> str:
    return " ".join(node.text().split()) if node else ""


def _macro(name: str, body: Content | None = None, /, **parameters: Element | str) -> Element:
    children: Content = [Element("ac:parameter", {"ac:name": k}, [v]) for k, v in parameters.items() if v]
    return Element("ac:structured-macro", {"ac:name": name, RENDERED: ""}, [*children, *(body or ())])


def _adf(kind: str, body: Content, **values: str) -> Element:
    attributes = [Element("ac:adf-attribute", {"key": key}, [value]) for key, value in values.items()]
    return Element("ac:adf-node", {"type": kind}, [*attributes, *body])


def _page(page_id: str) -> Element:
    return Element("ri:content-entity", {"ri:content-id": page_id}, [])


def _file(name: str, owner: str = "") -> Element:
    return Element("ri:attachment", {"ri:filename": name}, [_page(owner)] if owner else [])


def _named_file(attrs: Attributes) -> Element | None:
    is_file = attrs.get(FILE_NAME) and attrs.get("data-linked-resource-type", "attachment") == "attachment"
    return _file(attrs[FILE_NAME], attrs.get(FILE_OWNER, "")) if is_file else None


def _classes(attrs: Attributes) -> list[str]:
    return attrs.get("class", "").split()


def _child(node: LexborNode, *classes: str) -> LexborNode | None:
    """Only a direct child, since a macro's body can hold another of its kind."""
    return next((c for c in node.iter() if not {*classes}.isdisjoint(c.attrs.sget("class").split())), None)


def _next_plain_list(node: LexborNode) -> LexborNode | None:
    following = node.next
    while following and (following.text_content or "").isspace():
        following = following.next
    return following if following and following.tag == "ul" and not following.attributes else None


def _is_hidden(attrs: Attributes) -> bool:
    """For good, and not only until its tab is chosen."""
    is_hidden = (
        "hidden" in attrs or _NOT_DISPLAYED.search(attrs.get("style", "")) or "hidden" in _classes(attrs)
    )
    return bool(is_hidden) and not _SHOWN_ON_CLICK.search(attrs.get("class", ""))


def _is_blank(content: Iterable[Element | str]) -> bool:
    return all(
        not each.strip()
        if isinstance(each, str)
        else each.tag in ("div", "span") and _is_blank(each.children)
        for each in content
    )


class _Restorer:
    """Each method gives the storage format of one rendered element."""

    def __init__(self, document: LexborHTMLParser) -> None:
        self._document = document
        self._depth = 0
        self._in_pre = False

    def content(self, parent: LexborNode | None, but: LexborNode | None = None) -> Content:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise too_deep()
        content: Content = []
        node = parent.first_child if parent else None
        while node is not None:
            if (text := node.text_content) is not None:
                content.append(text if self._in_pre else _SPACES.sub(" ", text))
            elif node.is_element_node and not (but and but.mem_id == node.mem_id):
                content += self._element(node)
            node = node.next
        self._depth -= 1
        return content

    def _element(self, node: LexborNode) -> Content:
        tag = node.tag or ""
        if tag in _UNSEEN_TAGS:
            return []
        attrs = cast(Attributes, node.attributes)
        if attrs:
            if None in attrs.values():
                attrs = {name: value or "" for name, value in attrs.items()}
            if ("hidden" in attrs or "style" in attrs) and _is_hidden(attrs):
                return []
            if restore := _by_class(attrs.get("class", "")):
                return restore(self, node, attrs)
            if colour_id := attrs.get("data-colorid"):
                attrs["style"] = self._colours.get(colour_id, "")
        if restore := _BY_TAG.get(tag):
            return restore(self, node, attrs)
        content = self.content(node)
        if (name := attrs.get("data-macro-name")) and _is_blank(content):
            return [_macro(name)]  # a script would have filled it
        if tag == "div" and content == [_NOT_EXPORTED]:
            return [_macro("app")]
        return [Element("span" if ":" in tag else tag, attrs, content)]

    @cached_property
    def _colours(self) -> dict[str, str]:
        """Cloud keeps the colours of text in a style sheet."""
        return dict(_COLOUR_RULE.findall(" ".join(style.text() for style in self._document.css("style"))))

    @cached_property
    def _headings(self) -> dict[str, tuple[int, str]]:
        """The level and the words of each, by its id."""
        found = self._document.css(_HEADINGS)
        return {unquote(each.id): (int(str(each.tag)[1]), words(each)) for each in found if each.id}

    def code_panel(self, node: LexborNode, attrs: Attributes) -> Content:
        title = words(node.css_first(".codeHeader b, .code-title") or _child(node, "panelHeader"))
        source = node.css_first("pre, script[type=syntaxhighlighter]")
        return [_code(source, title)] if source else self.content(node)

    def pre(self, node: LexborNode, attrs: Attributes) -> Content:
        if _brush(node):
            return [_code(node)]
        outer, self._in_pre = self._in_pre, True
        content = self.content(node)
        self._in_pre = outer
        return [Element("pre", attrs, content)]

    def script(self, node: LexborNode, attrs: Attributes) -> Content:
        kind = attrs.get("type", "")
        if kind.startswith("math/tex"):
            return [_macro("mathblock" if "display" in kind else "mathinline", body=node.text())]
        return [_code(node)] if kind == "syntaxhighlighter" else []

    def mermaid(self, node: LexborNode, attrs: Attributes) -> Content:
        """Its source, unless a script has already drawn it."""
        if node.css_first("svg, img"):
            return self.content(node)
        return [_macro("mermaid", source=dedent(node.text()))]

    def message(self, node: LexborNode, attrs: Attributes) -> Content:
        name = next((_PANELS[each] for each in _classes(attrs) if each in _PANELS), "info")
        if node.tag == "table":  # its first cell holds an icon
            cells = [*row.iter()] if (row := node.css_first("tr")) else []
            return [_macro(name, self.content(cells[-1] if cells else None))]
        title = _child(node, "title")
        return [_macro(name, self.content(node, but=title), title=words(title))]

    def app_message(self, node: LexborNode, attrs: Attributes) -> Content:
        kind, title = re.search("error|warning|success|hint|info", attrs["class"]), _child(node, "title")
        body = self.content(node, but=title)
        return [_macro("auimessage", body, title=words(title), type=kind[0] if kind else "")]

    def tabs(self, node: LexborNode, attrs: Attributes) -> Content:
        """A menu of titles, and then a pane for each."""
        menu = _child(node, "tabs-menu")
        titles = [words(item) for item in menu.iter()] if menu else []
        content = self.content(node, but=menu)
        panes = [e for e in content if isinstance(e, Element) and "tabs-pane" in e.get("class").split()]
        if len(panes) != len(titles):
            return [Element("div", {}, self.content(menu)), Element("div", {}, content)]
        for pane, title in zip(panes, titles, strict=True):
            pane.children = [_macro("tab", pane.children, title=title)]
        return [Element("div", {}, content)]

    def update(self, node: LexborNode, attrs: Attributes) -> Content:
        """Who changed a page and when, without the link to the difference."""
        for control in node.css(".separator:has(+ .changes-link), .changes-link"):
            control.decompose()
        return [Element("div", {}, self.content(node))]

    def panel(self, node: LexborNode, attrs: Attributes) -> Content:
        if "code" in _classes(attrs):
            return self.code_panel(node, attrs)
        header = _child(node, "panelHeader")
        body = self.content(node, but=header)
        # Only its colour tells Cloud's purple note from any other panel.
        if "#eae6ff" in attrs.get("style", "").lower() and not header:
            return [_adf("panel", body, panelType="note")]
        return [_macro("panel", body, title=words(header))]

    def expand(self, node: LexborNode, attrs: Attributes) -> Content:
        control = _child(node, "expand-control")
        title = words(control and (control.css_first(".expand-control-text") or control))
        return [_macro("expand", self.content(node, but=control), title=title)]

    def properties(self, node: LexborNode, attrs: Attributes) -> Content:
        return [_macro("details", self.content(node))]

    def status(self, node: LexborNode, attrs: Attributes) -> Content:
        colour = next((_LOZENGES[each] for each in _classes(attrs) if each in _LOZENGES), "")
        return [_macro("status", title=title, colour=colour)] if (title := words(node)) else []

    def jira_issue(self, node: LexborNode, attrs: Attributes) -> Content:
        link = node.css_first("a[href]")
        if link is None:
            return self.content(node)
        url = link.attrs.sget("href").removesuffix("?src=confmacro")
        content: Content = [Element("a", {"href": url}, [attrs.get("data-jira-key") or words(link)])]
        if node.css_first(".issue-placeholder") is None:
            if summary := words(node.css_first(".summary")):
                content.append(f" {summary}")
            if status := node.css_first(".aui-lozenge"):
                content += [" ", *self._element(status)]
            elif old_status := words(node.css_first(".jira-status")):
                content += [" ", _macro("status", title=old_status)]
        return content

    def jira_error(self, node: LexborNode, attrs: Attributes) -> Content:
        return [_macro("jira", key=attrs.get("data-jira-key", ""))]

    def app(self, node: LexborNode, attrs: Attributes) -> Content:
        """An app's macro is an empty frame."""
        in_id = _APP_MACRO.search(attrs.get("id", ""))
        return [_macro(attrs.get("data-macro-name") or (in_id[1] if in_id else "app"))]

    def toc(self, node: LexborNode, attrs: Attributes) -> Content:
        """Its settings are gone, but which headings it lists tells them."""
        ids = (unquote(link.attrs.sget("href").partition("#")[2]) for link in node.css("a[href]"))
        listed = {self._headings[each] for each in ids if each in self._headings}
        if not listed:
            return [_macro("toc")]
        first, last, titles = min(listed)[0], max(listed)[0], {title for _, title in listed}
        others = {title for level, title in self._headings.values() if first <= level <= last} - titles
        left_out = "|".join(re.escape(title).replace(r"\|", ".") for title in sorted(others))
        return [_macro("toc", minlevel=str(first), maxlevel=str(last), exclude=left_out)]

    def chart(self, node: LexborNode, attrs: Attributes) -> Content:
        """Cloud leaves the picture on its own servers."""
        picture = node.css_first("img")
        if picture and _SIGNED_MEDIA.match(picture.attrs.sget("src")):
            return [_macro("chart", self.content(node.css_first(".chart-body-wrapper")))]
        return [Element("div", {}, self.content(node))]

    def page_tree(self, node: LexborNode, attrs: Attributes) -> Content:
        """A script would have filled it, from these fields."""
        fields = {each.attrs.sget("name"): each.attrs.sget("value") for each in node.css("input")}
        root = _page(fields["rootPageId"]) if fields.get("rootPageId") else ""
        return [_macro("pagetree", root=root, spacekey=fields.get("spaceKey", ""))]

    def attachments(self, node: LexborNode, attrs: Attributes) -> Content:
        """Its table is mostly controls."""
        links = {link.attrs.sget("href"): link for link in node.css("a.filename")}
        items: Content = [Element("li", {}, self._element(link)) for link in links.values()]
        return [Element("ul", {}, items) if items else _macro("attachments")]

    def labelled_pages(self, node: LexborNode, attrs: Attributes) -> Content:
        for space_name in node.css(".details > span.smalltext"):
            space_name.decompose()
        entries = (item.css_first(".details") or item for item in node.iter())
        return [Element("ul", {}, [Element("li", {}, self.content(entry)) for entry in entries])]

    def tasks(self, node: LexborNode, attrs: Attributes) -> Content:
        content = self.content(node)
        for index, item in enumerate(content):
            if isinstance(item, Element) and item.tag == "li":
                state: Content = ["complete"] if "checked" in item.get("class").split() else []
                content[index] = Element(
                    "ac:task", {}, [Element("ac:task-status", {}, state), *item.children]
                )
        return [Element("ac:task-list", {}, content)]

    def decisions(self, node: LexborNode, attrs: Attributes) -> Content:
        return [_adf("decision-list", [_adf("decision-item", self.content(item)) for item in node.iter()])]

    def anchor(self, node: LexborNode, attrs: Attributes) -> Content:
        """Cloud nests two: the outer has the page's title before the name."""
        is_outer = _child(node, "confluence-anchor-link") is not None
        return [*([] if is_outer else [Element("a", {"name": attrs.get("id", "")}, [])]), *self.content(node)]

    def mention(self, node: LexborNode, attrs: Attributes) -> Content:
        return [f"@{words(node).removeprefix('@') or attrs.get('data-username') or 'unknown'}"]

    def only_words(self, node: LexborNode, attrs: Attributes) -> Content:
        """For a link to someone's profile, or to a page that does not exist."""
        return self.content(node)

    def file_wrapper(self, node: LexborNode, attrs: Attributes) -> Content:
        """The Cloud editor gives a layout to the images that are blocks."""
        return [Element("div" if re.search(r"\bimage-", attrs["class"]) else "span", {}, self.content(node))]

    def link(self, node: LexborNode, attrs: Attributes) -> Content:
        if file := _named_file(attrs):
            preview = node.css_first("img[src*=thumbnail]:not(.confluence-embedded-image)")
            if preview or "confluence-embedded-file" in _classes(attrs):
                return [_macro("view-file", name=file)]
            return [Element("ac:link", {}, [file, *self.content(node)])]
        if page_id := attrs.get(PAGE_ID):
            anchor = attrs.get("href", "").removeprefix("#")
            return [Element("ac:link", {"ac:anchor": anchor}, [_page(page_id), *self.content(node)])]
        if "href" in attrs:
            attrs["href"] = attrs["href"].strip().removesuffix("?src=confmacro")
        return [Element("a", attrs, self.content(node))]

    def image(self, node: LexborNode, attrs: Attributes) -> Content:
        source = attrs["src"] = attrs.get("data-image-src") or attrs.get("src", "")
        if "icon" in _classes(attrs):  # Jira's, for a type or a priority, which need a sign-in
            return [attrs.get("alt", "")]
        if _THEME_ICON.search(source) and "emoticon" not in attrs.get("class", ""):
            return []
        if _NO_MACRO.search(source):
            return [_macro(parse_qs(source.partition("?")[2]).get("name", ["unknown"])[0])]
        file = _named_file(attrs)
        if file is None and _SIGNED_MEDIA.match(source):  # its token is a secret, and lasts an hour
            file = _file(parse_qs(source).get("name", [""])[0])
        elif file is None and "/placeholder/unknown-attachment" in source:
            file = _file(attrs.get("title", ""))
        if file is None:
            return [Element("img", attrs, [])]
        for side in ("width", "height"):
            attrs[f"ac:original-{side}"] = attrs.get(f"data-{side}", "")
        attrs["ac:thumbnail"] = str("confluence-thumbnail" in _classes(attrs)).lower()
        return [Element("ac:image", attrs, [file])]

    def bullets(self, node: LexborNode, attrs: Attributes) -> Content:
        """Pasted text has a list for each item, and an export's tree one for each page. They read as one."""
        content = self.content(node)
        while not attrs and (following := _next_plain_list(node)):
            content += self.content(following)
            following.decompose()
        return [Element("ul", attrs, content)]

    def rows(self, node: LexborNode, attrs: Attributes) -> Content:
        """Jira's tables have an empty row above their header."""
        return [*dropwhile(lambda row: isinstance(row, str) or _is_blank(row.children), self.content(node))]

    def drawing(self, node: LexborNode, attrs: Attributes) -> Content:
        """Inline SVG is an icon, unless it has words."""
        return [_macro("svg")] if node.css_first("text") else []

    def time(self, node: LexborNode, attrs: Attributes) -> Content:
        return [attrs.get("datetime") or words(node)]


def _brush(node: LexborNode) -> str:
    found = _BRUSH.search(node.attrs.sget("data-syntaxhighlighter-params") or node.attrs.sget("class"))
    return found[1] if found else ""


def _code(node: LexborNode, title: str = "") -> Element:
    for line_break in node.css("br"):
        line_break.replace_with("\n")
    text, language = node.text(), _brush(node)
    if node.tag == "script":
        text = decoded(text.removeprefix("<![CDATA[").removesuffix("]]>"))
    # Confluence says Java of all code whose author chose no language.
    if language == "java" and not _SURELY_JAVA.search(text):
        language = ""
    return _macro("code", [Element("ac:plain-text-body", {}, [text])], language=language, title=title)


_Restore = Callable[[_Restorer, LexborNode, Attributes], Content]


@lru_cache(maxsize=1024)
def _by_class(names: str) -> _Restore | None:
    classes = names.split()
    if not _UNSEEN_CLASSES.isdisjoint(classes) or _is_hidden({"class": names}):
        return lambda *_: []
    return next((restore for name, restore in _BY_CLASS.items() if name in classes), None)


_BY_TAG: Mapping[str, _Restore] = {
    "a": _Restorer.link,
    "ul": _Restorer.bullets,
    "img": _Restorer.image,
    "pre": _Restorer.pre,
    "script": _Restorer.script,
    "svg": _Restorer.drawing,
    "tbody": _Restorer.rows,
    "time": _Restorer.time,
}
_BY_CLASS: Mapping[str, _Restore] = {
    # Of an element's classes, the one that stands first here counts.
    **dict.fromkeys(("codeContent", "preformatted"), _Restorer.code_panel),
    **dict.fromkeys(("confluence-information-macro", "information-macro"), _Restorer.message),
    **dict.fromkeys(("infoMacro", "tipMacro", "noteMacro", "warningMacro"), _Restorer.message),
    "panel": _Restorer.panel,
    "aui-tabs": _Restorer.tabs,
    "mermaid": _Restorer.mermaid,
    "update-item-meta": _Restorer.update,
    "expand-container": _Restorer.expand,
    "plugin-tabmeta-details": _Restorer.properties,
    **dict.fromkeys(("status-macro", "aui-lozenge"), _Restorer.status),
    "jim-error-message": _Restorer.jira_error,
    "aui-message": _Restorer.app_message,
    "jira-issue": _Restorer.jira_issue,
    "ap-container": _Restorer.app,
    **dict.fromkeys(("toc-macro", "client-side-toc-macro"), _Restorer.toc),
    "chart-macro": _Restorer.chart,
    "plugin_pagetree": _Restorer.page_tree,
    "plugin_attachments_container": _Restorer.attachments,
    "content-by-label": _Restorer.labelled_pages,
    "inline-task-list": _Restorer.tasks,
    "decision-list": _Restorer.decisions,
    "confluence-anchor-link": _Restorer.anchor,
    "user-mention": _Restorer.mention,
    **dict.fromkeys(("confluence-userlink", "createlink", "unresolved"), _Restorer.only_words),
    "confluence-embedded-file-wrapper": _Restorer.file_wrapper,
}
