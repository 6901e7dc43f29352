"""Reads the files in `cases/`, which set inputs beside the Markdown they must give.

A case opens with `=== Title`, and each of its parts with `--- name`. Every input must give every output.

    storage   storage format
    adf       ADF blocks as YAML. A node's first key is its type and holds its content, `marks` are its marks,
              and the other keys are its attributes. A string is text
    macro     YAML with `name`, and any of `parameters`, `text` and `body`. It is tried in both formats

    github, mkdocs, obsidian   the page "Guide" of `wiki.py` below its title. `␣` is a space that ends a line
    alone     what `to_markdown` gives
    counted   what goes to the report, if anything
"""

import json
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

import yaml

from crawler.markdown import GITHUB, to_markdown
from crawler.model import Body
from tests.markdown.reader import DIALECTS
from tests.markdown.wiki import macro, node, render_body

FOLDER = Path(__file__).parent / "cases"
OUTPUTS = (*DIALECTS, "alone", "counted")


@dataclass
class Case:
    title: str
    parts: dict

    def bodies(self):
        if "storage" in self.parts:
            yield Body(self.parts["storage"], "storage")
        if "adf" in self.parts:
            yield _document(_nodes(yaml.safe_load(self.parts["adf"])))
        if "macro" in self.parts:
            yield from macro_bodies(**yaml.safe_load(self.parts["macro"]))

    def expected(self):
        return {"counted": ""} | {name: text for name, text in self.parts.items() if name in OUTPUTS}

    def actual(self, body):
        return {name: _output(name, body) for name in self.expected()}


def read_cases(path):
    _, *pieces = re.split(r"(?m)^=== (.+)\n", path.read_text(encoding="utf-8"))
    for title, text in zip(pieces[::2], pieces[1::2], strict=True):
        _, *parts = re.split(r"(?m)^--- (\w+)\n", text)
        assert set(parts[::2]) <= {"storage", "adf", "macro", *OUTPUTS}, title
        yield Case(
            title, {name: part.rstrip("\n") for name, part in zip(parts[::2], parts[1::2], strict=True)}
        )


def macro_bodies(name, parameters=(), text="", body=""):
    values = {key: str(value) for key, value in dict(parameters).items()}
    call = macro(name, body and f"<p>{escape(body)}</p>", **{key: escape(v) for key, v in values.items()})
    if text:
        plain = f"<ac:plain-text-body><![CDATA[{text}]]></ac:plain-text-body>"
        call = call.replace("</ac:structured-macro>", f"{plain}</ac:structured-macro>")
        values["__bodyContent"] = text
    given = {"macroParams": {key: {"value": value} for key, value in values.items()}}
    kind, content = ("bodiedExtension", [node("paragraph", body)]) if body else ("extension", [])
    return Body(call, "storage"), _document([node(kind, *content, extensionKey=name, parameters=given)])


def _document(blocks):
    return Body(json.dumps(node("doc", *blocks)), "adf")


def _nodes(content):
    return [_node(each) for each in (content if isinstance(content, list) else [content]) if each is not None]


def _node(short):
    if isinstance(short, str):
        return {"type": "text", "text": short}
    (kind, content), *rest = short.items()
    attrs = dict(rest)
    marks = [{"type": mark} if isinstance(mark, str) else _node(mark) for mark in attrs.pop("marks", [])]
    if kind == "text":
        return {"type": kind, "text": content, "marks": marks}
    return {"type": kind, "attrs": attrs, "content": _nodes(content), "marks": marks}


def _output(name, body):
    if name == "alone":
        text = to_markdown(body.text, body.format)
    else:
        page = render_body(body, DIALECTS.get(name, GITHUB))
        if name == "counted":
            unknown = [f"unknown: {macro} × {count}" for macro, count in page.unknown_macros.items()]
            return "\n".join([*unknown, *(f"unresolved: {link}" for link in page.unresolved_links)])
        text = page.text.removeprefix("# Guide\n").removeprefix("\n")
    return re.sub(r"(?m) +$", lambda spaces: "␣" * len(spaces[0]), text.removesuffix("\n"))


CASES = {
    f"{path.stem}: {case.title}": case for path in sorted(FOLDER.glob("*.txt")) for case in read_cases(path)
}
