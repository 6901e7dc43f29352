"""Macros that only shape the text they hold."""

from collections.abc import Sequence
from urllib.parse import unquote

from crawler.errors import ConversionError
from crawler.markdown import tree
from crawler.markdown.emoji import emoji_text
from crawler.markdown.expansion import Expansion, MacroFunction
from crawler.markdown.storage import read_storage
from crawler.markdown.tree import Macro, Node


def titled(title: str, nodes: Sequence[Node]) -> list[Node]:
    return [tree.paragraph(tree.text(title, tree.BOLD)), *nodes, tree.paragraph()]


def _content(macro: Macro) -> Sequence[Node]:
    return [tree.text(macro.text), *macro.body] if macro.text else macro.body


def code(macro: Macro, _: Expansion) -> Sequence[Node]:
    language = macro.get("language", "lang", "")
    block = tree.code(macro.text, "" if language == "none" else language)
    return titled(macro.get("title"), [block, *macro.body] if macro.text or not macro.body else macro.body)


def source(language: str) -> MacroFunction:
    return lambda macro, _: [tree.code(macro.text, language), *macro.body]


def markdown(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """Parsed rather than copied, so that its links are resolved and its HTML stays text."""
    from markdown_it import MarkdownIt  # slow to import, and rarely needed

    if not macro.text.strip():
        return macro.body or expansion.unconverted(macro)
    # Past its own limit on nesting, the parser would drop text without a word.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 60}).enable(["table", "strikethrough"])
    tokens = parser.parse(macro.text)
    if expansion.depth > 100 or any(token.level >= 58 for token in tokens):
        return [tree.code(macro.text, "markdown")]
    try:
        html = parser.renderer.render(tokens, parser.options, {})
        nodes = read_storage(html.replace("\n</code></pre>", "</code></pre>"))
    except ConversionError:
        return [tree.code(macro.text, "markdown")]
    return [*map(_with_tasks, nodes), *macro.body]


def _with_tasks(block: Node) -> Node:
    for item in tree.walk([block]):
        words = (
            next((node for node in tree.walk([item]) if node.text.strip()), None)
            if item.kind == "item"
            else None
        )
        if words and words.kind == "text" and not words.style and words.text[:4] in ("[ ] ", "[x] ", "[X] "):
            item.attrs, words.text = {"checked": words.text[1] != " "}, words.text[4:]
    return block


def panel(panel_type: str) -> MacroFunction:
    def convert(macro: Macro, _: Expansion) -> Sequence[Node]:
        icon = emoji_text(macro.get("panelicontext"), macro.get("paneliconid"), macro.get("panelicon"))
        blocks = [node for node in _content(macro) if node.kind != "text" or node.text != " "]
        return [tree.callout(panel_type, blocks if icon else _content(macro), macro.get("title"), icon)]

    return convert


def expand(macro: Macro, _: Expansion) -> Sequence[Node]:
    return [Node("expand", _content(macro), macro.get("title", ""))]


def body(macro: Macro, _: Expansion) -> Sequence[Node]:
    return _content(macro) if macro.name == "span" else titled("", _content(macro))


def excerpt(macro: Macro, _: Expansion) -> Sequence[Node]:
    blocks = [node for node in macro.body if not tree.is_blank(node)]
    inline = macro.get("atlassian-macro-output-type") == "INLINE"
    if inline and [node.kind for node in blocks] == ["paragraph"]:
        return blocks[0].children
    return _content(macro)


def tab(macro: Macro, _: Expansion) -> Sequence[Node]:
    return titled(macro.get("title", "label", "name"), _content(macro))


def status(macro: Macro, _: Expansion) -> Sequence[Node]:
    """Confluence shows the colour's name when there is no title."""
    return [tree.text(macro.get("title") or macro.get("colour", "color").upper(), tree.CODE), *macro.body]


def anchor(macro: Macro, _: Expansion) -> Sequence[Node]:
    return [Node("anchor", (), macro.get("", "0", "name")), *macro.body]


def profile(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    user = macro.get("user")
    return [Node("mention", attrs={"id": user}), *macro.body] if user else expansion.unconverted(macro)


def _math(kind: str, macro: Macro, expansion: Expansion) -> Sequence[Node]:
    tex = macro.text.strip() or macro.get("body", "equation")
    if tex.startswith("--uriencoded--"):
        tex = unquote(tex.removeprefix("--uriencoded--")).strip()
    return [Node(kind, (), tex), *macro.body] if tex else expansion.unconverted(macro)


def inline_math(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return _math("math", macro, expansion)


def block_math(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return _math("formula", macro, expansion)
