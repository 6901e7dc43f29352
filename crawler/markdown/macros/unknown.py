"""What is kept of a macro that has no converter: what its reader saw, and none of its settings."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from crawler.markdown import tree
from crawler.markdown.expansion import Expansion
from crawler.markdown.macros.parameters import SECRET, page_parameter, without_secrets
from crawler.markdown.readers import structure
from crawler.markdown.readers.commonmark import read_commonmark
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import CodeBlock, Macro, Node, Paragraph, Reference, Target, Text

_HEADING = "(?:title|heading|header|headline|caption)"
_TITLE = re.compile(rf"^(?!sub)\D*{_HEADING}$|^(?:question|subject)$")
# A subtitle, or one of several numbered titles, takes its place among the words.
_WORDS = re.compile(
    r"(?:(?<!con)(?<!cipher)text|label|message|description|summary|tooltip)[-_]?\d*$"
    r"|^(?:content|answer|quote|note|hint|tip|term|definition)[-_]?\d*$"
    rf"|(?:^sub\D{{0,40}}|\d\D{{0,40}}){_HEADING}$|(?:{_HEADING}|question)[-_]?\d+$"
)
_LEADING = re.compile(f"{_HEADING}|question|term")
_SWITCH = re.compile(
    r"(?:show|hide|align|enable|disable|use|wrap)\w*=(?:yes|no|on|off|left|right|cent(?:er|re))"
)
_CONTROL = re.compile(r"search-?(?:box|bar|form|field|input)|(?:live|quick|tree)-?search|button$")
_CARD_WORDS = re.compile(f"{_WORDS.pattern}|^body$")
_NOT_WORDS = re.compile(
    r"true|false|none|null|#[0-9a-f]{3,8}|[0-9.]+(?:px|%|em)|[{\[]\s*[\"{].*", re.I | re.S
)
_URL = re.compile(r"(?:https?://|mailto:)\S+", re.IGNORECASE)
_URL_IN_JSON = re.compile(r'"(?:url|href|link|value)"\s*:\s*"(https?://[^"\\\s]+)"')
_LINK_NAME = re.compile(r"(?:url|link|href|src)$")
_URL_STARTS = ("/", "www.", "http://", "https://", "file:", "\\\\")
_DATE_NAMES = ("date", "datetime", "timestamp", "time")
_DATE = re.compile(r"[0-9]{12,13}|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.+Z-]+)?")
_PAGE_NAMES = ("page", "pagetitle", "pagename")
_FILE_NAMES = ("attachment", "attachmentname", "file", "filename")
_MAX_DEPTH_FOR_MARKDOWN = 100


def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    if "markdown" in macro.name.lower() or macro.get("markdown"):
        nodes = _from_markdown(macro, expansion)
    else:
        nodes = _from_source(macro)
    expansion.unknown[macro.name] += 1
    if nodes is not None:
        return nodes if macro.inline and not macro.get("title") else tree.titled(macro.get("title"), nodes)
    cards = [tree.Item(shown) for card in _cards(macro) if (shown := _card(card, expansion))]
    if cards:
        macro = msgspec.structs.replace(macro, body=[tree.ItemList(cards), *macro.body])
    days = [structure.day_of(stamp) for name in _DATE_NAMES if _DATE.fullmatch(stamp := macro.get(name))]
    return _what_it_showed(macro, [*_words(macro, _WORDS), *days[:1]], expansion)


def markdown(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """Parsed rather than copied, so that its links are resolved and none of its HTML runs."""
    return _from_markdown(macro, expansion) or macro.body or unconverted(macro, expansion)


def unconverted(macro: Macro, expansion: Expansion) -> list[Node]:
    """For a known macro that lacks what it needs. Its `label` is a filter, and not words that it showed."""
    expansion.unknown[macro.name] += 1
    words = [each for each in _words(macro, _WORDS) if each != macro.get("label")]
    return _what_it_showed(macro, words, expansion)


def _what_it_showed(macro: Macro, words: list[str], expansion: Expansion) -> list[Node]:
    titles, links = _words(macro, _TITLE), links_in(macro, expansion)
    if not words and macro.fallback.strip() and not macro.body:
        titles = titles or [macro.fallback.strip()]
    if len(links) == 1 and (words or titles) and not macro.body:
        links[0].text = (words or titles).pop(0)
    body = [] if all(map(tree.is_blank, macro.body)) else macro.body
    if macro.inline and macro.text.strip() and "\n" not in macro.text.strip():
        words.insert(0, macro.text)
    elif macro.text.strip():  # the source of something that only Confluence can draw
        return [
            *tree.titled(" ".join(titles), [_gap(macro)]),
            CodeBlock(macro.text),
            *_lines(words, links),
            *body,
        ]
    is_control = _CONTROL.search(macro.name.lower())
    # In a sentence, a title is a badge and all that there was to see.
    if not (body or words or links or (titles and (macro.inline or is_control))):
        if macro.body:  # it is empty, and so was what its reader saw
            return tree.titled(" ".join(titles), [])
        if titles:
            return [Text(" ".join(titles), tree.BOLD), Text(" "), _gap(macro)]
        return [] if is_control else [_gap(macro)]
    line = tree.as_line(body)
    if macro.inline and line:
        aside = _joined([*map(Text, titles + words), *links], "; ")
        return [*line, Text(" ("), *aside, Text(")")] if aside else list(line)
    if macro.inline and not body:
        return _joined([*(Text(title, tree.BOLD) for title in titles), *map(Text, words), *links], " ")
    blocks = [*_lines(words, links), *body]
    if (panel := structure.panel_type(macro.get("type"))) != "custom":
        return [tree.Callout(blocks, " ".join(titles), panel)]
    return tree.titled(" ".join(titles), blocks)


def _cards(macro: Macro) -> list[Macro]:
    """Apps keep their cards, tiles or steps in a parameter, as a JSON list of objects that have titles."""
    cards = []
    for name, value in sorted(macro.params.items()):
        if value.startswith("[") and not SECRET.search(name):
            with suppress(ValueError, RecursionError):
                for each in msgspec.json.decode(value, type=list[dict[str, object]]):
                    params = {key.lower(): text for key, text in each.items() if isinstance(text, str)}
                    cards.append(Macro(name=macro.name, params=params))
    return cards


def _card(card: Macro, expansion: Expansion) -> list[Node]:
    if not (title := " ".join(_words(card, _TITLE))):
        return []
    links = links_in(card, expansion)
    first = Text(title, tree.BOLD, links.pop(0).target if links else None)
    return _joined([first, *map(Text, _words(card, _CARD_WORDS)), *links], "\n")


def leaves_a_note(nodes: Sequence[Node]) -> bool:
    """Whether what a converter gave says that its macro is not exported."""
    words = (each for node in nodes for each in (node.children if type(node) is Paragraph else (node,)))
    return any(type(each) is Text and each.text.endswith(" macro: not exported)") for each in words)


def _gap(macro: Macro) -> Node:
    return tree.note(f"{macro.name} macro: not exported")


def _from_markdown(macro: Macro, expansion: Expansion) -> list[Node] | None:
    given = (macro.text, *(macro.params.get(name, "") for name in ("markdown", "text", "content", "body")))
    source = next((each for each in given if each.strip()), None)
    if source is None:
        return None
    nodes = read_commonmark(source) if expansion.depth <= _MAX_DEPTH_FOR_MARKDOWN else None
    return [*([CodeBlock(source, "markdown")] if nodes is None else nodes), *macro.body]


def _from_source(macro: Macro) -> list[Node] | None:
    """Apps for code, math and diagrams are many, and say what they hold by a parameter or by their name."""
    name = macro.name.lower()
    if re.search("latex|katex|mathjax", name) and (tex := macro.text.strip() or macro.get("body", "formula")):
        return [tree.Math(tex) if macro.inline else tree.Formula(tex), *macro.body]
    named = re.search("mermaid|plantuml|graphviz", name)
    language = (
        named[0].replace("graphviz", "dot") if named else macro.get("language", "lang", "syntax").lower()
    )
    if macro.text.strip() and re.fullmatch(r"[\w#+.-]{1,20}", language):
        return [CodeBlock(macro.text, language), *macro.body]
    return None


def _words(macro: Macro, names: re.Pattern[str]) -> list[str]:
    values = (
        value.strip()
        for name, value in sorted(macro.params.items(), key=lambda pair: _reading_order(pair[0]))
        if len(name) < 100 and names.search(name) and not SECRET.search(name) and name not in _PAGE_NAMES
        if not _SWITCH.fullmatch(f"{name}={value.strip().lower()}")
    )
    return list(
        dict.fromkeys(v for v in values if v and not _NOT_WORDS.fullmatch(v) and not _URL.fullmatch(v))
    )


def _reading_order(name: str) -> tuple[int, bool, str]:
    """`title1`, `text1`, `title2`: ADF gives parameters in no order."""
    number = re.search("[0-9]{1,4}", name)
    return int(number[0]) if number else 0, not _LEADING.search(name), name


def links_in(macro: Macro, expansion: Expansion) -> list[Reference]:
    """To the addresses, pages and files that its parameters name."""
    places: list[str | PageRef | FileRef | None] = []
    for name, given in sorted(macro.params.items()):
        value, ref = given.strip(), macro.refs.get(name)
        if ref:
            is_scope = isinstance(ref, PageRef) and not ref.id and (ref.title or "@").startswith("@")
            places.append(None if is_scope else ref)
        elif SECRET.search(name) or not value:
            continue
        elif _URL.fullmatch(value) or (_LINK_NAME.search(name) and value.startswith(_URL_STARTS)):
            places.append(without_secrets(f"https://{value}" if value.startswith("www.") else value))
        elif _LINK_NAME.search(name) and value.startswith("{") and (inner := _URL_IN_JSON.search(value)):
            places.append(without_secrets(inner[1]))
        elif name == "pageid" and value.isdecimal() and value != expansion.page_id:
            places.append(PageRef(id=value))
        elif name in _PAGE_NAMES and not value.isdecimal() and not value.startswith("@"):
            places.append(page_parameter(macro, expansion.resolver, name))
        elif name in _FILE_NAMES and re.fullmatch(r"[^/\\]+\.\w{1,8}", value):
            places.append(FileRef(value.removeprefix("^")))
    return [Reference(target=Target(place)) for place in dict.fromkeys(places) if place]


def _lines(words: Sequence[str], links: Sequence[Node]) -> list[Node]:
    return [Paragraph([node]) for node in (*map(Text, words), *links)]


def _joined(nodes: Sequence[Node], separator: str) -> list[Node]:
    return [each for node in nodes for each in (Text(separator), node)][1:]
