"""Turn an export's redirects.json into an nginx map, so that old bookmarks lead to the new site.

    python examples/nginx_redirects.py output > /etc/nginx/conf.d/confluence-map.conf

The map sets $confluence_redirect to a path on the new site, or to nothing. docs/migrate.md shows the
server block that uses it.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import quote, unquote

# What follows the id is ignored, as Confluence ignores it: a bookmark may hold an earlier title.
BY_ID = r"/spaces/[^/]+/(?:pages|blog(?:/\d{4}/\d\d/\d\d)?)/(\d+)(?:/|$)"

TEMPLATE = """\
map_hash_max_size {max_size};
map_hash_bucket_size {bucket_size};

# One spelling for a request, whatever its encoding and its other parameters.
map $uri $confluence_address {{
    default $uri;
    {by_id} "pageId=$1";
    "~/pages/(?:viewpage|releaseview)\\\\.action$" $confluence_query;
    "~^(.+)/$" $1;
}}

map $arg_pageId $confluence_query {{
    default "pageId=$arg_pageId";
    "" "spaceKey=$arg_spaceKey&title=$arg_title";
}}

map $confluence_address $confluence_redirect {{
{entries}
}}
"""


def spellings(address: str) -> set[str]:
    """What $confluence_address is for a request to this address."""
    path, _, query = address.partition("?")
    if query:
        return {query}
    if by_id := re.search(BY_ID, path):
        return {f"pageId={by_id[1]}"}
    return {re.sub("/+", "/", unquote(form)).rstrip("/") for form in (path, path.replace("+", " "))}


def new_path(address: str, path: str, *, is_site: bool) -> str:
    if is_site:
        path = path.removeprefix("docs/")
        if "/download/attachments/" not in address:
            path = re.sub(r"(/index)?\.md$", "/", path)
    return quote(f"/{path}")


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def read_targets(folder: Path) -> dict[str, str]:
    """The new path for each spelling. In a whole-site folder, each space has its own redirects.json."""
    is_site = (folder / "mkdocs.yml").exists() or any(folder.glob("docusaurus.config.*"))
    of_spaces = sorted(folder.glob("docs/*/redirects.json" if is_site else "*/redirects.json"))
    return {
        spelling: new_path(address, path, is_site=is_site)
        for file in of_spaces or [folder / "redirects.json"]
        for address, path in json.loads(file.read_bytes()).items()
        for spelling in sorted(spellings(address))
    }


def nginx_map(targets: dict[str, str]) -> str:
    # nginx ignores case in a plain key. Tiny links differ by case, and the names of two files may.
    in_any_case = Counter(key.lower() for key in targets)
    entries = []
    for key, path in targets.items():
        minds_case = "/x/" in key or in_any_case[key.lower()] > 1
        entries.append(f"    {quoted(f'~^{re.escape(key)}$' if minds_case else key)} {path};")
    longest = max((len(key.encode()) for key in targets), default=0)
    return TEMPLATE.format(
        max_size=max(2048, 4 * len(targets)),
        bucket_size=max(1024, 2 * longest),
        by_id=quoted(f"~{BY_ID}"),
        entries="\n".join(entries),
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        found = read_targets(Path(sys.argv[1]))
    except FileNotFoundError as error:
        sys.exit(
            f"{error.filename} is missing. Export into {sys.argv[1]} with CRAWLER_OUTPUT_REDIRECTS=true."
        )
    sys.stdout.buffer.write(nginx_map(found).encode())
