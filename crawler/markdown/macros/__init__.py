"""The macros that we convert. To add one, write a function and give it a row here."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crawler.errors import SettingsError
from crawler.markdown.expansion import Expansion, MacroFunction
from crawler.markdown.macros import embeds, includes, labels, lists, text, unknown
from crawler.markdown.tree import MAX_DEPTH, Macro, Node

_OF_THIS_PAGE: Mapping[str, MacroFunction] = {
    "code code-block codeblock code-pro paste-code-macro noformat": text.code,
    "html html-bobswift macro-html html-macro": text.source("html"),
    "style css": text.source("css"),
    "swagger-open-api open-api swagger-integration": text.source("yaml"),
    "csv": text.csv_table,
    "unmigrated-wiki-markup": text.wiki_markup,
    "markdown markdown-macro mohamicorp-markdown": unknown.markdown,
    "info": text.panel("info", "Info"),
    "tip": text.panel("success", "Tip"),
    "note": text.panel("warning", "Note"),
    "warning": text.panel("error", "Warning"),
    "panel aura-panel": text.panel("custom"),
    "auimessage alert ui-text-box message-box": text.panel(None),
    "expand ui-expand aura-expand": text.expand,
    "status": text.status,
    "anchor": text.anchor,
    "profile profile-picture": text.profile,
    "im": text.messenger,
    " ".join(name for names in includes.EXCERPTS.values() for name in names): text.content,
    "span nolink nl noprint": text.content,
    "color highlight bgcolor": text.coloured,
    "details": text.page_properties,
    "section column div align center table-filter table-plus numberedheadings": text.body,
    "content-layer content-column content-block scroll-content-block scroll-only scroll-ignore": text.body,
    "scroll-conditional-content scroll-conditional-content-inline": text.variant,
    "created created-date modified last-modified page-info": text.page_date,
    "timestamp": text.timestamp,
    "native-tabs ui-tabs tabs-group auitabs localtabgroup deck aura-tab-collection aura-tab-group": text.body,
    "ui-tab tab auitabspage localtab card aura-tab": text.tab,
    "ui-step": text.step,
    "ui-steps": text.steps,
    "tasklist": text.task_list,
    "roadmap": text.roadmap,
    "mathinline unit eazy-math-inline easy-math-inline mathjax-inline-macro": text.inline_math,
    "mathblock easy-math-block mathjax-block-macro latex": text.block_math,
    "toc toc-zone": lists.toc,
    "attachments": embeds.attachments,
    "gallery": embeds.gallery,
    "view-file viewfile viewpdf viewdoc viewxls viewppt multimedia": embeds.viewer,
    "drawio drawio-sketch inc-drawio gliffy": embeds.drawing,
    "mermaid mermaid-macro mermaid-cloud mermaid-diagram": embeds.diagram("mermaid"),
    "confluence-mermaid-macro cloudscript-confluence-mermaid": embeds.diagram("mermaid"),
    "plantuml plantumlrender plantumlcloud plantuml-diagram": embeds.diagram("plantuml"),
    "graphviz": embeds.diagram("dot"),
    "digraph flowchart": embeds.graph("digraph"),
    "graph": embeds.graph("graph"),
    "img image": embeds.picture,
    "macro-diagram": embeds.diagram(""),
    "chart chart:default table-chart pivot-table": embeds.chart,
    "jira jiraissues jirachart": embeds.jira,
    "iframe widget html-include rss lref-gdrive-file": embeds.external,
    "ui-button auibutton": embeds.button,
    # These only offer a control, which would do nothing outside Confluence.
    "livesearch pagetreesearch search-box create-from-template create-space-button": text.control,
    "spacejump global-reports toggle-cloak create-page add-page": text.control,
    # These showed each reader their own lists.
    "favpages recently-viewed": text.control,
    # These only lay out a printed page.
    "pagebreak scroll-pagebreak scroll-landscape scroll-portrait": text.control,
}
_OF_OTHER_PAGES: Mapping[str, MacroFunction] = {
    "children ui-children": lists.children,
    "pagetree content-tree": lists.page_tree,
    "index": lists.index,
    "contentbylabel content-report-table navmap": labels.content_by_label,
    "detailssummary": labels.properties_report,
    "recently-updated recently-updated-dashboard": lists.recently_updated,
    "blog-posts": lists.blog_posts,
    "listlabels labels-list popular-labels recently-used-labels": lists.list_labels,
    "related-labels": lists.related_labels,
    "contributors contributors-summary": lists.contributors,
    "include": includes.include,
    "excerpt-include": includes.excerpt_include("excerpt"),
    "include-shared-block": includes.excerpt_include("shared-block"),
    "synced-block-copy": includes.excerpt_include("synced-block"),
    "table-excerpt-include": includes.excerpt_include("table-excerpt"),
    "multiexcerpt-include multi-excerpt-include multiexcerpt-include-macro "
    "multiexcerpt-fast-include-block-macro multiexcerpt-fast-include-inline-macro": includes.excerpt_include(
        "multiexcerpt"
    ),
}

MACROS = {
    name: each for names, each in {**_OF_THIS_PAGE, **_OF_OTHER_PAGES}.items() for name in names.split()
}
LISTING = frozenset(" ".join(_OF_OTHER_PAGES).split())
_TREATMENTS: Mapping[str, MacroFunction] = {"drop": lambda *_: (), "body": text.content}


def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    options, name = expansion.options, macro.name.lower()
    if options.rendered is None or options.macros.get(name) == "drop":
        return _converted(macro, expansion)
    if name in options.render_macros:
        shown = _from_site(macro, expansion)
        return _converted(macro, expansion) if shown is None else shown
    counted, expansion.unknown = expansion.unknown, Counter()
    nodes = _converted(macro, expansion)
    own, expansion.unknown = expansion.unknown, counted
    wants_site = "unknown" in options.render_macros and unknown.leaves_a_note(nodes)
    if wants_site and (shown := _from_site(macro, expansion)) is not None:
        return shown
    counted.update(own)
    return nodes


def _from_site(macro: Macro, expansion: Expansion) -> Sequence[Node] | None:
    """None if the site has nothing to show for it."""
    page, ask = expansion.resolver.here(), expansion.options.rendered
    if page is None or ask is None or macro.id is None:
        return None
    if (html := ask(page.id, macro)) is None:
        return ()  # for now, so that the macros in its body are not asked for as well
    from crawler.markdown.readers.rendered import read_macro

    nodes = read_macro(html, MAX_DEPTH - expansion.depth) if expansion.afford(len(html) // 20) else None
    if nodes is None:
        expansion.unrendered[macro.name] += 1
    else:
        expansion.rendered += 1
    return nodes


def _converted(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    name = macro.name.lower()
    if other := expansion.options.macros.get(name):
        return (_TREATMENTS.get(other) or MACROS[other])(replace(macro, name=other), expansion)
    return MACROS.get(name, unknown.convert)(macro, expansion)


def check_rules(chosen: Mapping[str, str]) -> None:
    """Raises SettingsError for a macro that is to be read as an unknown one."""
    choices = [*_TREATMENTS, *MACROS]
    for name, other in chosen.items():
        if other not in choices:
            from difflib import get_close_matches

            hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(other, choices, 1))
            raise SettingsError(
                f"CRAWLER_MARKDOWN_MACROS reads {name!r} as {other!r}, which is not 'drop', 'body' "
                f"or a macro that docs/markdown.md lists.{hint}"
            )
