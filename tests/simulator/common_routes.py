"""The routes that Cloud and Data Center share: search, identity, restrictions and signed downloads."""

import json
from functools import partial

from . import cql
from .exchange import Refusal, Reply, Routes
from .links import timestamp, web_link
from .paging import ORDERS, by_cursor, by_offset, read_cursor, v1_envelope
from .permissions import EVERY_ACCOUNT
from .v1_rows import Rows, expansions, group

SIGNATURE = "signed-9f27c1d4"
DATACENTER_TYPES = ("page", "blogpost", "comment", "attachment")

routes = Routes()


@routes.add("user", "/rest/api/user/current", scope="content-details")
def current_user(call):
    return Rows(call).user(call.wiki.author if call.signed_in else None)


@routes.add(
    "restriction", "/rest/api/content/<id>/restriction/byOperation/<operation>", scope="content-details"
)
def restriction(call):
    wanted = expansions(call.values("expand") or ["restrictions.user", "restrictions.group"])
    window = {"start": call.number("start", 0), "limit": call.number("limit", 100)}
    names = wanted.get("restrictions", {})
    return Rows(call).restriction(call.record(), names, call.params["operation"], **window)


@routes.add("groups", "/rest/api/user/memberof", scope="user group")
def groups(call):
    cloud = call.simulator.cloud
    names = {"accountId": "account_id"} if cloud else {"key": "key", "username": "username"}
    for user in call.wiki.users.values():
        if any(call.query.get(name) == getattr(user, field) for name, field in names.items()):
            found = [EVERY_ACCOUNT, *user.groups]
            return by_offset(call, found, partial(group, cloud=cloud), call.simulator.caps.names, default=200)
    raise Refusal(404, "No user found")


def rendered(call, macro_id):
    """An app that declares no export form gives nothing."""
    return {"value": call.simulator.wiki.rendered.get(macro_id, ""), "representation": "export_view"}


@routes.add("login", r"/login\.action", public=True)
def login(call):
    return Reply.html('<form method="post"><input name="os_username"><input type="password"></form>')


def chosen_spaces(call, ids, keys):
    """Which status a list has by default is not documented, so here it leaves the archived spaces out."""
    wiki, status = call.wiki, call.query.get("status", "current")
    if status not in ("current", "archived"):
        raise Refusal(400, "status must be current or archived")
    found = wiki.spaces
    if keys:
        found = sorted(filter(None, {*map(wiki.space, keys)}), key=lambda each: int(each.id))
    return [each for each in found if each.status == status and (not ids or each.id in ids)]


def _statuses(call):
    try:
        return tuple(json.loads(call.query.get("cqlcontext", "{}")).get("contentStatuses", ["current"]))
    except (ValueError, AttributeError):
        raise Refusal(400, "Could not parse cqlcontext") from None


def _hits(call, wiki, query, *, archived_spaces=False):
    site, statuses = call.simulator, _statuses(call)
    index = site.search

    def indexed(record):
        # Whether what hangs on an archived page can be found is not known, so here it cannot.
        page = wiki.content.get(getattr(record, "page_id", None))
        return (
            record.status in statuses
            and (archived_spaces or record.space.status == "current")
            and (page is None or page.status == "current")
            and (site.cloud or record.type in DATACENTER_TYPES)
            and record.id not in index.hidden
            and not (index.omit_replies and record.type == "comment" and record.parent_id)
        )

    key = (call.query["cql"], statuses, archived_spaces, site.cloud, index.hidden, index.omit_replies)
    key += (site.wiki.clock_shift,)
    return wiki.derived(key, lambda: sorted(filter(indexed, query.select(wiki)), key=ORDERS[query.order]))


@routes.add("search", "/rest/api/content/search", scope="content-details")
def search(call):
    site, index = call.simulator, call.simulator.search
    if index.refused:
        raise Refusal(index.refused)
    query = cql.parse(call.query.get("cql", ""), site.wiki.now())
    wiki = call.visible(index.frozen or site.wiki)
    hits = _hits(call, wiki, query)
    rows = Rows(call, wiki, flags_from=wiki if index.frozen_child_types else call.wiki)
    wanted = expansions(call.values("expand"), index.omit_expansions)
    cap = site.caps.search_bodies if "body" in wanted else site.caps.search
    size = min(call.number("limit", 25), cap)
    if index.short_batches:
        size = max(size * 2 // 3, 1)
    keep = ("cql",) if index.bare_next else None
    if not site.cloud:
        ordered = hits[::-1] if query.descending else hits
        return by_offset(call, ordered, lambda hit: rows.content(hit, wanted), size, keep=keep)
    if index.empty_batches and read_cursor(call)[1] % 2 == 0:
        size = 0
    batch, cursor = by_cursor(call, hits, ORDERS[query.order], size, descending=query.descending)
    results = [rows.content(hit, wanted) for hit in batch]
    return v1_envelope(
        call, results, call.number("limit", 25), cursor and call.link(keep=keep, cursor=cursor)
    )


@routes.add("search", "/rest/api/search", scope="content-details")
def counted_search(call):
    """Only the first batch. Unlike `content/search`, it says how many rows match."""
    site = call.simulator
    if site.search.refused:
        raise Refusal(site.search.refused)
    wiki, limit = site.search.frozen or call.wiki, min(call.number("limit", 25), site.caps.search)
    archived_spaces = call.query.get("includeArchivedSpaces") == "true"
    hits = _hits(
        call, wiki, cql.parse(call.query.get("cql", ""), site.wiki.now()), archived_spaces=archived_spaces
    )
    results = [
        {
            "content": Rows(call, wiki).content(hit, {}),
            "title": hit.title,
            "excerpt": "",
            "url": web_link(hit, cloud=site.cloud),
            "breadcrumbs": [],
            "entityType": "content",
            "iconCssClass": f"aui-icon content-type-{hit.type}",
            "lastModified": timestamp(hit.edits[-1].time, cloud=site.cloud),
        }
        for hit in hits[:limit]
    ]
    counts = {"start": 0, "totalSize": len(hits), "cqlQuery": call.query["cql"], "searchDuration": 1}
    return v1_envelope(call, results, limit, **counts)


def _signed_path(file, version):
    # A client that re-quotes the URL decodes these escapes, and the signature no longer matches.
    token = f"{SIGNATURE}%2F%7E%3A%40%2C%2B%3D"
    return f"/file/{file.uploads[version - 1].file_id}/binary?token={token}&item={file.id}&version={version}"


def _content(file, version):
    upload = file.uploads[version - 1]
    return Reply(headers={"Content-Type": file.media_type}, chunks=upload.chunks(), length=upload.size)


def deliver(call, file):
    """Answer the first hop of a download."""
    site = call.simulator
    version = call.number("version", file.version)
    if not 1 <= version <= file.version:
        raise Refusal(404)
    way = site.quirks.download or ("media" if site.cloud else "direct")
    if way == "direct":
        return _content(file, version)
    base = site.media_origin if way == "media" else call.path.removesuffix(call.local_path)
    return Reply.redirect(base + _signed_path(file, version))


media_routes = Routes()


@routes.add("file", "/file/<file_id>/binary")
@media_routes.add("media", "/file/<file_id>/binary", public=True)
def signed_file(call):
    file = call.simulator.wiki.content.get(call.query.get("item"))
    if file is None:
        raise Refusal(404)
    version = call.number("version", 0)
    if not (1 <= version <= file.version and call.target.endswith(_signed_path(file, version))):
        raise Refusal(401, "The signature does not match")
    return _content(file, version)
