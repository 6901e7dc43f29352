"""What the attributes of storage format's elements say."""

import json
import re
from collections.abc import Mapping

from crawler.markdown import tree
from crawler.markdown.readers import structure
from crawler.markdown.readers.emoji import emoji_text
from crawler.markdown.readers.xhtml import Element
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import Numbering, Size

_PAGES = ("ri:page", "ri:blog-post", "ri:content-entity", "ri:space")
RESOURCES = (*_PAGES, "ri:attachment", "ri:url", "ri:user", "ri:shortcut")
_CSS_STYLES = {
    re.compile(r"font-weight:\s*(bold|[6-9]00)"): tree.BOLD,
    re.compile(r"font-style:\s*italic"): tree.ITALIC,
    re.compile(r"line-through"): tree.STRIKE,
    re.compile(r"text-decoration(-line)?:\s*underline"): tree.UNDERLINE,
}
_NUMBERINGS: Mapping[str, Numbering] = {
    "a": "a",
    "A": "A",
    "i": "i",
    "I": "I",
    "loweralpha": "a",
    "lowerlatin": "a",
    "upperalpha": "A",
    "upperlatin": "A",
    "lowerroman": "i",
    "upperroman": "I",
}


def css(element: Element, *properties: str) -> str:
    """The value of the last of these properties that the element's style sets."""
    if not (style := element.get("style") or element.get("ac:style")):
        return ""
    rules = (rule.partition(":") for rule in reversed(style.lower().split(";")))
    return next((value.strip() for name, _, value in rules if name.strip() in properties), "")


def text_style(element: Element) -> int:
    return sum(style for pattern, style in _CSS_STYLES.items() if pattern.search(element.get("style")))


def list_style(element: Element) -> list[str]:
    return css(element, "list-style-type", "list-style").replace("-", "").split()


def numbering(item_list: Element) -> Numbering | None:
    """The letters that a list counts in. Pasted lists name them on each item."""
    for element in (item_list.find("li"), item_list):
        if element and element.attrs:
            names = [*list_style(element), element.get("type"), *element.get("class").split()]
            if found := next((_NUMBERINGS[name] for name in names if name in _NUMBERINGS), None):
                return found
    return None


def numbered_runs(item_list: Element) -> list[tuple[int, list[Element | str]]]:
    """A list's content with its first number, cut before each item that does not count up by one."""
    if "reversed" in item_list.attrs:
        return _counted_down(item_list)
    start = tree.whole_number(item_list.get("start")) if item_list.attrs else None
    runs: list[tuple[int, list[Element | str]]] = [(1 if start is None else start, [])]
    for child in item_list.children:
        stated = None if isinstance(child, str) else child.attrs.get("value")
        if stated and (number := tree.whole_number(stated)) is not None:
            runs.append((number, []))
        runs[-1][1].append(child)
    return runs


def _counted_down(item_list: Element) -> list[tuple[int, list[Element | str]]]:
    start = tree.whole_number(item_list.get("start"))
    number = sum(child.tag == "li" for child in item_list.elements()) if start is None else start
    runs: list[tuple[int, list[Element | str]]] = [(number, [])]
    for child in item_list.children:
        if isinstance(child, Element) and child.tag == "li":
            number = tree.whole_number(child.get("value")) or number
            runs.append((max(number, 0), []))
            number -= 1
        runs[-1][1].append(child)
    return runs


def background(cell: Element) -> str:
    stated = cell.get("data-highlight-colour") or css(cell, "background-color", "background")
    return stated or cell.get("bgcolor") or cell.get("class").partition("highlight-")[2].partition(" ")[0]


def image_size(image: Element) -> Size | None:
    width = structure.pixels(image.get("ac:width") or image.get("width") or css(image, "width", "max-width"))
    if width >= structure.FILLS_COLUMN:
        return None
    height = structure.pixels(
        image.get("ac:height") or image.get("height") or css(image, "height", "max-height")
    )
    if not width and not height:
        width = structure.THUMBNAIL_PIXELS * (image.get("ac:thumbnail") == "true")
        height = structure.LINE_PIXELS * (image.get("ac:inline") == "true")
    natural = (structure.pixels(image.get(f"ac:original-{side}")) for side in ("width", "height"))
    return structure.shrunk_size(width, height, *natural)


def emoji(element: Element) -> str:
    """Of an emoticon, or of an image that is marked as one."""
    fallback, emoji_id, short_name = (
        element.get(f"ac:emoji-{part}") or element.get(f"data-emoji-{part}")
        for part in ("fallback", "id", "shortname")
    )
    marked = re.search(r"\bemoticon-(\S+)", element.get("class") or element.get("ac:class"))
    name = element.get("ac:name") or element.get("data-emoticon-name") or (marked[1] if marked else "")
    # The name is "blue-star" for every emoji that the old editor lacks, so it comes last.
    name = "emoji" if name == "blue-star" and emoji_id[:10] not in ("", "atlassian-") else name
    return emoji_text(fallback, emoji_id, short_name or (fallback if fallback.startswith(":") else name))


def page(resource: Element | None) -> PageRef:
    if resource is None:
        return PageRef()
    return PageRef(
        id=resource.get("ri:content-id") or None,
        title=resource.get("ri:content-title") or None,
        space_key=resource.get("ri:space-key") or None,
        blogpost=resource.tag == "ri:blog-post",
        posting_day=resource.get("ri:posting-day") or None,
    )


def destination(resource: Element | None) -> str | PageRef | FileRef:
    if resource and resource.tag == "ri:url":
        return resource.get("ri:value")
    if resource and resource.tag == "ri:attachment":
        return FileRef(name=resource.get("ri:filename") or None, page=page(resource.find(*_PAGES)))
    return page(resource)


def jira_query(card: Element) -> str:
    """That of a card which shows a table of issues."""
    try:
        return str(json.loads(card.get("data-datasource"))["parameters"]["jql"] or "")
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""


def user_id(user: Element) -> str:
    return user.get("ri:account-id") or user.get("ri:userkey") or user.get("ri:username")


def parameter(element: Element) -> tuple[str, PageRef | FileRef | None]:
    """A macro's parameter as text, and as the page or file that it names."""
    resources = [c for c in element.descendants() if isinstance(c, Element) and c.tag in RESOURCES]
    if not resources:
        return element.text(), None
    first = resources[0]
    if first.tag == "ri:user":
        return user_id(first), None
    if first.tag == "ri:space":
        return ",".join(space.get("ri:space-key") for space in resources), page(first)
    named = destination(first)
    return (named, None) if isinstance(named, str) else ("", named)
