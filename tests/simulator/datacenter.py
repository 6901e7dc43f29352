"""Data Center's routes, below its context path. It has no folders: their pages hang on the next page up."""

import json
import re
from urllib.parse import unquote

from . import bulk, common_routes, past, permissions
from .exchange import Refusal, Reply, Routes
from .paging import ORDERS, by_cursor, by_offset, v1_envelope
from .v1_rows import Rows, expansions, label

routes = Routes(common_routes.routes)


def add_headers(call, reply):
    if call.headers.get("Authorization", "").startswith("Bearer "):
        # The session has ended by the time that the client sees this.
        reply.headers.setdefault("Set-Cookie", f"JSESSIONID=ended-{call.simulator.count()}; Path=/")
    if call.simulator.quirks.rate_limiter:
        bucket = {"Limit": "100", "Remaining": "0", "FillRate": "10", "Interval-Seconds": "1"}
        reply.headers |= {f"X-RateLimit-{name}": value for name, value in bucket.items()}
        reply.headers.setdefault("Retry-After", "1")


def _wanted(call, default=()):
    return expansions(call.values("expand") or default)


def _cap(call):
    caps = call.simulator.caps
    return caps.datacenter_bodies if "body" in _wanted(call) else caps.datacenter


def _batch(call, records, default=25):
    rows, wanted = Rows(call), _wanted(call)
    return by_offset(call, records, lambda record: rows.content(record, wanted), _cap(call), default=default)


def _statuses(call):
    statuses = call.values("status") or ["current"]
    return ("current", "trashed") if "any" in statuses else tuple(statuses)


def _space(call, key):
    found = call.wiki.space(key)
    if found is None:
        raise Refusal(404, f"No space with key : {key}")
    return found


def _page(call):
    page = call.record("page", "blogpost")
    if page.status == "trashed":
        raise Refusal(404)
    return page


def _listing_name(call):
    return "pages" if "ids" in call.query else bulk.ROUTE_NAMES.get(call.query.get("type"), "listing")


def _listed(call, kinds):
    wiki, kind, statuses = call.wiki, call.query.get("type", "page"), _statuses(call)
    if call.simulator.release < 9 and call.local_path.endswith("/scan"):
        kind = "page"
    if kind not in kinds:
        raise Refusal(500 if kind in bulk.ROUTE_NAMES else 400, f"Cannot list content of type {kind}")
    space = call.open_space(_space(call, call.query["spaceKey"])) if "spaceKey" in call.query else None
    title, lists = call.query.get("title"), call.simulator.lists
    if kind in bulk.ROUTE_NAMES:
        bulk.admit(call)
        return bulk.rows(call, kind, None if lists.ignores_space else space)

    def select():
        held = wiki.in_space(space, kind) if space else wiki.all(kind)
        found = [each for each in held if each.status in statuses]
        return sorted((each for each in found if title in (None, each.title)), key=ORDERS["id"])

    return wiki.derived(("listed", kind, statuses, space, title), select)


@routes.add("server-information", "/rest/api/server-information", public=True)
def server_information(call):
    return {
        "baseUrl": call.simulator.url,
        "version": "10.0.3" if call.simulator.release > 8 else "8.7.2",
        "buildNumber": 9301,
    }


@routes.add("spaces", "/rest/api/space")
def spaces(call):
    keys = call.values("spaceKey") + call.values("spaceKeys")
    found = common_routes.chosen_spaces(call, call.values("spaceId") + call.values("spaceIds"), keys)
    if wanted := call.query.get("type"):
        found = [each for each in found if (each.type == "personal") == (wanted == "personal")]
    return by_offset(call, found, lambda each: Rows(call).space(each, _wanted(call)), _cap(call))


@routes.add("spaces", "/rest/api/space/<key>")
def space(call):
    return Rows(call).space(_space(call, unquote(call.params["key"])), _wanted(call))


@routes.add("permissions", "/rest/api/space/<key>/permissions(?P<anonymous>/anonymous)?")
def space_permissions(call):
    if call.simulator.release < 9:
        raise Refusal(404)
    if not (call.signed_in and call.simulator.access.admin):
        raise Refusal(500)
    rows = permissions.datacenter_rows(_space(call, unquote(call.params["key"])))
    return [row for row in rows if (row["subject"]["type"] == "anonymous") == bool(call.params["anonymous"])]


@routes.add(_listing_name, "/rest/api/content/?")
def contents(call):
    ids = call.values("ids")
    if not ids or call.simulator.release < 9:
        return _batch(call, _listed(call, ("page", "blogpost")))
    found = filter(None, map(call.wiki.content.get, dict.fromkeys(ids)))
    kinds, statuses = common_routes.DATACENTER_TYPES, _statuses(call)
    return _batch(call, [each for each in found if each.type in kinds and each.status in statuses])


@routes.add(_listing_name, "/rest/api/content/scan")
def scan(call):
    quirks = call.simulator.quirks
    if quirks.no_scan:
        raise Refusal(404)
    size = min(call.number("limit", 25), _cap(call))
    batch, cursor = by_cursor(call, _listed(call, ("page", "blogpost", "comment")), ORDERS["id"], size)
    rows, wanted = Rows(call), expansions(call.values("expand"), call.simulator.lists.omit_expansions)
    results = [rows.content(record, wanted) for record in batch]
    if cursor is None:
        return v1_envelope(call, results, size)
    next_link = None if quirks.next_cursor_only else call.link(cursor=cursor)
    return v1_envelope(call, results, size, next_link, nextCursor=cursor)


@routes.add(past.route_name, "/rest/api/content/<id>")
def content(call):
    found = call.wiki.content.get(f"att{call.id}") or call.record(*common_routes.DATACENTER_TYPES)
    found = past.asked_for(call, found)
    if found.status not in _statuses(call):
        raise Refusal(404, f"No content found with id: ContentId{{id={call.id}}}")
    row = Rows(call).content(found, _wanted(call, ("history", "space", "version")))
    row["_links"] |= {"base": call.simulator.url, "context": call.simulator.context_path}
    return row


@routes.add("versions", "/rest/(?P<root>experimental|api)/content/<id>/version")
def versions(call):
    if call.params["root"] != call.simulator.quirks.version_list:
        raise Refusal(404)
    page, rows = _page(call), Rows(call)
    numbers = range(page.version, 0, -1)
    return by_offset(call, numbers, lambda number: rows.version(page, number), _cap(call), default=200)


@routes.add("comments", "/rest/api/content/<id>/child/comment")
def comments(call):
    wiki, everything = call.wiki, call.query.get("depth") == "all"
    if call.record().type == "comment":
        return _batch(call, wiki.descendants(call.record()) if everything else wiki.children(call.record()))
    page, places = _page(call), tuple(call.values("location"))

    def place(comment):
        root = (wiki.ancestors(comment) or [comment])[0]
        return "resolved" if root.resolution == "resolved" else "inline" if root.inline else "footer"

    def select():
        found = [each for each in wiki.comments(page) if everything or not each.parent_id]
        return [each for each in found if not places or place(each) in places]

    return _batch(call, wiki.derived(("comments", page.id, everything, places), select))


@routes.add("attachments", "/rest/api/content/<id>/child/attachment")
def attachments(call):
    return _batch(call, call.wiki.attachments(_page(call)), default=50)


@routes.add("descendants", "/rest/api/content/<id>/child/page")
def child_pages(call):
    found = list(call.wiki.children(_page(call)))
    for each in found:
        if each.type != "page":
            found.extend(call.wiki.children(each))
    return _batch(call, [each for each in found if each.type == "page" and each.status == "current"])


@routes.add("labels", "/rest/api/content/<id>/label")
def labels(call):
    return by_offset(call, _page(call).labels, label, _cap(call), default=200)


@routes.add("users", "/rest/api/user")
def user(call):
    for each in call.wiki.users.values():
        if each.listed and (each.key == call.query.get("key") or each.username == call.query.get("username")):
            return Rows(call).user(each)
    raise Refusal(404, "No user found")


@routes.add("render", "/rest/api/contentbody/convert/export_view", method="POST")
def render(call):
    body = json.loads(call.body)
    if body.get("representation") != "storage":
        raise Refusal(400, "Cannot convert this representation")
    macro_id = re.search(r'ac:macro-id="([^"]*)"', body["value"])
    return common_routes.rendered(call, macro_id and macro_id[1])


@routes.add("download", "/download/attachments/<id>/<name>")
def download(call):
    wiki, page = call.wiki, _page(call)
    files = wiki.derived(("files", page.id), lambda: {file.title: file for file in wiki.attachments(page)})
    file = files.get(unquote(call.params["name"]))
    if file is None:
        raise Refusal(404)
    if file.lost:
        return Reply.redirect(f"{call.simulator.context_path}/attachmentnotfound.action?pageId={page.id}")
    return common_routes.deliver(call, file)


@routes.add("file", r"/attachmentnotfound\.action")
def attachment_not_found(call):
    return Reply.html("<h1>Attachment File Not Found</h1>")
