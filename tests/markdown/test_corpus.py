"""Real documents lose nothing, in any dialect."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from crawler.markdown import GITHUB, MKDOCS, Link, PageRef, parse, render_page, to_markdown
from crawler.markdown.resolver import OfflineResolver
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
    texts = {
        dialect.name: render_page(document, "Guide", Wiki(), dialect).text for dialect in DIALECTS.values()
    }
    if texts["obsidian"] == texts["github"]:  # and they have one parser
        del texts["obsidian"]
    for name, text in texts.items():
        # Python-Markdown expands tabs and empties blank lines before it looks for code.
        assert losses(source, Page(text, DIALECTS[name]), exact_code=name != MKDOCS.name) == [], name
        assert "attachment://" not in text


class OneOfEach(OfflineResolver):
    """ADF names a page by URL and a file by id, where storage format has a title and a name."""

    def url(self, url):
        if ".atlassian.net/wiki/spaces/" not in url:
            return Link(url)
        return Link("page.md", "CARD", local=True, anchor=unquote(url.partition("#")[2]))

    def page(self, ref):
        return super().page(ref) if ref == PageRef() else Link("page.md", "CARD", local=True)

    def file(self, ref):
        return Link("file.png", "file.png", local=True)


@pytest.mark.parametrize("name", PAIRS)
def test_both_formats_of_a_page_give_the_same_markdown(name):
    adf, _ = read(CORPUS / "adf" / f"{name}.json")
    storage, _ = read(CORPUS / "storage" / f"{name}.xml")
    # Only storage format keeps a copy of the title in a card.
    storage = re.sub(
        r"(ac:card-appearance=[^>]*><ri:page [^>]*>)<ac:link-body>.*?</ac:link-body>", r"\1", storage
    )
    from_adf, from_storage = (
        render_page(parse(body), "Guide", OneOfEach(), GITHUB).text
        for body in (Body(adf, "adf"), Body(storage, "storage"))
    )
    assert from_adf == from_storage
