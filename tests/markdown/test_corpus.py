"""Real documents lose nothing, in any dialect."""

from pathlib import Path

import pytest

from crawler.markdown import MKDOCS, parse, render_page, to_markdown
from crawler.model import Body
from tests.markdown.reader import DIALECTS, Page
from tests.markdown.sources import content_of, losses
from tests.markdown.wiki import Wiki

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
FILES = sorted([*CORPUS.glob("adf/*.json"), *CORPUS.glob("storage/*.xml")])
PAIRS = [
    path.stem
    for path in FILES
    if path.match("qp-*.json") and (CORPUS / "storage" / f"{path.stem}.xml").exists()
]

pytestmark = pytest.mark.skipif(not FILES, reason="the corpus is not beside this checkout")


def read(path):
    return path.read_text(encoding="utf-8"), path.parent.name


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_nothing_is_lost(path):
    source = content_of(*read(path))
    assert losses(source, Page(to_markdown(*read(path)))) == []
    document = parse(Body(*read(path)))
    for dialect in DIALECTS.values():
        text = render_page(document, "Guide", Wiki(), dialect).text
        # Python-Markdown expands tabs and empties blank lines before it looks for code.
        assert losses(source, Page(text, dialect), exact_code=dialect is not MKDOCS) == [], dialect.name
        assert "attachment://" not in text
