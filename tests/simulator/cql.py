"""The part of CQL that names content by where and what it is, and by its age. Anything else is a 400."""

import re
from typing import NamedTuple

from .exchange import Refusal

TOKEN = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|!=|>=|[=(),>]|[\w.\-]+)""")
ORDER_FIELDS = {"created": "created", "lastmodified": "modified", "title": "title", "id": "id"}
TYPES = {"page", "blogpost", "comment", "attachment", "folder", "whiteboard", "database", "embed"}
FIELDS = {
    "space": lambda wiki, record: [record.space.key.casefold(), record.space.alias.casefold()],
    "type": lambda wiki, record: [record.type],
    "id": lambda wiki, record: [str(record.number)],
    "title": lambda wiki, record: [record.title.casefold()],
    "label": lambda wiki, record: getattr(record, "labels", ()),
    "container": lambda wiki, record: [getattr(record, "page_id", None)],
    "parent": lambda wiki, record: [getattr(record, "parent_id", None)],
    "ancestor": lambda wiki, record: [each.id for each in wiki.ancestors(record)],
}
SYNONYMS = {"space.key": "space", "content": "id"}


class Query(NamedTuple):
    select: object
    """Given a wiki, the set of records that match."""
    order: str
    descending: bool


def parse(text, now):
    parser = _Parser(text, now)
    select, order, descending = parser.alternatives(), "rank", False
    if parser.take("order"):
        parser.need("by")
        order = ORDER_FIELDS.get(parser.next().lower()) or parser.fail()
        descending = not parser.take("asc") and parser.take("desc")
    if parser.tokens:
        parser.fail()
    return Query(select, order, descending)


def _index(wiki, field):
    def build():
        index = {}
        for record in wiki.content.values():
            for value in FIELDS[field](wiki, record):
                index.setdefault(value, set()).add(record)
        return index

    return wiki.derived(("cql", field), build)


def _matching(field, values, negated):
    def select(wiki):
        index = _index(wiki, field)
        groups = [index.get(value, set()) for value in values]
        if field == "type":  # As large as the site, and the same for every space.
            found = wiki.derived(("cql types", *values), lambda: set().union(*groups))
        else:
            found = groups[0] if len(groups) == 1 else set().union(*groups)
        return set(wiki.content.values()) - found if negated else found

    return select


class _Parser:
    def __init__(self, text, now):
        self.text, self.now = text, now
        self.tokens = TOKEN.findall(text)[::-1]
        if TOKEN.sub("", text).strip():
            self.fail()

    def fail(self):
        raise Refusal(400, f"Could not parse cql : {self.text}")

    def next(self):
        return self.tokens.pop() if self.tokens else self.fail()

    def take(self, word):
        return bool(self.tokens and self.tokens[-1].lower() == word and self.tokens.pop())

    def need(self, word):
        if not self.take(word):
            self.fail()

    def separated(self, read, word):
        items = [read()]
        while self.take(word):
            items.append(read())
        return items

    def alternatives(self):
        options = self.separated(self.conditions, "or")
        if len(options) == 1:
            return options[0]
        return lambda wiki: set().union(*(select(wiki) for select in options))

    def conditions(self):
        clauses = self.separated(self.clause, "and")
        return lambda wiki: set.intersection(*sorted((select(wiki) for select in clauses), key=len))

    def clause(self):
        if self.take("("):
            inner = self.alternatives()
            self.need(")")
            return inner
        name = self.next().lower()
        if name == "lastmodified":
            return self.age()
        field = SYNONYMS.get(name, name)
        negated = self.take("not")
        if self.take("in"):
            self.need("(")
            values = self.separated(self.value, ",")
            self.need(")")
        else:
            negated = self.take("!=")
            if not negated:
                self.need("=")
            values = [self.value()]
        if field not in FIELDS or (field == "type" and not TYPES.issuperset(values)):
            self.fail()
        return _matching(field, values, negated)

    def age(self):
        """Only `now("-30m")` and its like: the zone in which a date is read is not known."""
        if not self.take(">"):
            self.need(">=")
        self.need("now")
        self.need("(")
        amount, unit = (re.fullmatch(r"-(\d+)([mhdw])", self.value()) or self.fail()).groups()
        self.need(")")
        since = self.now - int(amount) * {"m": 60, "h": 3600, "d": 86400, "w": 604800}[unit]
        return lambda wiki: {record for record in wiki.content.values() if record.edits[-1].time >= since}

    def value(self):
        token = self.next()
        if token[0] in "\"'":
            return re.sub(r"\\(.)", r"\1", token[1:-1]).casefold()
        return token.casefold() if token[0].isalnum() else self.fail()
