"""Everything that the ADF schemas and the census of real pages name is converted on purpose."""

import json
import re
from pathlib import Path

import pytest

from tests.markdown.wiki import node, render, text

SHARED = Path(__file__).parents[3] / "shared"
NO_CONTENT_TO_SHOW = {"syncBlock"}
ATTRS = {"url": "https://example.com/", "extensionKey": "info", "href": "https://example.com/"}
SHOWN_MARKS = {"strong", "em", "strike", "underline", "code", "subsup", "link"}
PRESENTATION_MARKS = {
    *("alignment", "annotation", "backgroundColor", "border", "breakout"),
    *("dataConsumer", "fontSize", "fragment", "indentation", "textColor"),
}

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="the specs are not beside this checkout")
each_schema = pytest.mark.parametrize("schema", ["adf-full.json", "adf-stage-0.json"])


def types_in(schema, suffix):
    definitions = json.loads((SHARED / "specs" / schema).read_text(encoding="utf-8"))["definitions"]
    named = (each for name, each in definitions.items() if name.endswith(suffix) and "properties" in each)
    return {kind for each in named for kind in each["properties"]["type"]["enum"]}


@each_schema
def test_every_node_is_known_and_keeps_its_content(schema):
    kinds = types_in(schema, "_node")
    assert len(kinds) >= 43
    pages = {kind: render([node(kind, "Words", **ATTRS)]) for kind in kinds}
    assert {kind for kind, page in pages.items() if page.unknown_macros} == NO_CONTENT_TO_SHOW
    assert [kind for kind, page in pages.items() if "Words" not in page.text] == []


@each_schema
def test_every_mark_is_shown_or_is_only_presentation(schema):
    assert types_in(schema, "_mark") == SHOWN_MARKS | PRESENTATION_MARKS
    for mark in types_in(schema, "_mark"):
        page = render([node("paragraph", text("Words", {"type": mark, "attrs": ATTRS}))])
        assert "Words" in page.text
        assert (page.text == "# Guide\n\nWords\n") == (mark in PRESENTATION_MARKS), mark


def test_every_storage_element_of_the_census_is_known():
    census = (SHARED / "corpus" / "census.md").read_text(encoding="utf-8")
    elements = set(re.findall(r"(?m)^\| `((?:ac|ri):[\w-]+)`", census))
    assert len(elements) >= 34
    # The detail is only ever found inside its mark, which is skipped whole.
    inside = {"ac:adf-fragment-mark": "<ac:adf-fragment-mark-detail/>"}
    for element in elements - {"ac:adf-fragment-mark-detail"}:
        page = render(f'<{element} ac:name="info">{inside.get(element, "")}</{element}>')
        assert not page.unknown_macros, element
