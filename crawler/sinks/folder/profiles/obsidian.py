"""An Obsidian vault."""

import re

from crawler.markdown import OBSIDIAN
from crawler.sinks.folder.layouts import NestedLayout
from crawler.sinks.folder.profiles.base import FrontMatter, Profile
from crawler.state.records import PageRecord


class _Obsidian(Profile, frozen=True):
    def front_matter(self, record: PageRecord) -> FrontMatter:
        # A tag has letters, digits, `_`, `-` and `/`, and not only digits.
        tags = (re.sub(r"[^\w/-]", "-", label) for label in record.labels)
        return {"aliases": [record.title], "tags": [f"_{tag}" if tag.isdecimal() else tag for tag in tags]}


# Obsidian shows file names, so a parent is named like its folder rather than `index`.
PROFILE = _Obsidian("obsidian", NestedLayout(parent_file="{name}"), OBSIDIAN)
