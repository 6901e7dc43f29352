"""`stream`: one JSON line for each item, delivered once it is flushed."""

import json
import os
import sys

import pytest


def items_of(out):
    return {item["id"]: item for item in map(json.loads, out.splitlines())}


def test_each_kind_of_item_is_a_line_and_a_failure_sets_the_exit_code(wiki, site, run):
    home, guide, notes = map(wiki.find, ("Home", "Guide", "Notes"))
    code, out, _ = run("stream", "--state", "index.state")
    assert (code, items_of(out).keys(), os.listdir()) == (0, {home.id, guide.id, notes.id}, ["index.state"])
    wiki.set_labels(home, "howto")
    wiki.trash(notes)
    wiki.edit(guide, "New words.")
    site.break_body(guide)
    code, out, err = run("stream", "ENG", "--state", "index.state", "--json")
    items = items_of(out)
    assert (items[home.id]["kind"], items[home.id]["changed"]) == ("page", ["labels"])
    assert items[notes.id] == {"kind": "removed", "id": notes.id, "space_key": "ENG"}
    assert (items[guide.id]["kind"], items[guide.id]["readers"]) == ("failed", items[home.id]["readers"])
    assert (code, len(items)) == (4, 3) and guide.id in err


def test_a_closed_pipe_ends_it_quietly_and_delivers_nothing(site, run, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run("stream", "--state", "index.state", "-q") == (0, "", "")
    assert len(items_of(run("stream", "--state", "index.state").out)) == 3


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["ENG", "--state", "index.state"], "--state is for stream"),
        (["stream", "--state", ""], "--state is empty"),
        (["stream", "-o", "wiki"], "> FILE"),
        (["stream", "--history"], "for a folder"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(run, arguments, advice):
    code, out, err = run(*arguments)
    assert (code, out) == (2, "") and advice in err
