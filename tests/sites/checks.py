"""What every built site must satisfy."""

import json
import re

from tests.markdown.reader import to_html
from tests.sites.azure_rules import title_of, wiki_html
from tests.sites.generators import Html, built_file

# A browser draws these, and each dialect names a panel in its own way.
_DRAWN = ("language-mermaid", "language-math")
_NOT_THE_PAGES_WORDS = re.compile(r"\[![A-Z]+\]")
_PANEL_NAMES = {"Info", "Note", "Tip", "Warning", "Error", "Success"}


def page_paths(root):
    """By id, in a folder of chosen spaces or of a whole site."""
    manifests = [root / "metadata.json", *root.glob("*/metadata.json"), *root.glob("docs/*/metadata.json")]
    return {
        key: (manifest.parent / record["local_path"]).relative_to(root).as_posix()
        for manifest in manifests
        for key, record in json.loads(manifest.read_bytes())["pages"].items()
    }


def words_by_page(root):
    """Of an export in GitHub's Markdown, which other tests compare with its source."""
    words = {}
    for key, path in page_paths(root).items():
        markdown = (root / path).read_text(encoding="utf-8").partition("\n---\n")[2]
        text = " ".join(Html(to_html(markdown), _DRAWN).texts)
        words[key] = set(re.findall(r"[^\W_]+", _NOT_THE_PAGES_WORDS.sub("", text))) - _PANEL_NAMES
    return words


def missing_words(site, paths, words):
    """By path, for the pages that lack any."""
    missing = {}
    for key, path in paths.items():
        file = built_file(site, path)
        # Docusaurus shows the home page of a single space at the top.
        if not file.exists() or b'http-equiv="refresh"' in file.read_bytes():
            file = site / "index.html"
        html = file.read_text(encoding="utf-8")
        text = Html(re.search(r'(?s)<(article|main role="main").*</(article|main)>', html)[0]).text
        if lost := {word for word in words[key] if word not in text}:
            missing[path] = lost
    return missing


def missing_from_wiki(root, paths, words):
    """The same for Azure's wiki, which shows a file's name and its front matter too."""
    missing = {}
    for key, path in paths.items():
        markdown = (root / path).read_text(encoding="utf-8")
        text = "".join(
            [title_of(path), *re.findall(r"(?m)^title: .*", markdown), Html(wiki_html(markdown)).text]
        )
        if lost := {word for word in words[key] if word not in text}:
            missing[path] = lost
    return missing
