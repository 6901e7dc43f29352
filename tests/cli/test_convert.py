"""`convert`, on files as people save them and in a pipe."""

import json
import os
import subprocess
from pathlib import Path

import pytest

STORAGE = (
    '<h2>Café</h2>\n<ac:structured-macro ac:name="code"><ac:plain-text-body><![CDATA[a\n\tb]]>'
    "</ac:plain-text-body></ac:structured-macro>\n"
)
MARKDOWN = "## Café\n\n```\na\n\tb\n```\n"
ADF = {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Hello"}]}]}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_either_format_is_recognised_however_it_was_saved(run, monkeypatch, encoding, newline):
    monkeypatch.setenv("CRAWLER_CONCURRENCY", "no settings are read")
    Path("a").write_text(STORAGE, encoding, newline=newline)
    Path("b").write_text("\n" + json.dumps(ADF, indent=2), encoding, newline=newline)
    assert [run("convert", "a"), run("convert", "b")] == [(0, MARKDOWN, ""), (0, "Hello\n", "")]


def test_rendered_html_is_known_by_its_name_or_its_start(run):
    Path("part.html").write_text("<p>Words</p><script>go()</script>")
    Path("whole").write_text('<!DOCTYPE html><p>Menu</p><div id="main-content">Words</div>')
    assert run("convert", "part.html") == run("convert", "whole") == (0, "Words\n", "")


def test_the_format_can_be_given(run):
    Path("body").write_text("{name} is text")
    assert run("convert", "body", "--format", "storage") == (0, "{name} is text\n", "")


@pytest.mark.parametrize(
    ("arguments", "content", "code", "advice"),
    [
        (["convert"], b"", 2, "one file"),
        (["convert", "absent"], b"", 2, "Cannot read absent"),
        (["convert", "."], b"", 2, "Cannot read ."),
        (["convert", "body"], b"{name}", 1, "try storage"),
        (["convert", "body"], b'{"id": "1"}', 1, "not an ADF document"),
        (["convert", "body"], b"<p>caf\xe9</p>", 1, "save it as UTF-8"),
        (["ENG", "--format", "adf"], b"", 2, "--format is for convert"),
        (["convert", "body", "-o", "page.md"], b"", 2, "`> FILE`"),
        (["page", "12", "-o", "page.md"], b"", 2, "`> FILE`"),
        (["convert", "absent", "-o", "-"], b"", 2, "Cannot read absent"),
        (["ENG", "-o", "-"], b"", 2, "`page URL`"),
    ],
)
def test_a_mistake_is_one_line(run, arguments, content, code, advice):
    Path("body").write_bytes(content)
    outcome = run(*arguments)
    [line] = outcome.err.splitlines()
    assert (outcome.code, outcome.out) == (code, "")
    assert advice in line
    assert os.listdir() == ["body"]


def test_in_a_pipe_it_writes_utf8_and_ends_quietly_when_the_reader_leaves(start, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    process = start("convert", "-", stdin=subprocess.PIPE)
    process.stdin.write((STORAGE + f"<p>{'long ' * 40_000}</p>").encode())
    process.stdin.close()
    assert process.stdout.readline() == "## Café\n".encode()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)
