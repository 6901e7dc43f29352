"""Export spaces from inside an async program, side by side, each into a folder of its own.

    python examples/embed.py ENG OPS

The site and the credentials come from the environment.
"""

import asyncio
import sys

from crawler import CrawlerError, Settings, export_space


async def export(key: str, settings: Settings) -> bool:
    try:
        result = await export_space(key, f"wiki/{key}", settings=settings)
    except CrawlerError as error:
        print(f"{key}: {error}", file=sys.stderr)
        return False
    print(f"{key}: {result.counts.pages} pages, {len(result.changes)} changes")
    for problem in (*result.failures, *result.warnings):
        print(f"{key}: {problem.kind}: {problem.message}", file=sys.stderr)
    return result.complete


async def main(keys: list[str]) -> int:
    # The rate limit holds for one export, so exports that run together share it out.
    rate = max(Settings().crawl.rate_limit_rpm // len(keys), 1)
    settings = Settings(crawl={"rate_limit_rpm": rate}, attachments={"max_size_mb": 20})
    complete = await asyncio.gather(*(export(key, settings) for key in keys))
    return 0 if all(complete) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])) if sys.argv[1:] else __doc__)
