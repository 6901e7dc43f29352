"""The HTML that Confluence renders gives the Markdown that its storage format gives."""

import pytest

from crawler.errors import ConversionError
from crawler.markdown import to_markdown


def macro(macro_name, body="", text="", **parameters):
    inside = "".join(f'<ac:parameter ac:name="{k}">{v}</ac:parameter>' for k, v in parameters.items())
    inside += f"<ac:rich-text-body>{body}</ac:rich-text-body>" if body else ""
    inside += f"<ac:plain-text-body><![CDATA[{text}]]></ac:plain-text-body>" if text else ""
    return f'<ac:structured-macro ac:name="{macro_name}">{inside}</ac:structured-macro>'


def message(kind, body, title=""):
    return (
        f'<div class="confluence-information-macro confluence-information-macro-{kind}">'
        + (title and f'<p class="title">{title}</p>')
        + '<span class="aui-icon confluence-information-macro-icon">Icon</span>'
        f'<div class="confluence-information-macro-body">{body}</div></div>'
    )


def code(brush, text, header=""):
    return (
        f'<div class="code panel pdl">{header}<div class="codeContent panelContent">\n'
        f'<pre data-syntaxhighlighter-params="brush: {brush}; gutter: false">{text}</pre>\n</div></div>'
    )


def task(status, body):
    return f"<ac:task><ac:task-status>{status}</ac:task-status><ac:task-body>{body}</ac:task-body></ac:task>"


P = "<p>Words</p>"
FILE = 'data-linked-resource-type="attachment" data-linked-resource-default-alias="a b.png"'
TWINS = {
    **{kind: (message(kind, P, "Mind"), macro(kind, P, title="Mind")) for kind in ("tip", "note", "warning")},
    "panels in panels": (
        message("information", message("tip", P, "Inner")),
        macro("info", macro("tip", P, title="Inner")),
    ),
    "early panel": (
        f'<div class="aui-message problem information-macro"><div class="message-content">{P}</div></div>',
        macro("warning", P),
    ),
    "panel": (
        f'<div class="panel"><div class="panelHeader"><b>Box</b></div>'
        f'<div class="panelContent">{P}</div></div>',
        macro("panel", P, title="Box"),
    ),
    "purple note": (
        f'<div class="panel" style="background-color: #EAE6FF;">{P}</div>',
        '<ac:adf-node type="panel"><ac:adf-attribute key="panel-type">note</ac:adf-attribute>'
        f"<ac:adf-content>{P}</ac:adf-content></ac:adf-node>",
    ),
    "code": (
        code("py", "if a &lt; b:\n\tpass  ", '<div class="codeHeader panelHeader"><b>a.py</b></div>'),
        macro("code", text="if a < b:\n\tpass  ", language="py", title="a.py"),
    ),
    "the default language": (code("java", "ls -l"), macro("code", text="ls -l")),
    "Java": (code("java", "import java.io.*;"), macro("code", text="import java.io.*;", language="java")),
    "early code": (
        '<div class="code panel"><script type="syntaxhighlighter" class="brush: sql"><![CDATA[a &lt; b]]>'
        "</script></div>",
        macro("code", text="a < b", language="sql"),
    ),
    "expand": (
        '<div class="expand-container"><div class="expand-control"><img src="images/icons/arrow.png">'
        f'<span class="expand-control-text">More</span></div><div class="expand-content">{P}</div></div>',
        macro("expand", P, title="More"),
    ),
    "status": (
        '<p>It is <span class="status-macro aui-lozenge aui-lozenge-error">LATE</span></p>',
        f"<p>It is {macro('status', title='LATE', colour='Red')}</p>",
    ),
    "tasks": (
        '<ul class="inline-task-list"><li class="checked">Sow</li>'
        '<ul class="inline-task-list"><li>Water</li></ul></ul>',
        f"<ac:task-list>{task('complete', 'Sow')}"
        f"<ac:task-list>{task('', 'Water')}</ac:task-list></ac:task-list>",
    ),
    "emoji, mention and date": (
        '<p><img class="emoticon" data-emoticon-name="blue-star" data-emoji-id="1f5d3" alt="(blue star)" '
        'src="images/icons/emoticons/72/1f5d3.png"> <a class="confluence-userlink user-mention" '
        'href="/display/~ann">Ann</a> <time datetime="2024-07-26">26 lip 2024</time></p>',
        '<p>🗓 @Ann <time datetime="2024-07-26"/></p>',
    ),
    "image": (
        f'<img class="confluence-embedded-image" width="200" src="attachments/1/2.png?width=200" {FILE}>',
        '<ac:image ac:width="200"><ri:attachment ri:filename="a b.png"/></ac:image>',
    ),
    "table of contents": (
        '<style>a{}</style><h2 id="T-A">A</h2><div class="toc-macro"><a href="#T-B%3F">B?</a></div>'
        '<h2 id="T-B?">B?</h2><h3 id="T-C">C</h3>',
        f"<h2>A</h2>{macro('toc', maxLevel=2, exclude='A')}<h2>B?</h2><h3>C</h3>",
    ),
    "an app": (
        '<div class="ap-container" id="ap-com.x__gantt123"><script>go()</script></div>',
        macro("gantt"),
    ),
    "a Jira issue that was not fetched": (
        '<span class="jira-issue" data-jira-key="A-1"><a href="https://j.example/browse/A-1">A-1</a> - '
        '<span class="summary">Wird geladen</span>'
        '<span class="aui-lozenge issue-placeholder">STATUS</span></span>',
        '<a href="https://j.example/browse/A-1">A-1</a>',
    ),
    "a macro that is not installed": (
        '<img src="plugins/servlet/confluence/placeholder/unknown-macro?name=poll&amp;version=2">',
        macro("poll"),
    ),
    "an app's message": (
        f'<div class="aui-message aui-message-warning"><p class="title">Mind</p>{P}</div>',
        macro("auimessage", P, title="Mind", type="warning"),
    ),
    "tabs": (
        '<div class="aui-tabs"><ul class="tabs-menu"><li><a href="#a">A</a></li><li>B</li></ul>'
        f'<div class="tabs-pane">{P}</div> <div class="tabs-pane" style="display:none">{P}</div></div>',
        macro("ui-tab", P, title="A") + macro("ui-tab", P, title="B"),
    ),
    "math and diagrams": (
        '<p>So <span class="MathJax_Preview">x2</span><script type="math/tex">x^2</script></p>'
        '<div class="mermaid">\n  graph TD\n   A--&gt;B</div>',
        f"<p>So {macro('mathinline', text='x^2')}</p>" + macro("mermaid", text="graph TD\n A-->B"),
    ),
    "icons, controls and links to nothing": (
        '<p><img src="images/icons/docs_16.gif" alt="Page"><a class="unresolved" href="#">Gone</a></p>'
        '<div class="update-item-meta">By Ann<span class="separator"> • </span>'
        '<a class="changes-link" href="/diff">view change</a></div>',
        "<p>Gone</p><p>By Ann</p>",
    ),
    "a list for each item": ("<ul><li>a</li></ul> <ul><li>b</li></ul>", "<ul><li>a</li><li>b</li></ul>"),
    "elements that close themselves": ('<iframe class="hidden"/><a name=""/><div class="hidden"/>' + P, P),
}


@pytest.mark.parametrize(("html", "storage"), TWINS.values(), ids=TWINS)
def test_it_comes_out_as_from_the_site(html, storage):
    assert to_markdown(html, "html") == to_markdown(storage, "storage") != ""


def test_a_jira_table_keeps_its_words_and_loses_its_controls():
    html = (
        '<div class="refresh-macro">Loading</div><table class="aui"><tbody><tr></tr><tr><th>Key</th>'
        '<th>T</th><th>Status</th></tr><tr><td><a href="https://j.example/browse/A-1?src=confmacro">A-1</a></td>'
        '<td><img class="icon" src="https://j.example/bug.svg" alt="Bug"></td>'
        '<td><span class="aui-lozenge aui-lozenge-success"> Done </span></td></tr></tbody></table>'
        '<span class="refresh-action-group"><a href="#">Refresh</a></span>'
    )
    assert to_markdown(html, "html") == (
        "| Key | T | Status |\n| --- | --- | --- |\n"
        "| [A-1](https://j.example/browse/A-1) | Bug | 🟢 `Done` |\n"
    )


def test_nothing_runs_and_no_token_is_kept():
    html = (
        '<p onclick="go()">&lt;b&gt; <a href=" java\nscript:go()">link</a></p><svg onload="go()"/>'
        '<script>go()</script><input value="go()"><img src="https://api.media.atlassian.com/f?token=go()">'
    )
    markdown = to_markdown(html, "html")
    assert markdown.startswith("\\<b> link\n") and "go" not in markdown


@pytest.mark.parametrize("depth", [300, 200_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(ConversionError, match="nested"):
        to_markdown("<div>" * depth, "html")
