"""Renders a page's comments as threads."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from msgspec.structs import replace

from crawler.errors import ConversionError
from crawler.markdown import tree
from crawler.markdown.dialect import Dialect
from crawler.markdown.expansion import DEFAULT_OPTIONS, Expansion, Options
from crawler.markdown.page import Rendered, convert_macro, finished
from crawler.markdown.readers import parse
from crawler.markdown.resolver import Resolver
from crawler.markdown.tree import Node, Text
from crawler.model import Comment

MAX_NESTING = 6
"""Deeper replies stay at this depth, and say whom they answer."""

_Body = tuple[Comment, int, list[Node]]
"""A comment, its depth in its thread, and its blocks."""

# Not strftime's, which follow the host program's locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def render_comments(
    comments: Sequence[Comment],
    resolver: Resolver,
    dialect: Dialect,
    options: Options = DEFAULT_OPTIONS,
    fragments: str = "",
) -> Rendered:
    """`fragments` are those of their page."""
    if not comments:
        return Rendered("", Counter(), [])
    expansion = Expansion(resolver, dialect, options, convert_macro)
    authors = {comment.id: _author(comment, resolver) for comment in comments}
    bodies: list[_Body] = []
    unreadable = []
    for comment, depth in _in_reading_order(comments):
        try:
            body = expansion.blocks(parse(comment.body).nodes)
        except ConversionError:
            unreadable.append(comment.id)
            body = [tree.paragraph(tree.note("this comment could not be read"))]
        bodies.append((comment, depth, body))
    here = resolver.here()
    expansion.close(here.title if here else "", [block for _, _, body in bodies for block in body], fragments)
    if options.standalone:
        each = [(comment, finished(body, expansion, dialect).text) for comment, _, body in bodies]
        return replace(finished([], expansion, dialect), unreadable_comments=unreadable, each_comment=each)
    return replace(finished(_section(bodies, authors), expansion, dialect), unreadable_comments=unreadable)


def _section(bodies: Sequence[_Body], authors: Mapping[str, str]) -> list[Node]:
    section: list[Node] = [tree.Heading([Text("Comments")], 2)]
    open_blocks = [section]
    for comment, depth, body in bodies:
        del open_blocks[max(1, min(depth, MAX_NESTING)) :]
        if depth:
            reply: list[Node] = []
            open_blocks[-1].append(tree.Quote(reply))
            open_blocks.append(reply)
        elif len(section) > 1:
            section.append(tree.Rule())
        answers = ""
        if comment.parent_id and not 0 < depth <= MAX_NESTING:
            answers = authors.get(comment.parent_id, "a comment that is not available")
        open_blocks[-1] += [_byline(comment, authors[comment.id], answers), *map(_below_comments, body)]
    return section


def _in_reading_order(comments: Sequence[Comment]) -> Iterator[tuple[Comment, int]]:
    """Each comment once, with its depth."""
    ordered = sorted(comments, key=lambda comment: (comment.created_at, len(comment.id), comment.id))
    ids = {comment.id for comment in ordered}
    replies: defaultdict[str | None, list[Comment]] = defaultdict(list)
    for comment in ordered:
        replies[comment.parent_id if comment.parent_id in ids else None].append(comment)
    seen = set()
    # Only comments whose parents form a cycle are still unseen after the roots.
    for root in [*replies[None], *ordered]:
        stack = [(root, 0)]
        while stack:
            comment, depth = stack.pop()
            if comment.id not in seen:
                seen.add(comment.id)
                yield comment, depth
                stack += [(reply, depth + 1) for reply in reversed(replies[comment.id])]


def _below_comments(block: Node) -> Node:
    """A comment's heading must not end the section that holds it."""
    return replace(block, level=3) if isinstance(block, tree.Heading) and block.level < 3 else block


def _author(comment: Comment, resolver: Resolver) -> str:
    return (comment.author_id and resolver.user(comment.author_id)) or comment.author_id or "Unknown author"


def _byline(comment: Comment, author: str, answers: str) -> Node:
    facts = [_day(comment.created_at), answers and f"in reply to {answers}", "resolved" * comment.resolved]
    nodes = [Text(author, tree.BOLD), *(Text(f" · {fact}") for fact in facts if fact)]
    if quote := " ".join(comment.quote.split()):
        nodes += [Text("\nOn “"), Text(quote, tree.ITALIC), Text("”")]
    return tree.paragraph(*nodes)


def _day(timestamp: str) -> str:
    try:
        day = date.fromisoformat(timestamp[:10])
    except ValueError:
        return timestamp
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"
