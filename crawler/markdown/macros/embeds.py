"""Macros that show something kept elsewhere. They become links."""

from collections.abc import Sequence
from urllib.parse import quote

from crawler.markdown import tree
from crawler.markdown.expansion import Expansion
from crawler.markdown.macros.parameters import file_parameter
from crawler.markdown.tree import Href, Macro, Node, Target


def jira(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """The macro names its Jira by an id that only Confluence can look up."""
    if macro.get("url"):
        return external(macro, expansion)
    key, query = macro.get("key", ""), macro.get("jqlquery", "jql")
    if not key and not query:
        return expansion.unconverted(macro)
    href = _jira_address(macro, expansion, key, query)
    if key:
        return [tree.text(key, link=href), *macro.body]
    return [tree.text("Jira issues", link=href), tree.text(": "), tree.text(query, tree.CODE), *macro.body]


def _jira_address(macro: Macro, expansion: Expansion, key: str, query: str) -> Href | None:
    """A Cloud site's own Jira shares its host. For any other, the page on Confluence has the link."""
    here = expansion.resolver.here()
    if here is None:
        return None
    site, on_cloud, _ = here.href.partition("/wiki/")
    if on_cloud and macro.get("server").lower() in ("", "system jira"):
        return Href(
            f"{site}/browse/{quote(key, safe='')}" if key else f"{site}/issues/?jql={quote(query, safe='')}"
        )
    return Href(here.href)


def viewer(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    file = file_parameter(macro, expansion.resolver, "name", "", "filename")
    if file is None:
        return expansion.unconverted(macro)
    return [tree.media(Target(file), "", shown=False), *macro.body]


def external(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    url = macro.get("src", "url", "")
    if not url:
        return expansion.unconverted(macro)
    return [
        Node("reference", (), macro.get("title"), link=Target(url)),
        tree.text(" " * bool(macro.body)),
        *macro.body,
    ]
