"""The simulator's replies against Atlassian's specs and the recorded replies."""

import json
from functools import cache

import pytest
from jsonschema_rs import Draft4Validator

from tests.demo import demo_wiki
from tests.simulator import SCOPES, SHARED, Access, Caps, Wiki
from tests.simulator.visitor import visit

V1, V2, DATACENTER = "cloud-v1", "cloud-v2", "dc-10.0.3"
BODY = {"body-format": "atlas_doc_format"}
EXPAND = {
    "expand": "space,version,history,ancestors,container,body.storage,metadata.labels,childTypes.all,"
    "extensions.inlineProperties,extensions.resolution,restrictions.read.restrictions.user,"
    "restrictions.read.restrictions.group"
}
SEARCH = {"cql": "space = TRACK order by created", "limit": 50, **EXPAND}
# Recorded replies hold null here, although the specs forbid it.
RECORDED_AS_NULL = {"parentId", "parentType", "description", "icon"}

# The spec, the path as it has it, which item fills in {id}, and the query.
ROUTES = [
    (V2, "/spaces", None, {"keys": "TRACK"}),
    (V2, "/spaces/{id}", "space", {}),
    (V2, "/spaces/{id}/permissions", "space", {}),
    (V2, "/spaces/{id}/pages", "space", {"sort": "id", "limit": 5, **BODY}),
    (V2, "/spaces/{id}/blogposts", "space", BODY),
    (V2, "/pages", None, {"body-format": "storage"}),
    (V2, "/blogposts", None, BODY),
    (V2, "/pages/{id}", "discussed", {"include-labels": "true", **BODY}),
    (V2, "/blogposts/{id}", "blogpost", BODY),
    *((V2, f"/{kind}s/{{id}}", kind, {}) for kind in ("folder", "whiteboard", "database", "embed")),
    (V2, "/pages/{id}/descendants", "page", {"depth": 10}),
    (V2, "/folders/{id}/descendants", "folder", {}),
    (V2, "/pages/{id}/ancestors", "discussed", {}),
    (V2, "/pages/{id}/labels", "discussed", {}),
    (V2, "/pages/{id}/versions", "illustrated", BODY),
    (V2, "/blogposts/{id}/versions", "blogpost", BODY),
    (V2, "/pages/{id}/attachments", "illustrated", {}),
    (V2, "/blogposts/{id}/attachments", "blogpost", {}),
    (V2, "/blogposts/{id}/footer-comments", "blogpost", BODY),
    (V2, "/pages/{id}/footer-comments", "discussed", BODY),
    (V2, "/pages/{id}/inline-comments", "discussed", {"resolution-status": "open,resolved", **BODY}),
    *(
        (V2, path, item, BODY)
        for place in ("footer", "inline")
        for path, item in (
            (f"/{place}-comments/{{comment-id}}", place),
            (f"/{place}-comments/{{id}}/children", place),
            (f"/{place}-comments/{{id}}/versions", place),
        )
    ),
    (V2, "/attachments", None, {"sort": "created-date"}),
    (V2, "/footer-comments", None, BODY),
    (V2, "/inline-comments", None, BODY),
    (V2, "/users-bulk", None, {}),
    (V1, "/wiki/rest/api/user/current", None, {}),
    (V1, "/wiki/rest/api/user/memberof", None, {"accountId": Wiki().author.account_id}),
    (V1, "/wiki/rest/api/content/{id}/history/{version}/macro/id/{macroId}/convert/{to}", "discussed", {}),
    (V1, "/wiki/rest/api/content/search", None, SEARCH),
    (V1, "/wiki/rest/api/search", None, {"cql": "type = attachment", "limit": 1}),
    (V1, "/wiki/rest/api/content/{id}/restriction/byOperation/{operationKey}", "discussed", {}),
    (DATACENTER, "/rest/api/space", None, {"spaceKey": "TRACK"}),
    (DATACENTER, "/rest/api/space/{spaceKey}", None, {"expand": "homepage"}),
    (DATACENTER, "/rest/api/content", None, {"spaceKey": "TRACK", **EXPAND}),
    (DATACENTER, "/rest/api/content/scan", None, {"spaceKey": "TRACK", "limit": 5, **EXPAND}),
    (DATACENTER, "/rest/api/content/scan", None, {"spaceKey": "TRACK", "type": "comment", **EXPAND}),
    (DATACENTER, "/rest/api/content/search", None, SEARCH),
    (DATACENTER, "/rest/api/content/{id}", "discussed", EXPAND),
    (DATACENTER, "/rest/api/content/{id}/child/comment", "discussed", {"depth": "all", **EXPAND}),
    (DATACENTER, "/rest/api/content/{id}/label", "discussed", {}),
    (DATACENTER, "/rest/api/content/{id}/restriction/byOperation/{operationKey}", "discussed", {}),
    (DATACENTER, "/rest/api/user", None, {"username": "user1"}),
    (DATACENTER, "/rest/api/user/memberof", None, {"username": "user1"}),
    (DATACENTER, "/rest/api/user/current", None, {}),
    (DATACENTER, "/rest/api/server-information", None, {}),
]
CLOUD_ROUTES = [route for route in ROUTES if route[0] != DATACENTER]


@cache
def load_spec(name):
    spec = json.loads((SHARED / "specs" / f"{name}.openapi.json").read_bytes())
    # Rows of v2 lists may hold nothing undeclared. The inline properties have recorded extras.
    for title, schema in spec["components"]["schemas"].items():
        if name == V2 and not title.endswith(("Single", "Links", "InlineCommentProperties")):
            schema.setdefault("additionalProperties", False)
    return spec


def operation(spec, path):
    methods = load_spec(spec)["paths"][path]
    return methods.get("get") or methods["post"]


def without_recorded_nulls(body):
    def prune(fields):
        fields.pop("ncsStepVersion", None)  # Recorded, though the spec lacks it.
        if "properties" not in fields:
            fields.pop("resolutionStatus", None)  # Recorded on footer comments, though the spec lacks it.
        return {
            key: value for key, value in fields.items() if value is not None or key not in RECORDED_AS_NULL
        }

    return json.loads(json.dumps(body), object_hook=prune)


@pytest.fixture
def wiki():
    wiki = demo_wiki()
    wiki.add_database("Depots", parent=wiki.all("page")[0])
    wiki.add_embed("Dashboard", parent=wiki.all("page")[0])
    wiki.attach(wiki.all("blogpost")[0], "calendar.ics")
    wiki.comment(wiki.all("blogpost")[0])
    wiki.restrict(wiki.find("Roll back a release"), "group")
    wiki.restrict(wiki.find("Architecture"), "user")
    return wiki


async def request(visitor, base, spec, path, item, query):
    wiki = visitor.site.wiki
    named = {
        "space": wiki.spaces[0],
        "discussed": wiki.find("Roll back a release"),
        "illustrated": wiki.content[wiki.all("attachment")[0].page_id],
        "footer": wiki.all("comment")[0],
        "inline": next(comment for comment in wiki.all("comment") if comment.inline),
    }
    item_id = item and (named.get(item) or wiki.all(item)[0]).id
    fields = {"id": item_id, "comment-id": item_id, "operationKey": "read", "spaceKey": "TRACK"}
    path = path.format(**fields, version=1, macroId="m", to="export_view")
    url = base + "/wiki/api/v2" * (spec == V2) + path
    send = {"accountIds": list(wiki.users)} if path == "/users-bulk" else None
    return await visitor.get(url, send, **query)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{route[0]} {route[1]}")
async def test_a_reply_fits_its_schema(shared, wiki, route):
    spec, path = route[:2]
    async with visit(wiki, "datacenter" if spec == DATACENTER else "cloud") as visitor:
        answer = await request(visitor, visitor.site.origin, *route)

    assert answer.status == 200
    assert answer.body.get("results", answer.body)
    schema = operation(spec, path)["responses"]["200"]["content"]["application/json"]["schema"]
    validator = Draft4Validator({"allOf": [schema], "components": load_spec(spec)["components"]})
    assert [error.message for error in validator.iter_errors(without_recorded_nulls(answer.body))] == []


async def test_each_cloud_route_demands_the_scope_that_the_spec_names(shared, wiki):
    async with visit(wiki, access=Access(scopes=SCOPES)) as visitor:
        site = visitor.site
        for route in CLOUD_ROUTES:
            needed = frozenset(operation(*route[:2])["x-atlassian-oauth2-scopes"][-1]["scopes"])
            for site.access.scopes, status in ((needed, 200), (SCOPES - needed, 401)):
                assert (await request(visitor, site.api_url, *route)).status == status, route


def shape(value, path=""):
    """Every path to a value that is not null, with the value's type."""
    if isinstance(value, dict):
        return {entry for key, inner in value.items() for entry in shape(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {entry for inner in value for entry in shape(inner, f"{path}[]")}
    return set() if value is None else {(path, type(value).__name__)}


@pytest.mark.parametrize(
    ("recording", "route"),
    [
        ("t2c-v2-spaces", (V2, "/spaces", None, {})),
        ("qp-v2-page-1911652402", (V2, "/pages/{id}", "discussed", BODY)),
        ("t2c-v2-page-attachments", (V2, "/pages/{id}/attachments", "illustrated", {})),
        ("t2c-v2-page-labels", (V2, "/pages/{id}/labels", "discussed", {})),
        ("toyota-dc-page", (DATACENTER, "/rest/api/content/{id}", "discussed", {"expand": "body.storage"})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_reply_holds_nothing_that_the_recorded_one_lacks(shared, wiki, recording, route):
    recorded = json.loads((shared / "corpus" / "recorded" / f"{recording}.json").read_bytes())
    wiki.find("Roll back a release").position = None
    async with visit(wiki, "datacenter" if route[0] == DATACENTER else "cloud", caps=Caps.of(1)) as visitor:
        answer = await request(visitor, visitor.site.origin, *route)

    assert answer.status == 200
    assert shape(answer.body) - shape(recorded["response"]["body"]) == set()


async def test_built_bodies_are_valid_adf(shared, wiki):
    validator = Draft4Validator(json.loads((shared / "specs" / "adf-full.json").read_bytes()))
    async with visit(wiki) as visitor:
        rows = await visitor.rows("/api/v2/pages", **BODY)

    assert len(rows) == len(wiki.all("page"))
    for row in rows:
        assert validator.is_valid(json.loads(row["body"]["atlas_doc_format"]["value"])), row["title"]
