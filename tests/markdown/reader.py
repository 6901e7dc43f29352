"""What a reader's parser makes of our Markdown."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

import cmarkgfm
import markdown
from cmarkgfm.cmark import Options

from crawler.markdown import GITHUB, MKDOCS, MKDOCS_EXTENSIONS, OBSIDIAN

DIALECTS = {"github": GITHUB, "mkdocs": MKDOCS, "obsidian": OBSIDIAN}
STYLE_TAGS = {
    "strong": "strong",
    "b": "strong",
    "em": "em",
    "i": "em",
    "del": "strike",
    "s": "strike",
    "code": "code",
}
_PYTHON_MARKDOWN = markdown.Markdown(extensions=MKDOCS_EXTENSIONS)


@dataclass
class Content:
    """What must survive conversion. The same record describes a source and an output."""

    runs: list = field(default_factory=list)
    """(text, set of styles)"""
    code: list = field(default_factory=list)
    rows: int = 0
    items: int = 0


def to_html(text, dialect=GITHUB):
    if dialect is MKDOCS:
        return _PYTHON_MARKDOWN.reset().convert(text)
    # Without the tag filter, which would hide a script that we let through.
    extensions = ["table", "autolink", "strikethrough", "tasklist"]
    return cmarkgfm.markdown_to_html_with_extensions(text, Options.CMARK_OPT_UNSAFE, extensions)


class Page(HTMLParser):
    def __init__(self, text, dialect=GITHUB):
        super().__init__()
        self.content = Content()
        self.tags = []
        """(name, attributes)"""
        self._open = []
        self.feed(to_html(text, dialect))
        self.close()

    @property
    def text(self):
        return "".join(text for text, _ in self.content.runs)

    def values(self, tag, attribute):
        return [attrs[attribute] for name, attrs in self.tags if tag in (name, "*") and attribute in attrs]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.content.rows += tag == "tr"
        self.content.items += tag == "li"
        if tag == "pre":
            self.content.code.append("")
        if tag == "br":
            self.content.runs.append(("\n", set()))
        elif tag not in ("img", "hr", "input"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        if tag not in ("br", "img", "hr", "input"):
            assert self._open.pop() == tag, "the HTML is not well nested"

    def handle_data(self, data):
        if "pre" in self._open:
            self.content.code[-1] += data
        self.content.runs.append((data, {STYLE_TAGS[tag] for tag in self._open if tag in STYLE_TAGS}))
