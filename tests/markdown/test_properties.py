"""Generated documents, judged by what the reader's parser makes of the output."""

import contextlib
import json
import os
import re
from html import escape

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crawler.errors import ConversionError
from crawler.markdown import GITHUB, MKDOCS, parse, render_page, to_markdown
from crawler.markdown.macros import MACROS
from crawler.model import Body
from tests.markdown.reader import DIALECTS, Page
from tests.markdown.sources import content_of, losses, promised
from tests.markdown.twins import as_storage
from tests.markdown.wiki import Wiki, macro, node, render, text

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("MARKDOWN_EXAMPLES", "40")),
    suppress_health_check=list(HealthCheck),
)

PIECES = [
    *"\\`*_~<>&[]()!#$|-+=:.\"'^%{} \n\taZ1é한。😀\u00a0",
    *("  ", "    ", "**", "```", "~~~", "1. ", "1)", "- ", "---", "===", "|-|", "[x] ", "[a]: b", "](x)"),
    *("[!NOTE]", "[^1]", "!!! a", "[TOC]", "&amp;", "&#35;", "<b>", "</td>", "<!--", "]]>", "<a@b.c>"),
    *("http://a.b/", "www.a.b", "a@b.co", "{.a}", " {#a}"),
]
HOSTILE = [
    *("<script>alert(1)</script>", '<img src=x onerror="alert(1)">', '" onclick="alert(1)'),
    *("javascript:alert(1)", " JaVa\tScript:alert(1)", "javascript&colon;alert(1)"),
    *("data:text/html,x", "vbscript:x", "[a](javascript:x)", "<javascript:x>"),
    *("\n\n", "\r", "`", "```\n", "$", ")", "\\", "|", "https://a.b/", "x", '{: onclick="x"}'),
]
words = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
hostile = st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=3).map("".join)
LINK = {"type": "link", "attrs": {"href": "https://example.com/a_(b)?c=d|e"}}
marks = st.lists(st.sampled_from(["strong", "em", "strike", "code", "underline", "subsup", LINK]), max_size=3)


def nodes(kind, children, most=3, **attrs):
    content = st.lists(children, min_size=1, max_size=most)
    return st.builds(
        lambda inside, chosen: node(kind, *inside, **chosen), content, st.fixed_dictionaries(attrs)
    )


def documents(strings, inline):
    def containers(block):
        item = nodes("listItem", block)
        cell = nodes("tableCell", block, 2, colspan=st.sampled_from([1, 1, 1, 2])) | nodes(
            "tableHeader", block, 1
        )
        return st.one_of(
            nodes("bulletList", item),
            nodes("orderedList", item, order=st.sampled_from([1, 0, 9])),
            nodes("taskList", nodes("taskItem", block, 2)),
            nodes("blockquote", block),
            nodes("panel", block),
            nodes("expand", block, title=strings),
            nodes("table", nodes("tableRow", cell, 2), 2),
        )

    leaves = st.one_of(
        nodes("paragraph", inline, 5),
        nodes("heading", inline, level=st.just(2)),
        nodes("codeBlock", strings, 1, language=strings),
        st.just(node("rule")),
    )
    return st.lists(st.recursive(leaves, containers, max_leaves=6), min_size=1, max_size=2)


runs = st.builds(lambda value, chosen: text(value, *chosen), words, marks)


# Making a document costs more than converting it, so each is used in every dialect.
@seeded
@given(documents(words, runs))
def test_any_text_in_any_container_survives(blocks):
    source = content_of(json.dumps(node("doc", *blocks)), "adf")
    for dialect in DIALECTS.values():
        page = Page(render(blocks, dialect).text, dialect)
        assert losses(source, page, exact_code=dialect is not MKDOCS) == [], dialect.name


@seeded
@given(documents(words, runs))
def test_it_survives_storage_format_too(blocks):
    body = as_storage(blocks)
    assert losses(content_of(body, "storage"), Page(to_markdown(body, "storage"))) == []


@seeded
@given(st.lists(runs, min_size=1, max_size=6))
def test_a_paragraph_comes_back_with_no_character_or_style_added(inline):
    def letters(content):
        return [(c, promised(c, styles)) for value, styles in content.runs for c in value if not c.isspace()]

    blocks = [node("paragraph", *inline)]
    expected = letters(content_of(json.dumps(node("doc", *blocks)), "adf"))
    for dialect in DIALECTS.values():
        page = Page(render(blocks, dialect).text.removeprefix("# Guide\n"), dialect)
        assert letters(page.content) == expected, dialect.name


@seeded
@given(documents(words, runs), st.sampled_from(list(DIALECTS.values())))
def test_it_survives_in_lettered_lists(blocks, dialect):
    body = f'<ol type="a"><li>{as_storage(blocks)}</li></ol>'
    page = Page(render(body, dialect).text, dialect)
    assert losses(content_of(body, "storage"), page, exact_code=dialect is not MKDOCS) == []


@pytest.mark.parametrize("dialect", [GITHUB, MKDOCS], ids=["github", "mkdocs"])
@pytest.mark.parametrize(
    "place", ["{}", "<h2>a {}</h2>", "<table><tr><td>{}</td></tr></table>", "<ul><li>{}</li></ul>"]
)
def test_the_reader_gives_an_icon_its_size(dialect, place):
    page = Page(render(place.format('<img src="https://a.b/c.png" width="24"/>'), dialect).text, dialect)
    assert page.values("img", "width") == ["24"]


def assert_harmless(page):
    allowed = (
        "h1 h2 p a img br hr ul ol li input pre code em strong del ins sub sup span div blockquote "
        "details summary table thead tbody tr th td"
    )
    assert {tag for tag, _ in page.tags} <= set(allowed.split())
    assert not [name for _, attrs in page.tags for name in attrs if name.startswith("on")]
    for url in page.values("a", "href") + page.values("img", "src"):
        assert not re.match(r"javascript:|vbscript:|data:(?!image/)", re.sub(r"\s", "", url).lower())


def _link(href, title):
    return {"type": "link", "attrs": {"href": href, "title": title}}


hostile_inline = st.one_of(
    st.builds(text, hostile, st.builds(_link, hostile, hostile), st.sampled_from(["code", "strong"])),
    st.builds(text, hostile),
    st.builds(
        lambda kind, value, other: node(kind, url=value, alt=other, text=other, id=other, width=24),
        st.sampled_from(["media", "image", "inlineCard", "mention", "status", "emoji", "<script>"]),
        hostile,
        hostile,
    ),
)


@seeded
@given(documents(hostile, hostile_inline))
def test_no_document_yields_a_script_a_handler_or_an_unsafe_link(blocks):
    for dialect in DIALECTS.values():
        assert_harmless(Page(render(blocks, dialect).text, dialect))


@pytest.mark.parametrize("value", ["".join(HOSTILE), "\n\n".join(HOSTILE), *HOSTILE[:6]], ids=range(8))
def test_no_macro_yields_them_either(value):
    params = dict.fromkeys(
        ("_", "title", "url", "name", "body", "key", "language", "cql", "user", "text", "server", "syntax"),
        escape(value),
    )
    calls = [macro(name, **params) for name in [*MACROS, escape(value)]]
    plain = f"<ac:plain-text-body><![CDATA[{value}]]></ac:plain-text-body></ac:structured-macro>"
    calls += [call.replace("</ac:structured-macro>", plain) for call in calls]
    document = parse(Body("".join(calls), "storage"))
    for dialect in DIALECTS.values():
        assert_harmless(Page(render_page(document, "Guide", Wiki(dialect=dialect), dialect).text, dialect))


KINDS = (
    "doc text paragraph heading table tableRow tableCell listItem orderedList "
    "media mediaSingle extension date"
)
KEYS = (
    "type content text attrs marks parameters macroParams extensionKey adf level order url timestamp colspan"
)
junk = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from([*KINDS.split(), "\ud800", "\0", "toc"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.builds(
            lambda kind, rest: {"type": kind, **rest},
            st.sampled_from(KINDS.split()),
            st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
        )
    ),
    max_leaves=12,
)
TAGS = (
    "p li ul td tr table a pre h1 b x:y "
    "ac:link ac:image ri:page ri:user ac:parameter ac:adf-extension ac:adf-node"
)
soup = st.lists(
    st.sampled_from(
        [
            *(form.format(tag) for tag in TAGS.split() for form in ("<{}>", "</{}>", "<{}/>")),
            *(f'<ac:structured-macro ac:name="{name}">' for name in MACROS),
            *("<![CDATA[", "]]>", "<!--", "&", "&#0;", "&#xD800;", "<", '"', "a", "\udc00", "\r"),
        ]
    ),
    max_size=15,
).map("".join)


@seeded
@given(junk, soup)
def test_malformed_input_raises_only_our_own_error(value, markup):
    with contextlib.suppress(ConversionError):
        assert b"\0" not in to_markdown(json.dumps(value)).encode()
    assert b"\0" not in to_markdown(markup, "storage").encode()
    assert render(markup, GITHUB).text.startswith("# Guide\n")
