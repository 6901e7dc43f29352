"""Macros that list headings, pages, labels or authors."""

import re
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.expansion import TOO_MUCH, Expansion
from crawler.markdown.macros.includes import excerpt_of, not_shown
from crawler.markdown.macros.parameters import name_filter, page_parameter
from crawler.markdown.macros.unknown import unconverted
from crawler.markdown.resolver import Branch, Newest, PageInfo, PageRef
from crawler.markdown.tree import Item, Macro, Node, Text, link_list

LINE_COST = 100
"""What one line of a list takes from the page's budget."""

_SORT_KEYS: Mapping[str, Callable[[Branch | PageInfo], str]] = {
    **dict.fromkeys(("title", "natural", "bitwise", "page title"), lambda page: page.title.casefold()),
    **dict.fromkeys(("creation", "page created"), lambda page: page.created_at),
    "modified": lambda page: page.modified_at,
}
_DEFAULT_LENGTH = 15
_THIS_SPACE = ("@self", "currentspace()")
_DEPTHS = {"children": 1, "descendants": None}


class Order:
    """How a macro sorts its pages."""

    def __init__(self, macro: Macro) -> None:
        name, _, reverse = macro.get("sort", "sortandreverse").lower().partition(".")
        self.key = _SORT_KEYS.get(name)
        self.reverse = macro.flag("reverse") or reverse == "true"
        self.by_modified = name == "modified"


def remark(macro: Macro, message: str) -> Node:
    return tree.paragraph(tree.note(f"{macro.name} macro: {message}"))


def unapplied(macro: Macro, *names: str) -> list[Node]:
    """A note on those of these parameters that are set, and which the export cannot honour."""
    given = [name for name in names if macro.get(name.lower()).lower() not in ("", "false")]
    return [remark(macro, f"{', '.join(given)} not applied")] if given else []


def listed(branches: Sequence[Branch], macro: Macro, expansion: Expansion) -> list[Node]:
    if not expansion.afford(LINE_COST * len(branches)):
        return [remark(macro, TOO_MUCH), *macro.body]
    style = macro.get("excerpttype", "excerpt").lower()
    if style in ("", "none", "false"):
        return [link_list(branches), *macro.body]
    excerpts = [excerpt_of(branch.id, expansion) if branch.id else () for branch in branches]
    notes = [remark(macro, "some excerpts are not in this export")] if None in excerpts else []
    return [link_list(branches, [excerpt or () for excerpt in excerpts]), *notes, *macro.body]


def not_listed(what: str, page: PageRef, macro: Macro, expansion: Expansion) -> list[Node]:
    """For a list of what a page has, when the export does not have that page."""
    return unconverted(macro, expansion) if page == PageRef() else not_shown(what, page, macro, expansion)


def toc(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    items: list[Item] = []
    levels = range(macro.number("minlevel") or 1, (macro.number("maxlevel") or 6) + 1)
    included, excluded = (name_filter(macro.get(name), "|") for name in ("include", "exclude"))
    sections = expansion.outline.places
    first = len(sections) if macro.name == "toc-zone" else 0
    inside = sum(isinstance(node, tree.Heading) for node in tree.walk(macro.body))
    last = first + inside if first or macro.body else None

    def fill() -> None:
        if not expansion.afford(LINE_COST * len(sections)):
            items.append(Item([tree.paragraph(tree.note("too many tables of contents"))]))
            return
        branches = []
        above: list[int] = []
        for section in sections[first:last]:
            wanted = (not included or included(section.text)) and not (excluded and excluded(section.text))
            if wanted and section.level in levels:
                above = [level for level in above if level < section.level]
                branches.append(
                    Branch(len(above), section.text, section.href() if section.fragment else None)
                )
                above.append(section.level)
        items.extend(link_list(branches).children)

    expansion.postponed.append(fill)
    unread = [name for name, test in (("include", included), ("exclude", excluded)) if test is None]
    return [tree.Expanded([tree.ItemList(items)]), *unapplied(macro, *unread), *macro.body]


def children(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    resolver, dated = expansion.resolver, Order(macro).by_modified
    depth = macro.number("depth") or (None if macro.flag("all", "allchildren") else 1)
    root = page_parameter(macro, resolver, "page")
    if root.title == "/":
        branches = resolver.space_tree(root.space_key, depth, with_modified=dated)
        return _page_list(branches, PageRef(), macro, expansion)
    return _page_list(resolver.descendants(root, depth, with_modified=dated), root, macro, expansion)


def page_tree(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    resolver, dated = expansion.resolver, Order(macro).by_modified
    root = page_parameter(macro, resolver, "root")
    here = resolver.here()
    space = root.space_key or macro.get("spacekey", "spaces") or (here.space_key if here else None)
    keyword = (root.title or ("" if root.id else "@home")).lower()
    if keyword == "@parent":
        root = resolver.parent() or PageRef()
    elif keyword == "@home":
        root = PageRef(space_key=space)
    elif keyword == "@self":
        root = PageRef()
    branches = None if keyword == "@none" else resolver.descendants(root, None, with_modified=dated)
    home = resolver.page(root) if branches is None and keyword == "@home" else None
    if branches is None and keyword in ("@none", "@home") and not (home and home.local):
        # A space need not have a home page.
        branches = resolver.space_tree(space, None, with_modified=dated)
    return _page_list(branches, root, macro, expansion)


def index(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    branches = expansion.resolver.space_tree(None, None)
    pages = branches and [replace(branch, depth=0) for branch in branches if branch.href]
    return _page_list(pages, PageRef(), replace(macro, params={"sort": "title"}), expansion)


def _page_list(
    branches: list[Branch] | None, root: PageRef, macro: Macro, expansion: Expansion
) -> list[Node]:
    if branches is None and root == PageRef() and expansion.resolver.here():
        note = (
            "pages are not listed here" if expansion.options.standalone else "no child pages in this export"
        )
        return [remark(macro, note), *macro.body]
    if branches is None:
        return not_listed("pages under", root, macro, expansion)
    return listed(_sorted(branches, Order(macro), macro.number("first")), macro, expansion)


def _sorted(branches: list[Branch], order: Order, first: int | None) -> list[Branch]:
    """Orders each set of siblings, and keeps the `first` so many of the top level."""
    below: dict[int, list[int]] = {-1: []}
    path = [-1]
    for index, branch in enumerate(branches):
        del path[branch.depth + 1 :]
        below[path[-1]].append(index)
        below[index] = []
        path.append(index)
    if key := order.key:
        for siblings in below.values():
            siblings.sort(key=lambda index: key(branches[index]), reverse=order.reverse)
    ordered = []
    stack = below[-1][:first][::-1]
    while stack:
        ordered.append(branches[index := stack.pop()])
        stack += reversed(below[index])
    return ordered


def recently_updated(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    named = {name.lower().replace("news", "blogpost").lstrip("+") for name in _names(macro, "types", "type")}
    every = "all" in named or all(name.startswith("-") for name in named)
    pages, posts = (kind in named or (every and f"-{kind}" not in named) for kind in ("page", "blogpost"))
    if not (pages or posts):
        return [remark(macro, "only pages and blog posts are listed in this export"), *macro.body]
    return _newest(Newest(pages=pages, posts=posts), macro, expansion, "author")


def blog_posts(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    by_creation = macro.get("sort").lower() != "modified"
    texts = () if macro.get("content").lower() == "titles" else ("content",)
    return _newest(Newest(pages=False, by_creation=by_creation), macro, expansion, "author", "time", *texts)


def _newest(wanted: Newest, macro: Macro, expansion: Expansion, *ignored: str) -> Sequence[Node]:
    wanted = replace(
        wanted,
        space_keys=_spaces(macro, expansion),
        labels=tuple(label.lower() for label in _names(macro, "labels", "label")),
        limit=macro.number("max", "maxresults", "") or _DEFAULT_LENGTH,
    )
    branches = expansion.resolver.newest(wanted)
    if branches is None:
        return unconverted(macro, expansion)
    return [*_listed(branches, macro, expansion), *unapplied(macro, *ignored)]


def list_labels(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """Each label with its pages, since there is no page of a label to link to."""
    by_label = expansion.resolver.space_labels(next(iter(_spaces(macro, expansion)), None))
    if by_label is None:
        return unconverted(macro, expansion)
    labels = sorted(by_label.keys() - {label.lower() for label in _names(macro, "excludedlabels")})
    if macro.name == "popular-labels":
        labels.sort(key=lambda label: -len(by_label[label]))
    return _under_labels(
        {label: by_label[label] for label in labels[: macro.number("count")]}, macro, expansion
    )


def related_labels(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """The other labels of the pages that share one with this page, or have one that the macro names."""
    here, by_label = expansion.resolver.here(), expansion.resolver.space_labels(None)
    if here is None or by_label is None:
        return unconverted(macro, expansion)
    given = {label.lower() for label in _names(macro, "labels", "")} or set(here.labels)
    sharing = {page for label in given for page in by_label.get(label, ())}
    related = {
        label: pages
        for label, pages in by_label.items()
        if label not in given and not sharing.isdisjoint(pages)
    }
    return _under_labels(related, macro, expansion)


def _under_labels(by_label: dict[str, list[Branch]], macro: Macro, expansion: Expansion) -> list[Node]:
    branches = []
    for label, pages in by_label.items():
        branches += [Branch(0, label, None), *(replace(page, depth=1) for page in pages)]
    return _listed(branches, macro, expansion)


def contributors(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    page = page_parameter(macro, expansion.resolver, "page")
    authors = expansion.resolver.authors(page, _DEPTHS.get(macro.get("scope").lower(), 0))
    if authors is None:
        return not_listed("authors of", page, macro, expansion)
    authors = authors[: macro.number("limit")]
    if not expansion.afford(100 * len(authors)):
        return unconverted(macro, expansion)
    names = [each for user_id in authors for each in (Text(", "), tree.Mention(user_id=user_id))][1:]
    line = tree.paragraph(*names, Text(" "), tree.note("first and last authors only"))
    return [line, *unapplied(macro, "labels", "spaces", "contentType", "publishDate"), *macro.body]


def _listed(branches: Sequence[Branch], macro: Macro, expansion: Expansion) -> list[Node]:
    if not branches:
        return [remark(macro, "no page in this export matches"), *macro.body]
    return listed(branches, macro, expansion)


def _names(macro: Macro, *parameters: str) -> list[str]:
    return re.findall(r"[^\s,]+", macro.get(*parameters))[:100]


def _spaces(macro: Macro, expansion: Expansion) -> tuple[str, ...]:
    """Empty for all spaces."""
    keys = _names(macro, "spaces", "space", "spacekey") or ["@self"]
    here = expansion.resolver.here()
    keys = [here.space_key if here and key.lower() in _THIS_SPACE else key for key in keys]
    return () if any(key == "*" or key.startswith("@") for key in keys) else tuple(keys)
