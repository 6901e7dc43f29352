"""Macros that gather pages by their labels, and the part of CQL that they use."""

import csv
import re
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from crawler.markdown import tree
from crawler.markdown.expansion import TOO_MUCH, Expansion, NotBorrowed
from crawler.markdown.macros.includes import borrowed, macros_in
from crawler.markdown.macros.lists import LINE_COST, Order, listed, remark, unapplied
from crawler.markdown.macros.text import properties_in
from crawler.markdown.macros.unknown import unconverted
from crawler.markdown.resolver import Branch, PageInfo, PageRef, Resolver
from crawler.markdown.tree import Cell, Href, Macro, Node, Row, Text, titled

_PAGE_COLUMNS: Mapping[str, tuple[str, Callable[[PageInfo], str]]] = {
    "showlastmodified": ("Last modified", lambda page: page.modified_at[:10]),
    "showpagelabels": ("Labels", lambda page: ", ".join(page.labels)),
}
_UNKNOWN_COLUMNS = ("showCreator", "showCommentsCount", "showUnresolvedCommentsCount", "showLikesCount")
_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\w++\s*+\(\s*+\)|!\s*+[=~]|[^\s"'(),=!~<>]++|\S"""
)
_ORDERS: Mapping[str, Callable[[PageInfo], str]] = {
    "title": lambda page: page.title.casefold(),
    "created": lambda page: page.created_at,
    "lastmodified": lambda page: page.modified_at,
}
_MAX_TOKENS = 300
_MAX_CHARACTERS = 4000


class _Row(Struct):
    page: PageInfo
    values: dict[str, Node]
    """By the property's name, case-folded."""


def _with_pages(
    macro: Macro, expansion: Expansion, show: Callable[[list[PageInfo]], list[Node]]
) -> list[Node]:
    dated = Order(macro).by_modified or macro.flag("showlastmodified")
    try:
        pages = search(query_of(macro), expansion.resolver, with_modified=dated)
    except NotUnderstood:
        expansion.unknown[macro.name] += 1
        return titled(macro.get("title"), [remark(macro, "query not understood"), *macro.body])
    if pages is None:
        return unconverted(macro, expansion)
    nodes = show(pages) if pages else [remark(macro, "no page in this export matches"), *macro.body]
    return titled(macro.get("title"), nodes)


def content_by_label(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    def show(pages: list[PageInfo]) -> list[Node]:
        if (order := Order(macro)).key:
            pages.sort(key=order.key, reverse=order.reverse)
        shown = pages[: macro.number("max", "maxresults")]
        nodes = listed([Branch(0, page.title, page.href, id=page.id) for page in shown], macro, expansion)
        if len(shown) < len(pages):
            nodes.append(tree.note(f"and {len(pages) - len(shown)} more"))
        return [*nodes, *unapplied(macro, "author")]

    return _with_pages(macro, expansion, show)


def properties_report(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return _with_pages(macro, expansion, lambda pages: _report(pages, macro, expansion))


def _report(pages: list[PageInfo], macro: Macro, expansion: Expansion) -> list[Node]:
    names: dict[str, str] = {}
    rows = []
    notes = []
    for page in pages:
        try:
            if values := _properties(page, macro.get("id"), names, expansion):
                rows.append(_Row(page, values))
        except NotBorrowed as reason:
            rows.append(_Row(page, {}))
            notes.append(f"the properties of {page.title} are missing: {reason}")
    if not rows:
        return [remark(macro, "no page in this export has these properties"), *macro.body]
    if headings := " ".join(macro.get("headings").split())[:10_000]:
        chosen = map(str.strip, next(csv.reader([headings], skipinitialspace=True)))
        names = {name.casefold(): name for name in chosen if name}
    if not expansion.afford(LINE_COST // 10 * len(rows) * (len(names) + 1)):
        return [remark(macro, TOO_MUCH), *macro.body]
    for parameter, (name, fact) in _PAGE_COLUMNS.items():
        if macro.flag(parameter):
            names[parameter] = name
            for row in rows:
                row.values[parameter] = Text(fact(row.page))
    if (column := macro.get("sortby").casefold()) in names:
        rows.sort(key=lambda row: _sort_text(row.values.get(column)))
    if macro.flag("reversesort"):
        rows.reverse()
    titles = [macro.get("firstcolumn") or "Title", *names.values()]
    table = [Row([Cell([Text(title)], header=True) for title in titles])]
    for row in rows:
        href = row.page.href
        link = Text(row.page.title, link=Href(href, local="://" not in href) if href else None)
        cells = [link, *(row.values.get(name, tree.paragraph()) for name in names)]
        table.append(Row([Cell([content]) for content in cells]))
    gaps = [*(tree.paragraph(tree.note(note)) for note in notes), *unapplied(macro, *_UNKNOWN_COLUMNS)]
    return [tree.Table(table), *gaps, *macro.body]


def _properties(
    page: PageInfo, wanted_id: str, names: dict[str, str], expansion: Expansion
) -> dict[str, Node]:
    """A page's properties. Their names are added to `names`, as they are first spelt."""
    if expansion.options.includes_as_links:
        raise NotBorrowed("this is an old version")
    source = expansion.resolver.source(PageRef(id=page.id))
    if source is None:
        is_local = page.href and "://" not in page.href
        raise NotBorrowed("its readers may differ" if is_local else "it is not in this export")
    values = {}
    for details in macros_in(expansion.read(source), ("details",), expansion):
        if wanted_id in ("", details.get("id")):
            for name, value in properties_in(details.body):
                names.setdefault(name.casefold(), name)
                values[name.casefold()] = borrowed(value.children, source, "properties", expansion)
    return values


def _sort_text(value: Node | None) -> list[tuple[int, str]]:
    """Numbers sort by size. A status sorts by its title."""
    nodes = tree.walk([value] if value else [])
    words = (n.get("title") if isinstance(n, Macro) else n.text if isinstance(n, Text) else "" for n in nodes)
    parts = re.split(r"([0-9]+)", "".join(words).strip().casefold())
    return [(len(part) * (index % 2), part) for index, part in enumerate(parts)]


class NotUnderstood(Exception):
    pass


class _Clause(Struct):
    matches: Callable[[PageInfo], bool]
    labels: frozenset[str] | None = None
    """Every match has one of these. None if it need have no label, so that the export cannot list them."""


def query_of(macro: Macro) -> str:
    """The macro's CQL, or the same for the older parameters."""
    if cql := macro.get("cql"):
        return cql
    labels = re.findall(r"[^\s,\"\\]+", macro.get("labels", "label", "", "0"))
    every = macro.get("operator").lower() == "and"
    optional = [label for label in labels if label[0] not in "+-" and not every]
    terms = [f"label in ({_quoted(optional)})"] if optional else []
    terms += [f'label {"!=" if n[0] == "-" else "="} "{n.lstrip("+-")}"' for n in labels if n not in optional]
    default_space = "@self" if macro.name == "detailssummary" else ""
    for field, value in (
        ("space", macro.get("spaces", "space") or default_space),
        ("type", macro.get("type")),
    ):
        if (values := re.findall(r"[^\s,\"\\]+", value)) and not {"@all", "all"}.intersection(values):
            terms.append(f"{field} in ({_quoted(values)})")
    return " and ".join(terms)


def _quoted(values: list[str]) -> str:
    return ", ".join(
        "currentSpace()" if value in ("@self", "currentSpace()") else f'"{value}"' for value in values
    )


def search(cql: str, resolver: Resolver, *, with_modified: bool) -> list[PageInfo] | None:
    """The matching pages, by title unless the query has an order. None if the export has no labels."""
    if len(cql) > _MAX_CHARACTERS:
        raise NotUnderstood
    clause, order = _Parser(cql, resolver).parse()
    if clause.labels is None:
        raise NotUnderstood
    with_modified |= any(field == "lastmodified" for field, _ in order)
    found: dict[str, PageInfo] = {}
    for label in sorted(clause.labels):
        if (pages := resolver.labelled(label, with_modified=with_modified)) is None:
            return None
        found |= {page.id: page for page in pages if clause.matches(page)}
    pages = sorted(found.values(), key=lambda page: (page.title.casefold(), page.id))
    for field, descending in reversed(order):
        pages.sort(key=_ORDERS.get(field, lambda _: ""), reverse=descending)
    return pages


class _Parser:
    def __init__(self, cql: str, resolver: Resolver) -> None:
        self._tokens = [t if t[0] in "\"'" else "".join(t.split()) for t in reversed(_TOKEN.findall(cql))]
        self._resolver = resolver
        if len(self._tokens) > _MAX_TOKENS or self._tokens.count("(") > 30:
            raise NotUnderstood

    def parse(self) -> tuple[_Clause, list[tuple[str, bool]]]:
        """The condition, and each field to order by with whether it descends."""
        clause = self._any()
        order: list[tuple[str, bool]] = []
        if self._take("order"):
            self._expect("by")
            while not order or self._take(","):
                order.append((self._next().lower(), not self._take("asc") and self._take("desc")))
        if self._tokens:
            raise NotUnderstood
        return clause, order

    def _take(self, word: str) -> bool:
        if self._tokens and self._tokens[-1].lower() == word:
            self._tokens.pop()
            return True
        return False

    def _next(self) -> str:
        if not self._tokens:
            raise NotUnderstood
        return self._tokens.pop()

    def _expect(self, word: str) -> None:
        if not self._take(word):
            raise NotUnderstood

    def _any(self) -> _Clause:
        clauses = [self._all()]
        while self._take("or"):
            clauses.append(self._all())
        bounds = [clause.labels for clause in clauses if clause.labels is not None]
        labels = frozenset().union(*bounds) if len(bounds) == len(clauses) else None
        return _Clause(lambda page: any(clause.matches(page) for clause in clauses), labels)

    def _all(self) -> _Clause:
        clauses = [self._term()]
        while self._take("and"):
            clauses.append(self._term())
        labels = next((clause.labels for clause in clauses if clause.labels is not None), None)
        return _Clause(lambda page: all(clause.matches(page) for clause in clauses), labels)

    def _term(self) -> _Clause:
        negated = self._take("not")
        if self._take("("):
            clause = self._any()
            self._expect(")")
        else:
            field = self._next().lower()
            negated ^= self._take("not")
            operator = self._next().lower()
            negated ^= operator in ("!=", "!~")
            clause = self._comparison(field, operator.removeprefix("!"))
        return _Clause(lambda page: not clause.matches(page)) if negated else clause

    def _comparison(self, field: str, operator: str) -> _Clause:
        if operator == "in":
            self._expect("(")
            values = {self._value()}
            while self._take(","):
                values.add(self._value())
            self._expect(")")
        elif operator == "=" or (operator, field) == ("~", "title"):
            values = {self._value()}
        else:
            raise NotUnderstood
        if operator == "~":
            return _Clause(lambda page: any(value.strip("*") in page.title.lower() for value in values))
        facts = self._facts(field)
        labels = None
        if field in ("label", "labeltext"):
            labels = frozenset(values := {value.removeprefix("global:") for value in values})
        return _Clause(lambda page: any(fact.lower() in values for fact in facts(page)), labels)

    def _value(self) -> str:
        token = self._next().lower()
        if token[0] in "\"'":
            token = re.sub(r"\\(.)", r"\1", token[1:-1])
        if not token.endswith("()"):
            return token
        if token not in ("currentspace()", "currentcontent()"):
            raise NotUnderstood
        if (here := self._resolver.here()) is None:  # a body on its own, which has no pages to search
            return ""
        return here.space_key.lower() if token == "currentspace()" else here.id

    def _facts(self, field: str) -> Callable[[PageInfo], tuple[str, ...]]:
        facts: dict[str, Callable[[PageInfo], tuple[str, ...]]] = {
            **dict.fromkeys(("label", "labeltext"), lambda page: page.labels),
            **dict.fromkeys(("space", "space.key"), lambda page: (page.space_key,)),
            **dict.fromkeys(("id", "content"), lambda page: (page.id,)),
            "type": lambda page: ("blogpost" if page.blogpost else "page",),
            "title": lambda page: (page.title,),
            "ancestor": lambda page: self._resolver.lineage(page.id),
            "parent": lambda page: self._resolver.lineage(page.id)[:1],
        }
        if field not in facts:
            raise NotUnderstood
        return facts[field]
