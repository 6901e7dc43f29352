"""What Microsoft documents for a wiki's repository, as one check. The wiki itself cannot be run here."""

import re
from urllib.parse import unquote

from tests.markdown.reader import to_html
from tests.scenarios.harness import files_in
from tests.sites.generators import Html

_SIZED_IMAGE = re.compile(r" =(?:\d+x|x\d+)\)")


def title_of(path):
    return unquote(path.rpartition("/")[2].removesuffix(".md").replace("-", " "))


def wiki_html(markdown):
    """As GitHub's parser reads it, which knows no size after an image's address."""
    return to_html(_SIZED_IMAGE.sub(")", re.sub(r"(?s)\A---\n.*?\n---\n", "", markdown)))


def assert_follows_the_rules(root):
    files = files_in(root)
    attachments = {path for path in files if path.startswith(".attachments/")}
    pages = {path.removesuffix(".md") for path in files.keys() - attachments if path.endswith(".md")}
    others = {path.rpartition("/")[2] for path in files.keys() - attachments if not path.endswith(".md")}
    assert others <= {".order", ".gitattributes", ".detached", "metadata.json", "redirects.json"}
    assert max(map(len, files)) <= 235 and len({path.casefold() for path in files}) == len(files)
    siblings = {}
    for page in pages:
        directory, _, name = page.rpartition("/")
        assert not directory or directory in pages, page
        assert not re.search(r'[ :<>*?|"]|%(?!3A|3C|3E|2A|3F|7C|2D|22)[0-9A-Fa-f]{2}', name), page
        assert not re.search(r"[/\\#\x00-\x1f\x7f-\x9f]|^\.|\.$", title_of(f"{page}.md")), page
        siblings.setdefault(directory, []).append(name)
        _assert_links_lead_somewhere(files[f"{page}.md"].decode(), pages, attachments)
    orders = {path.removesuffix(".order").rstrip("/"): path for path in files if path.endswith(".order")}
    assert orders.keys() == siblings.keys()
    for directory, names in siblings.items():
        assert sorted(files[orders[directory]].decode().splitlines()) == sorted(names)


def _assert_links_lead_somewhere(markdown, pages, attachments):
    places = {unquote(page) for page in pages} | attachments
    for _, attributes in Html(wiki_html(markdown)).tags:
        href = attributes.get("href") or attributes.get("src") or "#"
        if not re.match(r"#|//|[\w+.-]+:", href):
            assert href[0] == "/" and unquote(href[1:].partition("#")[0]) in places, href
