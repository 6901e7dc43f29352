"""A user's program, which `make lint` checks with strict mypy. It is never run.

Each `type: ignore` marks a mistake that must be reported: mypy fails on one that it does not need.
"""

import crawler
from crawler import Settings


def mistakes() -> None:
    from crawler import Page  # type: ignore[attr-defined]

    print(Page, crawler.fetch_pag)  # type: ignore[attr-defined]
    Settings(crawl={"concurency": 4})  # type: ignore[arg-type]
    Settings.load(crawl={"concurrency": "many"})  # type: ignore[arg-type]
    Settings(crawls={"concurrency": 4})  # type: ignore[call-arg]
