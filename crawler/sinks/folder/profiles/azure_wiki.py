"""A wiki of Azure DevOps, in which a file's name is its page's title.

https://learn.microsoft.com/azure/devops/project/wiki/wiki-file-structure
"""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Self
from urllib.parse import quote, unquote

from msgspec.structs import replace

from crawler.hrefs import relative_href
from crawler.markdown import AZURE, render_index
from crawler.model import Node
from crawler.names import MAX_NAME_BYTES, fold, is_device_name, visible
from crawler.sinks.folder.layouts import MAX_DIRECTORY, MAX_PATH, Children, FlatLayout
from crawler.sinks.folder.profiles.base import Contents, FrontMatter, Profile
from crawler.sinks.protocol import SpaceTree
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot

_MEGABYTE = 1 << 20
_LONGEST_PARENT = 80
_SUBPAGES = "[[_TOSP_]]\n"
_IN_FILE_NAME = str.maketrans({" ": "-", **{each: f"%{ord(each):02X}" for each in ':<>*?|-"'}})
# What a title cannot hold becomes a character that looks the same.
_FORBIDDEN = re.compile(r"[/\\#]|%(?=[0-9A-Fa-f]{2})|^\.|\.$")
_LOOKALIKES = {"/": "∕", "\\": "∖", "#": "＃", "%": "％", ".": "․"}
_NOT_SHOWN = (
    "created_at",
    "created_by",
    "confluence_parent_id",
    "attachments",
    "type",
    "labels",
    "properties",
)


class _WikiLayout(FlatLayout, frozen=True):
    """A page's children lie in a directory beside it, until the path would grow too long."""

    @property
    def attachments(self) -> str:
        return f"../.attachments/{self.above}" if self.above else ".attachments/"

    def paths(self, trees: Sequence[SpaceTree], children: Children, previous: Snapshot) -> dict[str, str]:
        below = dict(children)
        tops = [_tops(tree, below) for tree in trees]
        if len(trees) > 1:
            spaces = [_heading(f"space {each.space.id}", each.space.name) for each in trees]
            below |= {space.id: nodes for space, nodes in zip(spaces, tops, strict=True)}
            tops = [spaces]
        # A page that fails keeps its old file, so no other page may take that in the same run.
        holders = {fold(page.local_path): key for key, page in previous.pages.items()}
        given, paths = {"metadata.json", "redirects.json"}, {}
        waiting: deque[tuple[str, Sequence[Node]]] = deque(("", nodes) for nodes in tops)
        while waiting:
            directory, nodes = waiting.popleft()
            room = MAX_PATH - len(f"{self.above}{directory}.md")
            for node in sorted(nodes, key=lambda node: (not node.has_body, len(node.id), node.id)):
                if not (node.has_body or node.id in below):
                    continue
                for name in _names(node.title, min(room, _LONGEST_PARENT) if node.id in below else room):
                    place = fold(directory + name)
                    holder = holders.get(f"{place}.md", node.id) if node.has_body else node.id
                    if holder == node.id and given.isdisjoint((place, f"{place}.md")):
                        break
                given.update((place, f"{place}.md"))
                if node.has_body:
                    paths[node.id] = f"{directory}{name}.md"
                if node.id in below:
                    fits = len(f"{self.above}{directory}{name}/") <= MAX_DIRECTORY
                    waiting.append((f"{directory}{name}/" if fits else directory, below[node.id]))
        return paths


def _tops(tree: SpaceTree, below: dict[str, Sequence[Node]]) -> list[Node]:
    if not tree.posts:
        return list(tree.roots)
    blog = _heading(f"blog {tree.space.id}", "Blog")
    below[blog.id] = tree.posts
    return [*tree.roots, blog]


def _heading(key: str, title: str) -> Node:
    return Node(key, "folder", title, "", None)


def _names(title: str, room: int) -> Iterator[str]:
    """The title as a file's name without `.md`, and then the same with ever higher numbers."""
    title = " ".join(visible(" ".join(title.split())).split()) or "Untitled"
    title = _FORBIDDEN.sub(lambda match: _LOOKALIKES[match[0]], title)
    if is_device_name(fold(start := title.partition(".")[0])):
        title = title.replace(start, f"{start}_", 1)
    for number in count(1):
        ending, kept = f" ({number})" if number > 1 else "", title[:room]
        while True:
            name = (kept + "…" * (kept != title) + ending).translate(_IN_FILE_NAME)
            if len(name.encode("utf-16-le")) <= 2 * room and len(name.encode()) <= MAX_NAME_BYTES:
                break
            kept = kept[:-1].rstrip()
        yield name


def _href(directory: str, path: str, *, start: str) -> str:
    """From the wiki's root. A link names a page as its file does, so `%2D` is not encoded again."""
    path = posixpath.normpath(directory + path)
    if path.startswith(".attachments/"):
        return "/" + relative_href(path, start="")
    return "/" + re.sub(r"%(?![0-9A-F]{2})|[\[\]]", lambda match: quote(match[0]), path.removesuffix(".md"))


class _AzureWiki(Profile, frozen=True):
    def front_matter(self, record: PageRecord) -> FrontMatter:
        """The wiki shows it as a table above the page, so it is kept short."""
        status = "" if record.status == "current" else record.status
        return {**dict.fromkeys(_NOT_SHOWN), "status": status, "tags": record.labels}

    def for_one_space(self, directory: str) -> Self:
        dialect = replace(self.dialect, href=partial(_href, directory))
        return replace(super().for_one_space(directory), dialect=dialect)

    def with_own_files(self, index: str, contents: Contents) -> dict[str, str]:
        """The wiki lists its pages itself. It needs their order, and a page for each directory."""
        files = {
            f"{name}.md": f"{render_index(space.name, (), self.dialect)}\n{_SUBPAGES}"
            for space, name in contents.directories.items()
        }
        branches = (branch for each in contents.listings for branch in (*each.pages, *each.posts))
        pages = [unquote(branch.href) for branch in branches if branch.href and "://" not in branch.href]
        orders: dict[str, dict[str, None]] = defaultdict(dict)
        for path in (*files, *pages):
            directory = ""
            for name in path.removesuffix(".md").split("/"):
                orders[directory][name] = None
                files.setdefault(f"{directory}{name}.md", _SUBPAGES)
                directory += f"{name}/"
        for path in pages:
            files.pop(path, None)
        return files | {f"{directory}.order": "\n".join(names) + "\n" for directory, names in orders.items()}

    def shows_title(self, path: str, text: str, title: str) -> bool:
        return posixpath.basename(path) == f"{title.translate(_IN_FILE_NAME)}.md"


PROFILE = _AzureWiki(
    "azure-wiki",
    _WikiLayout(),
    replace(AZURE, href=partial(_href, "")),
    publishes=True,
    largest_page=18 * _MEGABYTE,
    largest_attachment=19 * _MEGABYTE,
)
