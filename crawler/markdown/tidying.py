"""Undoes what an editor leaves behind and a careful person would not have typed."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.tree import Callout, Node, PanelType, Text

NO_BREAK = "\xa0"
LONGEST_PUNCTUATION = 3
_SPACES = re.compile(r"(?<![ \xa0\n])(?: ++\xa0|\xa0)[ \xa0]*+")
_EMPHASIS = tree.BOLD | tree.ITALIC | tree.UNDERLINE

_KINDS: Mapping[str, PanelType] = {
    **dict.fromkeys(("info", "information"), "info"),
    **dict.fromkeys(("tip", "hint"), "tip"),
    **dict.fromkeys(("caution", "danger", "error"), "error"),
    "note": "custom",
    "important": "note",  # ADF's purple note, which GitHub calls so
    "success": "success",
    "warning": "warning",
}
_TRANSLATIONS: Mapping[PanelType, str] = {
    "custom": "hinweis anmerkung notiz remarque nota opmerking notatka poznámka примечание 注 注記 メモ 备注",
    "info": "informationen informations información informazioni informação informatie информация 情報 信息",
    "tip": "tipp astuce conseil consejo sugerencia suggerimento dica wskazówka совет подсказка ヒント 提示",
    "note": "wichtig importante belangrijk ważne важно 重要",
    "warning": "warnung achtung avertissement attention advertencia atención avviso attenzione aviso atenção "
    "waarschuwing ostrzeżenie uwaga varování предупреждение внимание 警告 注意",
    "error": "vorsicht gefahr fehler erreur precaución peligro pericolo cuidado perigo осторожно 危険 危险",
}
_TRANSLATED_KINDS = {word: kind for kind, words in _TRANSLATIONS.items() for word in words.split()}


def tidy_line(nodes: Sequence[Node]) -> Sequence[Node]:
    """The inline nodes of a paragraph, without needless no-break spaces and styles on stray punctuation."""
    spaces = styles = False
    for node in nodes:
        if type(node) is Text:
            spaces |= NO_BREAK in node.text
            styles |= bool(node.style) and len(node.text) <= LONGEST_PUNCTUATION
    if styles and len(nodes) > 1:
        nodes = _plain_punctuation(nodes)
    return _plain_spaces(nodes) if spaces else nodes


def _plain_punctuation(nodes: Sequence[Node]) -> list[Node]:
    """A mark that touches a word keeps only the emphasis that it shares with a neighbour."""
    spans = [Text(), *(node if isinstance(node, tree.Span) else Text() for node in nodes), Text()]
    tidied = list(nodes)
    for at, node in enumerate(nodes):
        before, after = spans[at], spans[at + 2]
        if type(node) is not Text or node.style & tree.CODE or not _is_punctuation(node.text):
            continue
        if before.text[-1:].isalnum() or after.text[:1].isalnum() or node.text.strip() in ".,:;":
            tidied[at] = replace(node, style=node.style & (before.style | after.style | ~_EMPHASIS))
    return tidied


def _is_punctuation(text: str) -> bool:
    marks = text.strip()
    return bool(marks) and all(unicodedata.category(mark)[0] == "P" for mark in marks)


def _plain_spaces(nodes: Sequence[Node]) -> list[Node]:
    """What stands beside a space can be in another node, so the line is searched as a whole."""
    texts = [node.text if type(node) is Text and not node.style & tree.CODE else "x" for node in nodes]
    line = _SPACES.sub(_space, "\n" + "".join(texts) + "\n")
    tidied, start = [], 1
    for node, text in zip(nodes, texts, strict=True):
        new = line[start : (start := start + len(text))]
        tidied.append(replace(node, text=new.replace("\0", "")) if new != text else node)
    return tidied


def _space(match: re.Match[str]) -> str:
    """Of the same length, filled up with NUL."""
    before, after = match.string[match.start() - 1], match.string[match.end()]
    binds = before.isdigit() or after.isdigit() or before in "«‹" or after in ":;!?»›"
    return NO_BREAK if binds and match[0] == NO_BREAK else " ".ljust(len(match[0]), "\0")


def tidy_panel(panel: Callout) -> Callout | tree.Quote:
    """A title that only names a kind of panel picks that kind. A panel of no kind is a quote."""
    title, blocks = " ".join(panel.title.split()), panel.children
    if not (title or panel.name) and (opening := _opening_label(blocks)):
        title, blocks = opening, blocks[1:]
    word = _bare(title)
    if kind := _KINDS.get(word):
        return Callout(blocks, "", kind, word.title())
    if kind := _TRANSLATED_KINDS.get(word):  # it stays, since the dialects name their kinds in English
        return Callout(blocks, title, kind)
    if panel.panel == "custom":
        return tree.Quote([tree.paragraph(Text(title, tree.BOLD)), *blocks] if title else blocks)
    return Callout(blocks, title, panel.panel, panel.name or panel.panel.title())


def _opening_label(blocks: Sequence[Node]) -> str:
    """ADF's panels have no title, so a bold first line that names a kind is one."""
    if len(blocks) < 2 or type(blocks[0]) is not tree.Paragraph:
        return ""
    words = [node for node in blocks[0].children if not tree.is_blank(node)]
    if all(type(node) is Text and node.style & tree.BOLD and not node.link for node in words):
        label = tree.plain_text(words)
        return label if _bare(label) in _KINDS else ""
    return ""


def _bare(title: str) -> str:
    return title.casefold().strip(" \xa0:!.：！")


def single_spaced(nodes: Sequence[Node]) -> list[Node]:
    """Where two runs of text meet with a space each, one is written. A heading's id must count only that."""
    tidied, follows_space = [], False
    for node in nodes:
        is_prose = type(node) is Text and not node.style & tree.CODE
        if type(node) is Text and is_prose and follows_space:
            node = replace(node, text=node.text.lstrip(" "))
        if not isinstance(node, tree.Span) or node.text:
            follows_space = is_prose and type(node) is Text and node.text.endswith(" ")
        tidied.append(node)
    return tidied
