"""Writes generated ADF as the storage format that says the same."""

from html import escape

from tests.markdown.wiki import macro

TAGS = {
    "paragraph": "p",
    "heading": "h2",
    "blockquote": "blockquote",
    "bulletList": "ul",
    "orderedList": "ol",
    "listItem": "li",
    "taskList": "ac:task-list",
    "table": "table",
    "tableRow": "tr",
    "tableHeader": "th",
    "tableCell": "td",
    "rule": "hr",
}
MARK_TAGS = {"strong": "strong", "em": "em", "strike": "s", "code": "code", "underline": "u", "subsup": "sup"}


def as_storage(nodes):
    return "".join(map(_element, nodes))


def _element(node):
    kind = node["type"]
    if kind == "text":
        return _text(node)
    attrs, content = node["attrs"], node["content"]
    if kind == "codeBlock":
        source = "".join(child["text"] for child in content).replace("]]>", "]]]]><![CDATA[>")
        body = f"<ac:plain-text-body><![CDATA[{source}]]></ac:plain-text-body>"
        return f'<ac:structured-macro ac:name="code">{body}</ac:structured-macro>'
    inner = as_storage(content)
    if kind in ("panel", "expand"):
        return macro(kind, inner, title=escape(attrs.get("title", "")))
    if kind == "taskItem":
        return f"<ac:task><ac:task-body>{inner}</ac:task-body></ac:task>"
    attributes = "".join(f' {name.replace("order", "start")}="{value}"' for name, value in attrs.items())
    return f"<{TAGS[kind]}{attributes}>{inner}</{TAGS[kind]}>"


def _text(node):
    markup = escape(node["text"]).replace("\n", "<br/>")
    for mark in node["marks"]:
        if mark["type"] == "link":
            markup = f'<a href="{escape(mark["attrs"]["href"])}">{markup}</a>'
        else:
            markup = f"<{MARK_TAGS[mark['type']]}>{markup}</{MARK_TAGS[mark['type']]}>"
    return markup
