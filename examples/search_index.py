"""Keep a full-text index in step with an export, reading only the pages that changed.

    python examples/search_index.py              # export, then update index.sqlite
    python examples/search_index.py some words   # search it

Settings come from the environment and from .env.
"""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from crawler import CrawlerError, Settings, export_space

SCHEMA = "CREATE VIRTUAL TABLE IF NOT EXISTS pages USING fts5(path UNINDEXED, text)"


def put(index: sqlite3.Connection, folder: Path, page_id: str, path: str) -> None:
    _front_matter, _, text = (folder / path).read_text(encoding="utf-8").partition("\n---\n")
    index.execute("REPLACE INTO pages (rowid, path, text) VALUES (?, ?, ?)", (int(page_id), path, text))


def fill(index: sqlite3.Connection, folder: Path) -> int:
    pages = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))["pages"]
    index.execute("DELETE FROM pages")
    for page_id, page in pages.items():
        put(index, folder, page_id, page["local_path"])
    return len(pages)


def update(index: sqlite3.Connection) -> None:
    # Each change is reported once. If this program dies before storing them, the flag stays
    # down and the next run reads the whole folder.
    [in_step] = index.execute("PRAGMA user_version").fetchone()
    index.execute("PRAGMA user_version = 0")
    result = asyncio.run(export_space(settings=Settings.load(crawl={"dry_run": False})))
    folder = Path(result.output_dir)
    changes = [change for change in result.changes if change.kind == "page"]
    with index:
        if in_step:
            for change in changes:
                if change.action == "removed":
                    index.execute("DELETE FROM pages WHERE rowid = ?", (int(change.id),))
                else:
                    put(index, folder, change.id, change.path)
        print(f"Pages updated: {len(changes) if in_step else fill(index, folder)}")
        index.execute("PRAGMA user_version = 1")


def search(index: sqlite3.Connection, words: list[str]) -> None:
    # Quoted, so that a word such as NOT or c++ is not read as query syntax.
    query = " ".join('"' + word.replace('"', '""') + '"' for word in words)
    for [path] in index.execute("SELECT path FROM pages WHERE pages MATCH ? ORDER BY rank LIMIT 10", [query]):
        print(path)


if __name__ == "__main__":
    with closing(sqlite3.connect("index.sqlite")) as database:
        database.execute(SCHEMA)
        try:
            if sys.argv[1:]:
                search(database, sys.argv[1:])
            else:
                update(database)
        except CrawlerError as error:
            sys.exit(str(error))
