"""Front matter."""

import pytest
import yaml

from crawler.markdown import front_matter


def test_front_matter_is_readable_utf8():
    fields = {
        "title": 'Отчёт: "итоги"',
        "id": "7",
        "version": 3,
        "draft": False,
        "tags": ["a"],
        "aliases": [],
    }
    assert front_matter(fields).splitlines() == [
        "---",
        'title: "Отчёт: \\"итоги\\""',
        'id: "7"',
        "version: 3",
        "draft: false",
        "tags:",
        '  - "a"',
        "aliases: []",
        "---",
    ]


@pytest.mark.parametrize(
    "title", ["", "no", "1e3", " a: #b ", "a\n---\nb", "\\n\t\x1b\x85\u2028\ufeff", "😀"]
)
def test_any_title_comes_back_from_yaml(title):
    fields = {"title": title, "aliases": [title]}
    assert yaml.safe_load(front_matter(fields).removesuffix("---\n")) == fields
