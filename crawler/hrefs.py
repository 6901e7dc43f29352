"""Links from one file of an export to another."""

import re
from urllib.parse import quote

_NEEDS_QUOTING = re.compile(r"[^\w./~-]")


def relative_href(path: str, *, start: str) -> str:
    """From the file `start` to `path`. Both are relative to the same folder."""
    here, there = start.split("/")[:-1], path.split("/")
    shared = 0
    for ours, theirs in zip(here, there[:-1], strict=False):
        if ours != theirs:
            break
        shared += 1
    return "../" * (len(here) - shared) + _encoded("/".join(there[shared:]))


def rebased(href: str | None, *, start: str, prefix: str = "") -> str | None:
    """As `relative_href` for a path; an address, or none, stays as it is."""
    return relative_href(prefix + href, start=start) if href and "://" not in href else href


def from_top(directory: str, path: str) -> str:
    """A path in one space of a whole site, as seen from the top of the export. `../` leads there."""
    return path[3:] if directory and path.startswith("../") else directory + path


def _encoded(path: str) -> str:
    """Letters of any script stay readable."""
    return _NEEDS_QUOTING.sub(lambda match: quote(match[0]), path)
