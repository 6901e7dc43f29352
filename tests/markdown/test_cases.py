"""The readable cases, and the version number that follows their output."""

import hashlib
import json
from typing import get_args

import pytest

from crawler.markdown import RENDERER_VERSION
from crawler.markdown.expansion import _EXPANDERS
from crawler.markdown.macros import MACROS
from crawler.markdown.tree import Node
from tests.markdown.casebook import CASES, macro_bodies
from tests.markdown.wiki import render_body

DIGESTS = {1: "ed72cb015fe9097b", 2: "ddd2117117d27721", 3: "3ed284b8b48c2e95"}
"""By renderer version. Add a row for a new version; change a released one only for a new case."""


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(case):
    bodies = list(case.bodies())
    assert bodies and len(case.expected()) > 1
    for body in bodies:
        assert case.actual(body) == case.expected(), body.format


def test_changed_output_needs_a_new_renderer_version():
    outputs = json.dumps([case.expected() for case in CASES.values()], sort_keys=True)
    digest = hashlib.sha256(outputs.encode()).hexdigest()[:16]
    advice = "Raise RENDERER_VERSION, so that exports render their pages again, and add it to DIGESTS."
    assert DIGESTS.get(RENDERER_VERSION) == digest, advice


@pytest.mark.parametrize("name", MACROS)
def test_every_macro_keeps_its_body(name):
    for parameters in ({}, {"": "Loop", "name": "flow", "labels": "ops", "url": "https://example.com/"}):
        for body in macro_bodies(name, parameters, body="Every word"):
            assert "Every word" in render_body(body).text


def test_every_kind_of_node_can_be_expanded():
    assert set(_EXPANDERS) == set(get_args(Node))
