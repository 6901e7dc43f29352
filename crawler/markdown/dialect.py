"""What differs between the programs that read our Markdown."""

import re
import string
import unicodedata
from collections.abc import Callable, Mapping
from typing import Literal

from msgspec.structs import replace

from crawler.hrefs import relative_href
from crawler.model import Value

MKDOCS_EXTENSIONS = ["admonition", "attr_list", "fenced_code", "md_in_html", "sane_lists", "tables", "toc"]

# "\S " and " \S" rather than a space alone: white space at the edge of a style is moved outside its markers.
_MARKUP = r"\\(?![^\W_]| \S)|`|(?<!\S )\*|\*(?! \S)|(?<!\w)_++|(?<!_)_++(?![^\W_])|<(?![ \t\n])"
_GFM_MARKUP = rf"{_MARKUP}|(?<!\S )~|~(?! \S)|\$|&(?=#?\w+;)"
_LINE_START = r">|[-+*](?=[ \t]|$)|[0-9]+[.)](?=[ \t]|$)|=(?=[= \t]*$)|[-:|](?=[-:| \t]*$)"
_NOT_PLAIN = re.compile(r"[^a-z0-9 _-]")


class Dialect(Value, frozen=True):
    name: str
    markup: re.Pattern[str]
    """The characters of running text that could be read as markup."""
    line_start: re.Pattern[str]
    """Matches up to the character that would make a line open a block."""
    escapable: str
    """What a backslash escapes. The rest is written as an entity."""
    line_break: str
    slug: Callable[[str], str]
    """The fragment that leads to a heading with this text."""
    repeat_separator: str | None
    """Goes before the number of a repeated heading; None if only the first can be linked to."""
    callouts: Mapping[str, str]
    """By ADF panel type."""
    callout_syntax: Literal["alert", "admonition", "callout", "directive", "quote"]
    math: Literal["backticks", "dollars", "class"]
    """With `class`, formulas and diagrams are code that is marked for a script to draw."""
    image_size: Literal["tag", "attributes", "alt", "fragment", "suffix"]
    names_heading: Callable[[str], bool] = lambda _: True
    """Whether the reader itself gives a heading the id that `slug` returns."""
    gfm: bool = True
    """CommonMark with tables, strike-through, tasks and bare URLs; otherwise Python-Markdown."""
    markdown_in_html: bool = True
    block_ids: bool = False
    """Links lead to a heading's text or to a `^block-id`, never to an HTML id."""
    jsx: bool = False
    """MDX: tags are JSX with Markdown inside, and a brace or an `import` that is not escaped would run."""
    break_tag: str = "<br>"
    markup_in_prose: bool = False
    """Whether `markup` can match in text that has only ordinary punctuation, such as a colon."""
    mermaid_container: bool = False
    """A diagram stands between `::: mermaid` and `:::`."""
    task_lists: Literal["anywhere", "outside tables", "nowhere"] = "anywhere"
    empty_header_row: bool = True
    """Whether a table without a header may get an empty one. If not, it is written as HTML."""
    title_heading: bool = True
    """Whether a page opens with its title. If not, the reader shows the file's name there."""
    href: Callable[..., str] = relative_href
    """The link to a path, from the file `start`."""


def _github_slug(heading: str) -> str:
    return _NOT_PLAIN.sub(_if_word_character, heading.strip().lower()).replace(" ", "-")


def _if_word_character(match: re.Match[str]) -> str:
    category = unicodedata.category(match[0])
    return match[0] if category[0] in "LM" or category in ("Nd", "Nl", "Pc") else ""


def _has_latin_id(heading: str) -> bool:
    """Python-Markdown's toc drops every other script, and numbers the headings that it leaves empty."""
    letters = [c for c in unicodedata.normalize("NFKD", heading) if c.isalnum()]
    return all(map(str.isascii, letters))


def _mkdocs_slug(heading: str) -> str:
    if _has_latin_id(heading):
        heading = unicodedata.normalize("NFKD", heading).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", heading).strip().lower())


def _obsidian_slug(heading: str) -> str:
    return " ".join(re.sub(r"[#|^:\\\[\]]|%%", " ", heading).split())


GITHUB = Dialect(
    name="github",
    markup=re.compile(rf"(?=[\\`*_<~$&\[\]])(?:{_GFM_MARKUP}|\](?=\()|\[(?=\^))"),
    line_start=re.compile(rf"#(?=#{{0,5}}(?:[ \t]|$))|{_LINE_START}"),
    escapable=string.punctuation,
    line_break="\\\n",
    slug=_github_slug,
    repeat_separator="-",
    callouts={"note": "important", "tip": "tip", "success": "tip", "warning": "warning", "error": "caution"},
    callout_syntax="alert",
    math="backticks",
    image_size="tag",
)

MKDOCS = Dialect(
    name="mkdocs",
    markup=re.compile(rf"(?=[\\`*_<&\[\]{{])(?:{_MARKUP}|&(?=[#\w])|[\[\]]|(?<!\S)\{{)"),
    line_start=re.compile(rf"#|!(?=!!)|~(?=~~)|{_LINE_START}"),
    escapable="\\`*_{}[]()>#+-.!|",
    line_break="  \n",
    slug=_mkdocs_slug,
    repeat_separator="_",
    callouts={"info": "info", "tip": "tip", "success": "tip", "warning": "warning", "error": "danger"},
    callout_syntax="admonition",
    math="class",
    image_size="attributes",
    names_heading=_has_latin_id,
    gfm=False,
    task_lists="nowhere",
)

OBSIDIAN = replace(
    GITHUB,
    name="obsidian",
    markup=re.compile(rf"{_GFM_MARKUP}|[\[\]]|(?<![^\W_])#(?=[^\s#])|==+|%%+|(?<!\S)\^"),
    line_break="  \n",
    slug=_obsidian_slug,
    repeat_separator=None,
    callouts={**MKDOCS.callouts, "success": "success"},
    callout_syntax="callout",
    math="dollars",
    image_size="alt",
    markdown_in_html=False,
    block_ids=True,
)

MDX = replace(
    GITHUB,
    name="mdx",
    # A colon before a word opens a directive.
    markup=re.compile(rf"{_GFM_MARKUP}|[<{{}}\[\]]|:(?![\s/]|$)"),
    line_start=re.compile(rf"i(?=mport\b)|e(?=xport\b)|#(?=#{{0,5}}(?:[ \t]|$))|{_LINE_START}"),
    # On one line, since a tag that is alone on its line would end the paragraph.
    line_break="<br />",
    callouts=MKDOCS.callouts,
    callout_syntax="directive",
    math="dollars",
    image_size="fragment",
    jsx=True,
    break_tag="<br />",
    markup_in_prose=True,
)

# https://learn.microsoft.com/azure/devops/project/wiki/markdown-guidance
AZURE = replace(
    GITHUB,
    name="azure",
    # `#1` is a work item, `!1` a pull request, `[[_TOC_]]` a table of contents, `:smile:` and `:)` emoji.
    markup=re.compile(
        rf"{_GFM_MARKUP}|[\[\]]|[#!](?=[0-9])|:(?=[\w+-]+:)(?![0-9]{{1,2}}:)|(?<!\S)[:;](?=-?[()DP](?!\w))"
    ),
    # A heading needs no space after its `#` there.
    line_start=re.compile(rf"#|:(?=::)|{_LINE_START}"),
    escapable=string.punctuation.replace("<", "").replace("&", ""),
    line_break="  \n",
    break_tag="<br/>",
    repeat_separator=None,
    callout_syntax="quote",
    math="dollars",
    image_size="suffix",
    markup_in_prose=True,
    mermaid_container=True,
    task_lists="outside tables",
    empty_header_row=False,
    title_heading=False,
)
