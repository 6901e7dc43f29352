"""Asking the real Git what an export committed."""

import subprocess
from typing import NamedTuple

import pytest

from tests.simulator import FLAVOURS

EXPORTER = "confluence-crawler"
on_a_site = pytest.mark.parametrize("flavour", ["cloud"])
both_flavours = pytest.mark.parametrize("flavour", FLAVOURS)


class Commit(NamedTuple):
    id: str
    author: str
    address: str
    time: int
    page_id: str
    version: str
    message: str


class Repository:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments):
        command = ["git", "-c", "user.name=User", "-c", "user.email=user@example.com", *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.folder).decode()

    def log(self, *arguments):
        """Oldest first."""
        trailers = (f"%(trailers:key=Confluence-{key},valueonly,separator=)" for key in ("Page", "Version"))
        form = "%x01".join(["%H", "%an", "%ae", "%at", *trailers, "%B"])
        records = self("log", "-z", "--reverse", f"--format={form}", *arguments).split("\0")[:-1]
        commits = [Commit(*record.split("\x01")) for record in records]
        return [commit._replace(time=int(commit.time)) for commit in commits]

    def versions(self):
        return [(commit.page_id, int(commit.version)) for commit in self.log() if commit.version]

    def files(self):
        return sorted(set(self("ls-files", "-z").split("\0")) - {"", ".git-blame-ignore-revs"})

    def text(self, page, number):
        """What the commit of this version left in the page's file."""
        commit = next(each for each in self.log() if (each.page_id, each.version) == (page.id, str(number)))
        path = self("show", "--format=", "--name-only", "--no-renames", "--diff-filter=AM", commit.id)
        return self("show", f"{commit.id}:{path.strip()}")

    def blame(self, path):
        """The author of each line after the front matter that is not blank."""
        lines = self("blame", "--line-porcelain", path).split("\n")
        authors = [line.removeprefix("author ") for line in lines if line.startswith("author ")]
        texts = [line[1:] for line in lines if line.startswith("\t")]
        start = texts.index("---", 1) + 1
        return {text: author for text, author in zip(texts[start:], authors[start:], strict=True) if text}

    def assert_sound(self):
        assert self("status", "--porcelain") == ""
        self("fsck", "--strict", "--no-dangling")


def in_order_of_time(wiki):
    edits = [(edit.time, page.id, n) for page in wiki.pages() for n, edit in enumerate(page.edits, 1)]
    return [(page_id, number) for _, page_id, number in sorted(edits)]


def interleaved(wiki, pages=2, versions=3):
    """Pages whose versions take turns in time. Version n adds the line `Line n.`"""
    made = [wiki.add_page(f"Page {number + 1}", "Line 1.") for number in range(pages)]
    for _ in range(versions - 1):
        for page in made:
            add_line(wiki, page)
    return made


def add_line(wiki, page, line=None, **details):
    body = page.body if isinstance(page.body, list) else [page.body]
    wiki.edit(page, [*body, line or f"Line {page.version + 1}."], **details)
