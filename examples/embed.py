"""Export spaces from inside an async program, side by side, each into a folder of its own.

    python examples/embed.py ENG OPS

The site and the credentials come from the environment.
"""

import asyncio
import sys

from crawler import Confluence, CrawlerError, Settings


async def export(site: Confluence, key: str) -> bool:
    try:
        result = await site.export_space(key, f"wiki/{key}")
    except CrawlerError as error:
        print(f"{key}: {error}", file=sys.stderr)
        return False
    print(f"{key}: {result.counts.pages} pages, {len(result.changes)} changes")
    for problem in (*result.failures, *result.warnings):
        print(f"{key}: {problem.kind}: {problem.message}", file=sys.stderr)
    return result.complete


async def main(keys: list[str]) -> int:
    # One client, so the exports share its sign-in and its rate limit.
    async with Confluence(Settings(attachments={"max_size_mb": 20})) as site:
        complete = await asyncio.gather(*(export(site, key) for key in keys))
    return 0 if all(complete) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])) if sys.argv[1:] else __doc__)
