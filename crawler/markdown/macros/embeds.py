"""Macros that show something kept elsewhere: Jira issues, other sites, diagrams and attachments."""

import json
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote

from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.expansion import TOO_MUCH, Expansion, MacroFunction
from crawler.markdown.macros.lists import LINE_COST, listed, not_listed, remark, unapplied
from crawler.markdown.macros.parameters import (
    file_parameter,
    inflated,
    name_filter,
    page_parameter,
    without_secrets,
)
from crawler.markdown.macros.unknown import unconverted
from crawler.markdown.readers import structure
from crawler.markdown.resolver import Branch, FileInfo, FileRef
from crawler.markdown.tree import Href, Macro, Node, Reference, Target, Text

_WHOLE_GRAPH = re.compile(r"^[ \t]*+(?:strict +)?(?:di)?graph\b[^\n\[{;]*+\n?\{", re.I | re.M)
_SIGN_IN = re.compile(r"^[^/]*//[^/?#]*@|[?&](?:os_)?password=", re.IGNORECASE)
_NAMED_BY_HOST = re.compile(r"jira \(((?:[a-z0-9-]+\.)+[a-z]{2,})\)", re.IGNORECASE)


def jira(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    key, query = macro.get("key", "", "0"), macro.get("jqlquery", "jql")
    if macro.name == "jirachart":
        query = unquote(query)
    if query and (card := macro.get("cardurl")):
        return [Text("Jira issues", link=Target(card)), Text(": "), Text(query, tree.CODE), *macro.body]
    if macro.get("url") or "://" in key:
        return external(macro, expansion)
    if not key and not query:
        return unconverted(macro, expansion)
    path = f"/browse/{quote(key, safe='')}" if key else f"/issues/?jql={quote(query, safe='')}"
    href = Href(site + path) if (site := _jira_site(macro, expansion)) else None
    if key:
        return [Text(key, link=href), *macro.body]
    label = "Jira issues of a chart" if macro.name == "jirachart" else "Jira issues"
    return [Text(label, link=href), Text(": "), Text(query, tree.CODE), *macro.body]


def _jira_site(macro: Macro, expansion: Expansion) -> str:
    """Most macros name their Jira by an id that only Confluence can look up. Cloud's own shares its host."""
    stated = macro.get("baseurl", "serverurl", "server")
    if stated.lower().startswith(("https://", "http://")):
        return stated.rstrip("/")
    if expansion.options.jira_url:
        return expansion.options.jira_url
    if named := _NAMED_BY_HOST.fullmatch(stated):
        return f"https://{named[1]}"
    here = expansion.resolver.here()
    site, on_cloud, _ = here.href.partition("/wiki/") if here else ("", "", "")
    return site if on_cloud and stated.lower() in ("", "system jira") else ""


def external(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    url = macro.get("src", "url", "")
    if _SIGN_IN.search(url):  # other keys and tokens stay: the reader's browser was given them
        url = without_secrets(url)
    if not url:
        return unconverted(macro, expansion)
    return [Reference(macro.get("title"), target=Target(url)), Text(" " * bool(macro.body)), *macro.body]


def button(macro: Macro, _: Expansion) -> Sequence[Node]:
    """A button that leads somewhere is a link. Any other is only a control."""
    to = macro.refs.get("url") or macro.get("url")
    return [Reference(macro.get("title"), target=Target(to)), *macro.body] if to else macro.body


def drawing(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """draw.io and Gliffy attach the diagram under its name, and a preview under that name plus `.png`."""
    file = file_parameter(macro, expansion.resolver, "diagramname", "name")
    if file is None:
        return unconverted(macro, expansion)
    title = macro.get("diagramdisplayname", "displayname") or file.name or ""
    preview = tree.Media(title, target=Target(replace(file, name=f"{file.name}.png")))
    link = Text(f"{title} (diagram source)", link=Target(file))
    return [tree.paragraph(preview), tree.paragraph(link), *macro.body]


def picture(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    url = macro.get("src", "url", "", "0")
    if re.match(r"/|\w+://|data:", url):
        to: str | FileRef | None = without_secrets(url) if _SIGN_IN.search(url) else url
    else:
        to = file_parameter(macro, expansion.resolver, "src", "name", "attachment", "filename", "", "0")
    if not to:
        return unconverted(macro, expansion)
    size = structure.shrunk_size(*(structure.pixels(macro.get(side)) for side in ("width", "height")))
    return [structure.image(to, macro.get("alt", "title"), size), *macro.body]


def graph(keyword: str) -> MacroFunction:
    """These Graphviz macros hold only the statements, and put the graph around them."""

    def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
        if macro.text.strip() and not _WHOLE_GRAPH.search(macro.text):
            lines = (f"{keyword} {{", macro.get("attributes"), macro.text, "}")
            macro = replace(macro, text="\n".join(filter(None, lines)))
        return diagram("dot")(macro, expansion)

    return convert


def chart(macro: Macro, _: Expansion) -> Sequence[Node]:
    """Its body is the table that it draws."""
    note = remark(macro, "shown as its data" if macro.body else "not exported")
    return tree.titled(macro.get("title"), [note, *macro.body])


def diagram(language: str) -> MacroFunction:
    """With no language of its own, the macro's `syntax` names it."""

    def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
        text = _out_of_json(macro.text) if macro.text.strip() else macro.get("source", "code")
        if not text and expansion.afford(0):
            text = _decoded(macro)
            text = text if expansion.afford(len(text)) else ""
        if text:
            block = tree.CodeBlock(text, language or macro.get("syntax").lower())
            return tree.titled(macro.get("title"), [block, *macro.body])
        if file := file_parameter(macro, expansion.resolver, "filename"):
            return [tree.paragraph(Text(f"{file.name} (diagram)", link=Target(file))), *macro.body]
        return unconverted(macro, expansion)

    return convert


def _out_of_json(text: str) -> str:
    """Some apps wrap the source in an object, or in a list of its revisions."""
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
    revisions = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
    latest = max(revisions, key=lambda each: str(each.get("date", "")), default={})
    inner = latest.get("body") or latest.get("diagramDefinition") or latest.get("code")
    return inner if isinstance(inner, str) else text


def _decoded(macro: Macro) -> str:
    """The Cloud apps keep the source percent-encoded, then deflated, then in base64."""
    data = macro.get("data")
    packed = macro.flag("compressed") or data.replace("+", "").replace("/", "").rstrip("=").isalnum()
    return unquote(inflated(data, raw=True) if packed else data)


def viewer(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    file = file_parameter(macro, expansion.resolver, "name", "", "filename")
    if file is None:
        return unconverted(macro, expansion)
    return [tree.Media(target=Target(file), shown=False), *macro.body]


def attachments(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    wanted = name_filter(macro.get("patterns"), ",|")
    files = _files(macro, expansion, lambda file: not wanted or wanted(file.name))
    if files is None:
        return _no_files(macro, expansion)
    ignored = ("labels",) if wanted else ("labels", "patterns")
    branches = [Branch(0, file.name, file.href) for file in files]
    return [*listed(branches, macro, expansion), *unapplied(macro, *ignored, *_other_orders(macro))]


def gallery(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    included, excluded = (
        {n.strip() for n in macro.get(key).split(",")} - {""} for key in ("include", "exclude")
    )

    def wanted(file: FileInfo) -> bool:
        chosen = (not included or file.name in included) and file.name not in excluded
        return chosen and file.media_type.startswith("image/")

    files = _files(macro, expansion, wanted)
    if files is None:
        return _no_files(macro, expansion)
    if not expansion.afford(LINE_COST * len(files)):
        return [remark(macro, TOO_MUCH), *macro.body]
    shown = [
        tree.paragraph(tree.Image(file.name, src=file.href) if file.href else Text(file.name))
        for file in files
    ]
    # The labels of files are not fetched.
    notes = unapplied(macro, "includeLabel", "excludeLabel", *_other_orders(macro))
    return tree.titled(macro.get("title"), [*shown, *notes, *macro.body])


def _files(macro: Macro, expansion: Expansion, wanted: Callable[[FileInfo], bool]) -> list[FileInfo] | None:
    files = expansion.resolver.files(page_parameter(macro, expansion.resolver, "page"))
    if files is None:
        return None
    files = [file for file in files if wanted(file)]
    expansion.links.files.update(file.href for file in files)
    if macro.get("sort", "sortby").lower() == "size":
        files.sort(key=lambda file: file.size)
    return files[::-1] if macro.flag("reverse") or macro.get("sortorder") == "descending" else files


def _other_orders(macro: Macro) -> list[str]:
    return [name for name in ("sort", "sortBy") if macro.get(name.lower()).lower() not in ("name", "size")]


def _no_files(macro: Macro, expansion: Expansion) -> list[Node]:
    return not_listed("files of", page_parameter(macro, expansion.resolver, "page"), macro, expansion)
