"""The export's index page."""

from crawler.markdown import GITHUB, MKDOCS, Branch, render_index
from tests.markdown.reader import DIALECTS, Page

BRANCHES = [
    Branch(0, "Home [old]", "home_1.md"),
    Branch(1, "1. Drafts", None),
    Branch(2, "Plan", "https://acme.example/wiki/whiteboard/3", note="whiteboard"),
    Branch(0, " ", "page_4.md"),
]


def test_the_index_lists_each_space_as_a_tree():
    assert render_index("Export", [("R&D <new>", BRANCHES)], GITHUB).splitlines() == [
        "# Export",
        "",
        "## R&D \\<new>",
        "",
        "- [Home \\[old\\]](home_1.md)",
        "  - 1\\. Drafts",
        "    - [Plan](https://acme.example/wiki/whiteboard/3) (whiteboard)",
        "- [Untitled](page_4.md)",
    ]


def test_mkdocs_gets_four_spaces_a_level():
    assert "\n    - 1\\. Drafts\n        - [Plan]" in render_index("Export", [("R&D", BRANCHES)], MKDOCS)


def test_a_very_deep_tree_keeps_every_link():
    chain = [Branch(depth, "Page", f"page_{depth}.md") for depth in range(300)]
    for dialect in DIALECTS.values():
        page = Page(render_index("Export", [("Deep", chain)], dialect), dialect)
        assert page.values("a", "href") == [branch.href for branch in chain]
