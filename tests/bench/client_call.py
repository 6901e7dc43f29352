"""A program that makes one kind of call on a client, and writes down the pages that it got or wrote.

Usage: python -m tests.bench.client_call fetch|folder|stream FOLDER IDS_FILE [ID ...]
"""

import asyncio
import sys
from pathlib import Path

from crawler import Confluence


async def main(call, folder, ids_path, *ids):
    async with Confluence() as site:
        if call == "fetch":
            found = await asyncio.gather(*map(site.fetch_page, ids))
        elif call == "folder":
            result = await site.export_space(None, folder, only=ids or None)
            found = [change for change in result.changes if change.kind == "page"]
        else:
            async with site.stream_pages(state=Path(folder, "state"), only=ids or None) as items:
                with open(ids_path, "w") as file:
                    async for batch in items.batches(64):
                        file.writelines(f"{item.id}\n" for item in batch)
            return
    Path(ids_path).write_text("".join(f"{each.id}\n" for each in found))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
