"""Cloud's routes, below `/wiki`."""

import json
from functools import partial

from . import bulk, common_routes, past, permissions, v2_rows
from .exchange import Refusal, Reply, Routes
from .links import label_id
from .paging import ORDERS, by_cursor

MOST = 250
PAGES = "(?P<kind>page|blogpost)s"
COMMENTS = "(?P<place>footer|inline)-comments"
TREE = "(?P<kind>page|folder|whiteboard|database|embed)s"
SORTS = {"id": "id", "created-date": "created", "modified-date": "modified", "title": "title"}

routes = Routes(common_routes.routes)
edge_routes = Routes()


def _batch(call, rows, show, key, *, descending=False, default=25, most=MOST):
    site = call.simulator
    limit = call.number("limit", default)
    if not 1 <= limit <= most:
        raise Refusal(400, f"The limit cannot be {limit}; max allowed: {most}")
    cap = site.caps.bodies if "body-format" in call.query else site.caps.rows
    batch, cursor = by_cursor(call, rows, key, min(limit, cap), descending=descending)
    reply = Reply(json={"results": [show(row) for row in batch], "_links": {"base": site.url}})
    if cursor:
        following = reply.json["_links"]["next"] = site.context_path + call.link(cursor=cursor)
        reply.headers["Link"] = f'<{following}>; rel="next"'
    return reply


def _records(call, select, show, *, sorts=("created-date", "modified-date"), default=25, backwards=False):
    """A batch of what `select` returns, which is sorted once for all the batches."""
    sort = call.query.get("sort")
    if sort and sort.removeprefix("-") not in sorts:
        raise Refusal(400, f"sort cannot be {sort}")
    key = ORDERS[SORTS[sort.removeprefix("-")] if sort else "id"]
    query = tuple(pair for pair in call.query.items() if pair[0] != "cursor")
    selection = (call.local_path, query, call.simulator.lists.omissions)
    rows = call.wiki.derived(selection, lambda: sorted(select(), key=key))
    descending = backwards or bool(sort and sort.startswith("-"))
    return _batch(call, rows, partial(show, call), key, descending=descending, default=default)


def _in_order(call, rows, *, descending=False):
    return _batch(
        call, list(enumerate(rows)), lambda pair: pair[1], lambda pair: pair[0], descending=descending
    )


def _at_most(call, name, most=MOST):
    values = call.values(name)
    if len(values) > most:
        raise Refusal(400, f"{name} takes at most {most} values")
    return values


def _single(call, row):
    row["_links"]["base"] = call.simulator.url
    return row


def _space(call):
    found = call.wiki.space_by_id(call.id)
    if found is None:
        raise Refusal(404)
    return found


def _page(call):
    page = call.record(call.params["kind"])
    if page.status == "trashed":
        raise Refusal(404)
    return page


def _comment(call):
    comment = call.record("comment")
    if comment.inline != (call.params["place"] == "inline"):
        raise Refusal(404)
    return comment


@routes.add("spaces", "/api/v2/spaces", scope="space")
def spaces(call):
    found = common_routes.chosen_spaces(call, _at_most(call, "ids"), _at_most(call, "keys"))
    found = [each for each in found if call.query.get("type") in (None, each.type)]
    return _batch(call, found, v2_rows.space, lambda each: int(each.id))


@routes.add("spaces", "/api/v2/spaces/<id>", scope="space")
def space(call):
    row = v2_rows.space(found := _space(call))
    if call.query.get("description-format") == "plain":
        row["description"] = {"plain": {"representation": "plain", "value": found.description}}
    return _single(call, row)


@routes.add("permissions", "/api/v2/spaces/<id>/permissions", scope="space")
def space_permissions(call):
    return _in_order(call, permissions.cloud_rows(_space(call), roles=call.simulator.access.roles))


@routes.add("permissions", "/api/v2/spaces/<id>/role-assignments", scope="space.permission")
def role_assignments(call):
    if not call.simulator.access.roles:
        raise Refusal(404)
    return _in_order(call, permissions.role_rows(_space(call)))


@routes.add("groups", "/rest/api/group/by-id", scope="group")
def group(call):
    for each in permissions.groups(call.wiki):
        if each.id == call.query.get("id"):
            return {"type": "group", "name": each.name, "id": each.id, "_links": {}}
    raise Refusal(404)


@routes.add("listing", f"/api/v2/spaces/<id>/{PAGES}", scope="page")
@routes.add(lambda call: "pages" if "id" in call.query else "listing", f"/api/v2/{PAGES}", scope="page")
def pages(call):
    wiki, kind = call.wiki, call.params["kind"]
    ids = [] if call.id else _at_most(call, "id")
    space_ids = [call.open_space(_space(call)).id] if call.id else _at_most(call, "space-id", 100)
    allowed = {"current", "trashed", "deleted"} | ({"archived"} if kind == "page" else set())
    statuses = call.values("status") or allowed & {"current", "archived"}
    if not allowed.issuperset(statuses):
        raise Refusal(400, f"status must be among {sorted(allowed)}")

    def matches(page):
        return (
            page.type == kind
            and page.status in statuses
            and (not space_ids or page.space.id in space_ids)
            and call.query.get("title", page.title) == page.title
            and call.query.get("subtype") in (None, "live" if page.live else "page")
            and not (call.query.get("depth") == "root" and page.parent_id)
        )

    def select():
        if ids:
            found = [wiki.content[each] for each in {*ids} if each in wiki.content]
        elif space_ids:
            found = [page for each in {*space_ids} for page in wiki.in_space(wiki.space_by_id(each), kind)]
        else:
            found = wiki.all(kind)
        return filter(matches, found)

    return _records(
        call, select, v2_rows.node, sorts=[name for name in SORTS if kind == "page" or name != "title"]
    )


def _label_rows(page):
    return [{"id": label_id(name), "name": name, "prefix": "global"} for name in page.labels]


@routes.add("container", f"/api/v2/{TREE}/<id>", scope="{kind}")
@routes.add(past.route_name, f"/api/v2/{PAGES}/<id>", scope="page")
def node(call):
    found = past.asked_for(call, call.record(call.params["kind"]))
    row = v2_rows.node(call, found)
    if call.query.get("include-labels") == "true":
        labels = _label_rows(found)
        row["labels"] = {"results": labels[:50], "meta": {"hasMore": len(labels) > 50}, "_links": {}}
    return _single(call, row)


@routes.add("versions", f"/api/v2/{PAGES}/<id>/versions", scope="page")
def versions(call):
    page = _page(call)

    def show(number):
        if "body-format" in call.query and call.wiki.past.peek(page, number).fails == 500:
            raise Refusal(500)
        return v2_rows.listed_version(call, page, number)

    most = call.simulator.caps.versions_with_bodies if "body-format" in call.query else MOST
    descending = call.query.get("sort") != "modified-date"
    return _batch(call, range(1, page.version + 1), show, int, descending=descending, most=most)


@routes.add("descendants", f"/api/v2/{TREE}/<id>/descendants", scope="hierarchical-content")
def descendants(call):
    wiki, root, deepest = call.wiki, _page(call), call.number("depth", 2)
    if not 1 <= deepest <= 10:
        raise Refusal(400, "depth must be from 1 to 10")

    def walk():
        found = [(root, 0)]
        for parent, depth in found:
            if depth < deepest:
                found.extend(
                    (child, depth + 1) for child in wiki.children(parent) if child.status != "trashed"
                )
        return sorted(found[1:], key=place)

    def place(entry):
        return [entry[1], entry[0].number]

    rows = wiki.derived(("descendants", root.id, deepest), walk)
    return _batch(call, rows, lambda entry: v2_rows.descendant(*entry), place)


@routes.add("ancestors", f"/api/v2/{TREE}/<id>/ancestors", scope="content.metadata")
def ancestors(call):
    nearest = call.wiki.ancestors(_page(call))[-call.number("limit", 25) :]
    return {"results": [{"id": each.id, "type": each.type} for each in nearest], "_links": {}}


@routes.add("labels", f"/api/v2/{PAGES}/<id>/labels", scope="page")
def labels(call):
    return _in_order(call, _label_rows(_page(call)))


@routes.add("attachments", f"/api/v2/{PAGES}/<id>/attachments", scope="attachment")
def attachments(call):
    return _records(call, partial(call.wiki.attachments, _page(call)), v2_rows.attachment, default=50)


@routes.add("comments", f"/api/v2/{PAGES}/<id>/{COMMENTS}", scope="comment")
def comments(call):
    page, inline = _page(call), call.params["place"] == "inline"
    # Whether resolved threads are listed by default is not known, so here they are not.
    resolutions = call.values("resolution-status") or ["open", "reopened"]

    def roots():
        found = [each for each in call.wiki.comments(page) if each.inline == inline and not each.parent_id]
        return [each for each in found if not inline or each.resolution in resolutions]

    return _records(call, roots, v2_rows.comment)


@routes.add("bulk-files", "/api/v2/attachments", scope="attachment")
def site_attachments(call):
    bulk.admit(call)
    select, backwards = partial(bulk.rows, call, "attachment"), call.simulator.lists.newest_first
    return _records(call, select, v2_rows.attachment, default=50, backwards=backwards)


@routes.add("bulk-comments", f"/api/v2/{COMMENTS}", scope="comment")
def site_comments(call):
    bulk.admit(call)
    lists, inline = call.simulator.lists, call.params["place"] == "inline"

    def select():
        return [each for each in bulk.rows(call, "comment") if each.inline == inline]

    def show(call, comment):
        owner = "blogPostId" if call.wiki.content[comment.page_id].type == "blogpost" else "pageId"
        return v2_rows.comment(call, comment) | ({owner: comment.page_id} if lists.replies_name_page else {})

    return _records(call, select, show, backwards=lists.newest_first)


@routes.add("comment", f"/api/v2/{COMMENTS}/<id>", scope="comment")
def comment(call):
    return _single(call, v2_rows.comment(call, _comment(call)))


@routes.add("replies", f"/api/v2/{COMMENTS}/<id>/children", scope="comment")
def replies(call):
    return _records(call, partial(call.wiki.children, _comment(call)), v2_rows.comment)


@routes.add("comment-versions", f"/api/v2/{COMMENTS}/<id>/versions", scope="comment")
def comment_versions(call):
    comment = _comment(call)
    rows = [v2_rows.version(comment, number + 1) for number in range(comment.version)]
    return _in_order(call, rows, descending=call.query.get("sort") != "modified-date")


@routes.add("comment-versions", rf"/api/v2/{COMMENTS}/<id>/versions/(?P<number>\d+)", scope="comment")
def comment_version(call):
    comment, number = _comment(call), int(call.params["number"])
    if not 1 <= number <= comment.version:
        raise Refusal(404)
    return v2_rows.version(comment, number)


@routes.add("users", "/api/v2/users-bulk", scope="user", method="POST")
def users(call):
    if not call.signed_in:
        raise Refusal(403)
    if not call.headers.get("Content-Type", "").startswith("application/json"):
        raise Refusal(415)
    ids = json.loads(call.body).get("accountIds", [])
    if not 1 <= len(ids) <= MOST:
        raise Refusal(400, f"accountIds takes 1 to {MOST} values")
    found = filter(None, map(call.wiki.users.get, dict.fromkeys(ids)))
    return {"results": [v2_rows.user(user) for user in found if user.listed], "_links": {}}


@routes.add(
    "render",
    "/rest/api/content/<id>/history/<version>/macro/id/<macro>/convert/export_view",
    scope="content.metadata",
)
def render(call):
    if int(call.params["version"]) > call.record("page", "blogpost").version:
        raise Refusal(404)
    return common_routes.rendered(call, call.params["macro"])


@routes.add("download", "/rest/api/content/<id>/child/attachment/<file>/download", scope="attachment")
def download(call):
    file = call.wiki.content.get("att" + call.params["file"].removeprefix("att"))
    if file is None or file.page_id != call.id:
        raise Refusal(404)
    return common_routes.deliver(call, file)


@routes.add("legacy-download", "/download/attachments/.+", public=True)
def legacy_download(call):
    return Reply.html("Unauthorized", 401)


@edge_routes.add("tenant-info", "/_edge/tenant_info", public=True)
def tenant_info(call):
    return {"cloudId": call.simulator.cloud_id}
