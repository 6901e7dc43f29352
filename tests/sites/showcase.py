"""The demo, with pages that use all that a site can draw, and pages that try to run code."""

from html import escape

from tests.demo import demo_wiki
from tests.demo.picture import bar_chart
from tests.simulator import bodies as b

MARK = "pwned"
"""Hostile text sets `window.pwned` in a browser, or adds `COMPUTED` to a page while it is built."""
COMPUTED = "42042"
SCRIPT = f"<script>window.{MARK}=1</script>"
TITLE = f"</script></title>{SCRIPT}\"'><img src=x onerror=window.{MARK}=1> {{6*7007}} {{{{ 6*7007 }}}} &amp;"
PROSE = [
    TITLE,
    "import fs from 'fs'",
    f"export const {MARK} = 6*7007",
    "${6*7007} costs $5 or $6, :smile: at 10:30 :b[<i>]{x=1} <!-- c --> <https://example.com>",
    ":::danger",
    "Open http://host:port/ or WWW.example.com/{6*7007} {#id}",
]
CODE = "```mdx-code-block\n{6*7007}\n```\n:::\n// highlight-next-line\n# Title {#id}"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40">{}</svg>'


def _plain(name, text):
    body = f"<ac:plain-text-body><![CDATA[{text}]]></ac:plain-text-body>"
    return f'<ac:structured-macro ac:name="{name}">{body}</ac:structured-macro>'


def _rich(name, title, body):
    parameter = f'<ac:parameter ac:name="title">{escape(title)}</ac:parameter>'
    return f'<ac:structured-macro ac:name="{name}">{parameter}<ac:rich-text-body>{body}</ac:rich-text-body></ac:structured-macro>'  # noqa: E501


def _tabs(**bodies):
    return _rich("ui-tabs", "", "".join(_rich("ui-tab", title, body) for title, body in bodies.items()))


def showcase():
    """Export it in storage format."""
    wiki = demo_wiki()
    home = wiki.find("Parcel Tracking Handbook")
    _gallery(wiki, home)
    _hostile(wiki, home)
    for title in ("8.10 Later", "8.2 Sooner", "README", "Notes"):
        notes = wiki.add_page(title, parent=wiki.find("Gallery"))
    wiki.add_page("notes!", parent=notes)
    wiki.restrict(notes)
    return wiki


def _gallery(wiki, home):
    tabs = _tabs(Linux=_plain("code", "apt install trackctl"), Windows="<p>Run the installer.</p>")
    storage = (
        '<p><a href="#end">To the end</a></p>'
        f"<h2>Install</h2>{tabs}"
        f"<h2>Flow</h2>{_plain('mermaid', 'graph LR; Depot --> Intake --> Timeline')}"
        f"<h2>Load at 10:30</h2><p>With {_plain('mathinline', 'n^2')} scans:</p>"
        f"{_plain('mathblock', 'L = sum_{i=1}^{n} w_i'.replace('sum', chr(92) + 'sum'))}"
        "<table><tr><td>Owner</td><td>Platform</td></tr><tr><td>Review</td><td>Yearly</td></tr></table>"
        '<table><tr><th colspan="2">Regions</th></tr>'
        "<tr><td>North</td><td><ul><li>Oslo</li></ul></td></tr></table>"
        f"{_rich('info', 'Outer', '<p>First.</p>' + _rich('warning', 'Inner', '<p>Second.</p>'))}"
        f"{_rich('expand', 'More', '<p>Hidden at first.</p>')}"
        "<p><u>One line</u></p><p><u>Another line</u></p>"
        '<p><ac:image ac:width="200"><ri:attachment ri:filename="chart.png"/></ac:image>'
        '<ac:image><ri:attachment ri:filename="box.svg"/></ac:image></p>'
        '<p><ac:structured-macro ac:name="anchor"><ac:parameter ac:name="">end</ac:parameter>'
        "</ac:structured-macro>The end.</p>"
    )
    page = wiki.add_page("Gallery", b.raw(storage=storage), parent=home, labels=["design", "c++"])
    wiki.attach(page, "chart.png", bar_chart([3, 5, 2]))
    wiki.attach(page, "box.svg", SVG.format('<rect width="90" height="40" fill="teal"/>'))


def _hostile(wiki, home):
    blocks = [
        *PROSE,
        *map(b.heading, PROSE),
        b.table(PROSE[:2], PROSE[2:4], [b.text("a\\|{6*7007}", "code"), PROSE[5]]),
        b.panel("info", b.code(CODE), b.code("{6*7007}", "mdx-code-block"), b.code(":::\n{6*7007}")),
        b.code(CODE),
        b.expand(TITLE, *PROSE),
        b.part(None, _rich("note", TITLE, _tabs(**{TITLE: "<p>One</p>", "Two": "<p>Two</p>"}))),
        b.part(None, _plain("mermaid", f'graph LR; A["{SCRIPT}"]') + _plain("mathblock", SCRIPT)),
        b.paragraph(b.url("../../a://../../../metadata.json", "a file of the folder")),
    ]
    page = wiki.add_page(TITLE, parent=home, labels=[SCRIPT])
    wiki.add_page("Below " + TITLE, parent=wiki.add_folder(TITLE + " folder", parent=page))
    for name in ("page.html", "notes.md", "page.mdx", "LICENSE", "wow!#1%20?'.png", "data.json", "lib.js"):
        wiki.attach(page, name, SCRIPT)
    drawing = wiki.attach(page, "active.svg", SVG.format(SCRIPT))
    wiki.edit(page, [*blocks, b.image(drawing)], author=wiki.add_user(TITLE))
    wiki.comment(page, TITLE, author=wiki.add_user(TITLE + "2"))
