"""A user's program, which `make lint` checks with strict mypy. It is never run.

Each `type: ignore` marks a mistake that must be reported: mypy fails on one that it does not need.
"""

import crawler
from crawler import Page  # type: ignore[attr-defined]  # noqa: F401

misspelt = crawler.fetch_pag  # type: ignore[attr-defined]
