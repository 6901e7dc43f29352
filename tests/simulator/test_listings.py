"""Paging and search, sound and faulty."""

import json

import pytest

from tests.simulator import FLAVOURS, Caps, Wiki
from tests.simulator.visitor import visit

TITLES = [f"Page {number}" for number in range(7)]
SEARCH = "/rest/api/content/search"
PAGES = "space = eng and type = page order by created"


@pytest.fixture
def wiki():
    wiki = Wiki()
    for title in TITLES:
        wiki.add_page(title, labels=["old"])
    return wiki


@pytest.mark.parametrize(
    ("flavour", "path", "query"),
    [
        ("cloud", "/api/v2/pages", {}),
        ("datacenter", "/rest/api/content", {"spaceKey": "ENG"}),
        ("datacenter", "/rest/api/content/scan", {"spaceKey": "ENG"}),
        *((flavour, SEARCH, {"cql": PAGES}) for flavour in FLAVOURS),
    ],
)
async def test_batches_are_capped_and_together_hold_every_row(wiki, flavour, path, query):
    async with visit(wiki, flavour, caps=Caps.of(3), context_path="/confluence") as visitor:
        batches = await visitor.batches(path, limit=250, **query)

    assert [[row["title"] for row in batch] for batch in batches] == [TITLES[:3], TITLES[3:6], TITLES[6:]]


async def test_a_cursor_outlives_a_deletion_but_not_the_loss_of_its_plus(wiki):
    async with visit(wiki) as visitor:
        first = (await visitor.get("/api/v2/pages", limit=2, sort="-id")).body
        wiki.delete(wiki.find("Page 5"))
        assert [row["title"] for row in (await visitor.follow(first))["results"]] == ["Page 4", "Page 3"]
        spoiled = first["_links"]["next"].replace("+", "%20")
        assert (await visitor.get(visitor.site.origin + spoiled)).status == 400


async def test_v2_lists_archived_pages_unless_told_and_search_only_when_told(wiki):
    wiki.archive(wiki.find("Page 0"))
    wiki.trash(wiki.find("Page 6"))
    context = json.dumps({"contentStatuses": ["current", "archived"]})
    async with visit(wiki) as visitor:
        assert await visitor.titles("/api/v2/pages") == TITLES[:6]
        assert await visitor.titles("/api/v2/pages", status="current") == TITLES[1:6]
        assert await visitor.titles(SEARCH, cql=PAGES) == TITLES[1:6]
        assert await visitor.titles(SEARCH, cql=PAGES, cqlcontext=context) == TITLES[:6]
        assert (await visitor.get(f"/api/v2/pages/{wiki.find('Page 6').id}")).body["status"] == "trashed"


async def test_data_center_paging_quirks(wiki):
    async with visit(wiki, "datacenter", caps=Caps.of(3)) as visitor:
        quirks = visitor.site.quirks
        quirks.silent_caps = quirks.wrong_start = quirks.endless_next = quirks.next_cursor_only = True
        first = (await visitor.get("/rest/api/content", limit=50)).body
        beyond = await visitor.follow(first)
        scanned = (await visitor.get("/rest/api/content/scan")).body
        resumed = (await visitor.get("/rest/api/content/scan", cursor=scanned["nextCursor"])).body
        quirks.no_scan = True
        assert (await visitor.get("/rest/api/content/scan")).status == 404

    assert (first["limit"], first["size"], beyond["start"], beyond["size"]) == (50, 3, 50, 3)
    assert "next" in beyond["_links"]
    assert "next" not in scanned["_links"]
    assert resumed["results"][0]["title"] == "Page 3"


@pytest.mark.parametrize(
    ("cql", "titles"),
    [
        ('title in ("Page 1", "page 2") ORDER BY created DESC', ["Page 2", "Page 1"]),
        ("(id = 100002 or id = 100003) and title != 'Page 0'", ["Page 1"]),
        ('space = "NO \\"SUCH\\" SPACE"', []),
        ("type not in (page)", []),
    ],
)
async def test_cql_selects(wiki, cql, titles):
    async with visit(wiki) as visitor:
        assert await visitor.titles(SEARCH, cql=cql) == titles


@pytest.mark.parametrize(
    "cql", ["", "status = current", "space = ~me", "type = pages", "id in (1", 'space = "A" B']
)
async def test_bad_cql_is_a_400(wiki, cql):
    async with visit(wiki) as visitor:
        assert (await visitor.get(SEARCH, cql=cql)).status == 400


async def test_short_and_empty_batches_still_reach_the_end(wiki):
    async with visit(wiki) as visitor:
        visitor.site.search.short_batches = visitor.site.search.empty_batches = True
        batches = await visitor.batches(SEARCH, cql=PAGES, limit=6)

    assert list(map(len, batches)) == [0, 4, 0, 3]


async def test_a_frozen_index_has_old_rows_and_true_flags_until_it_catches_up(wiki):
    page = wiki.find("Page 0")

    async def seen():
        rows = await visitor.rows(
            SEARCH, cql="space = ENG order by created", expand="metadata.labels,childTypes.all"
        )
        return (
            len(rows),
            rows[0]["metadata"]["labels"]["results"][0]["name"],
            rows[0]["childTypes"]["comment"]["value"],
        )

    async with visit(wiki) as visitor:
        visitor.site.search.freeze(wiki)
        wiki.set_labels(page, "new")
        wiki.comment(page)
        assert await seen() == (7, "old", True)
        visitor.site.search.catch_up()
        assert await seen() == (8, "new", True)


async def test_search_can_leave_out_rows_replies_and_expansions(wiki):
    page = wiki.find("Page 0")
    root, hidden = wiki.comment(page), wiki.comment(page)
    wiki.reply(root)
    async with visit(wiki) as visitor:
        search = visitor.site.search
        search.hide(hidden)
        search.omit_replies, search.omit_expansions = True, {"container"}
        [row] = await visitor.rows(SEARCH, cql="type = comment", expand="container.space,version")
        search.bare_next = True
        paged = await visitor.rows(SEARCH, cql=PAGES, expand="version", limit=1)

    assert (row["id"], "container" in row, "version" in row) == (root.id, False, True)
    assert ["version" in row for row in paged] == [True] + [False] * 6
