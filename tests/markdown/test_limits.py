"""What is too deep or too large is refused, and what macros add to a page is bounded."""

import json

import pytest

from crawler.errors import ConversionError
from crawler.markdown import parse, to_markdown
from crawler.model import Body
from tests.markdown.casebook import macro_bodies
from tests.markdown.reader import DIALECTS
from tests.markdown.wiki import Wiki, WikiPage, macro, node, render, render_body

MEGABYTE = 1024 * 1024
LEVELS = {
    "quote": ("<blockquote>", '{"type": "blockquote", "content": ['),
    "list": ("<ul>", '{"type": "bulletList", "content": ['),
    "macro": (
        '<ac:macro ac:name="info">',
        '{"type": "bodiedExtension", "attrs": {"extensionKey": "info"}, "content": [',
    ),
    "unknown": ("<x:y>", '{"type": "hologram", "content": ['),
}
each_format = pytest.mark.parametrize("format", ["adf", "storage"])


def nested(kind, depth, format):
    storage, adf = LEVELS[kind]
    if format == "storage":
        return Body(storage * depth + "<p>Bottom</p>", format)
    content = adf * depth + json.dumps(node("paragraph", "Bottom")) + "]}" * depth
    return Body(f'{{"type": "doc", "content": [{content}]}}', format)


@each_format
@pytest.mark.parametrize("kind", LEVELS)
def test_200_levels_are_converted(kind, format):
    for dialect in DIALECTS.values():
        assert "Bottom" in render_body(nested(kind, 200, format), dialect).text


@each_format
@pytest.mark.parametrize("depth", [201, 100_000])
def test_deeper_nesting_is_refused_on_reading(depth, format):
    with pytest.raises(ConversionError, match="more than 200 levels"):
        parse(nested("quote", depth, format))


@each_format
def test_a_body_past_50_mb_is_refused_unread(format):
    with pytest.raises(ConversionError, match="larger than 50 MB"):
        to_markdown("x" * (50 * MEGABYTE + 1), format)


def test_the_size_is_counted_in_bytes():
    with pytest.raises(ConversionError, match="larger than 50 MB"):
        to_markdown("한" * (17 * MEGABYTE), "storage")


@pytest.mark.parametrize(
    ("body", "format", "message"),
    [
        ("<p>x</p>", "adf", "not valid ADF"),
        ("[1]", "adf", "not an ADF"),
        ("x", "wiki", "unknown body format"),
    ],
)
def test_a_body_in_another_format_is_refused(body, format, message):
    with pytest.raises(ConversionError, match=message):
        to_markdown(body, format)


def test_includes_that_multiply_are_cut_short():
    pages = {"2": WikiPage("Guide")}
    for level in range(10, 30):
        pages[str(level)] = WikiPage(f"P{level}", "word " * 4000 + macro("include", _=f"P{level + 1}") * 10)
    text = render(macro("include", _="P10"), wiki=Wiki(pages)).text
    assert "already includes too much" in text
    assert len(text) < 11_000_000


def test_a_chain_of_includes_cannot_nest_without_end():
    pages = {str(n): WikiPage(f"P{n}", macro("info", macro("include", _=f"P{n + 1}"))) for n in range(2, 300)}
    assert "nested too deeply" in render(macro("include", _="P3"), wiki=Wiki(pages)).text


@pytest.mark.parametrize(
    "source",
    [
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "x\n" * 250 + "\n") * 10,
        f"[a]: https://example.com/{'x' * 2000}\n\n" + "[a]\n\n" * 500,
        "x <!-- " * 20_000,
    ],
    ids=["short rows", "one long definition", "open comments"],
)
def test_markdown_that_would_cost_far_more_than_its_length_is_shown_as_code(source):
    body, _ = macro_bodies("markdown", text=source)
    assert to_markdown(body.text, body.format) == f"```markdown\n{source}\n```\n"


def test_a_word_export_is_named_and_refused():
    with pytest.raises(ConversionError, match="Word export"):
        to_markdown("Subject: A page\r\nMIME-Version: 1.0\r\nContent-Type: multipart/related;\r\n", "storage")
