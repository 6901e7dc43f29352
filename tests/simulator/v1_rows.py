"""Rows as the v1 API gives them, on Cloud and on Data Center: bare, unless expanded."""

from .links import download_link, label_id, timestamp, tiny_link, web_link
from .permissions import Group, named_by_restriction
from .records import Attachment, Comment, Node

REPRESENTATIONS = ("storage", "atlas_doc_format", "view", "export_view", "editor", "editor2")
EXPANDABLE = ("space", "version", "history", "ancestors", "container", "body", "metadata", "restrictions")
NESTED_ROWS = 25


def expansions(names, omitted=()):
    """`a.b,a.c` as the tree `{"a": {"b": {}, "c": {}}}`."""
    tree = {}
    for name in names:
        if not any(f"{name}.".startswith(f"{prefix}.") for prefix in omitted):
            branch = tree
            for word in name.strip().split("."):
                branch = branch.setdefault(word, {})
    return tree


def nested(rows, limit=200):
    return {"results": rows[:limit], "start": 0, "limit": limit, "size": len(rows[:limit]), "_links": {}}


def label(name):
    return {"prefix": "global", "name": name, "id": label_id(name), "label": name}


def group(item, *, cloud):
    return {"type": "group", "name": item.name} | ({"id": item.id} if cloud else {})


class Rows:
    def __init__(self, call, wiki=None, *, flags_from=None):
        self.call = call
        self.site = call.simulator
        self.cloud = self.site.cloud
        self.wiki = wiki or call.wiki
        self.omits_footer_resolution = call.route == "search" and self.site.search.omit_footer_resolution
        self.flags_from = flags_from or self.wiki
        """Given for search, whose rows can be older than its `childTypes` flags."""

    def user(self, person):
        if person is None:
            return {"type": "anonymous", "displayName": "Anonymous"}
        if self.cloud:
            names = {"accountId": person.account_id, "accountType": "atlassian", "publicName": person.name}
        else:
            names = {"username": person.username, "userKey": person.key}
        return {"type": "known", **names, "displayName": person.name}

    def space(self, item, wanted=()):
        row = {"id": int(item.id), "key": item.key, "name": item.name, "status": item.status}
        row["type"] = item.type if self.cloud or item.type == "personal" else "global"
        row["_links"] = {"webui": f"/spaces/{item.alias}" if self.cloud else f"/display/{item.key}"}
        row["_expandable"] = {"description": ""}
        if "description" in wanted and "plain" in wanted["description"]:
            del row["_expandable"]["description"]
            row["description"] = {"plain": {"representation": "plain", "value": item.description}}
        if self.cloud:
            row["alias"] = item.alias
        if home := self.wiki.content.get(item.home_id):
            if "homepage" in wanted:
                row["homepage"] = self.content(home, wanted["homepage"])
            else:
                row["_expandable"]["homepage"] = f"/rest/api/content/{home.id}"
        return row

    def content_id(self, item):
        return item.id if self.cloud else str(item.number)

    def content(self, item, wanted):
        content_id = self.content_id(item)
        row = {"id": content_id, "type": item.type, "status": item.status, "title": item.title}
        links = {
            "webui": web_link(item, cloud=self.cloud),
            "self": f"{self.site.url}/rest/api/content/{content_id}",
        }
        if isinstance(item, Attachment):
            links["download"] = download_link(item)
            row["metadata"] = {"mediaType": item.media_type}
        elif isinstance(item, Node):
            links["tinyui"] = tiny_link(item)
        if item.type == "page" and not self.cloud:
            row["position"] = -1 if item.position is None else item.position
        row["extensions"] = self._extensions(item, wanted.get("extensions", {}))
        for name, below in wanted.items():
            expander = getattr(self, f"_expand_{name.lower()}", None)
            if expander and (value := expander(item, below)) is not None:
                row[name] = value
        expandable = {name: "" for name in EXPANDABLE if name not in row}
        if "space" in expandable:
            expandable["space"] = f"/rest/api/space/{item.space.key}"
        return row | {"_links": links, "_expandable": expandable}

    def restriction(self, item, wanted, operation="read", *, start=0, limit=200):
        named = named_by_restriction(self.wiki, item) if operation == "read" else ()
        groups = [each for each in named if isinstance(each, Group)]
        holders = {
            "user": [self.user(each) for each in named if not isinstance(each, Group)],
            "group": [group(each, cloud=self.cloud) for each in groups],
        }
        limit = min(limit, self.site.caps.names)
        if not self.cloud and self.site.release < 9:
            holders = {kind: names[: self.site.caps.names + 1] for kind, names in holders.items()}
        listed = {
            kind: nested(holders[kind][start:], limit) | {"start": start}
            for kind in holders
            if kind in wanted
        }
        # Only the list of users has links in the spec.
        if "user" in listed and len(holders["user"]) > start + limit:
            route = f"/rest/api/content/{item.id}/restriction/byOperation/{operation}"
            listed["user"]["_links"]["next"] = f"{route}?start={start + limit}&limit={limit}"
        return {"operation": operation, "restrictions": listed, "_expandable": {"content": ""}, "_links": {}}

    def version(self, item, number):
        (author, time), past = item.edits[number - 1], self.wiki.past.peek(item, number)
        row = {"by": self.user(author), "message": past.message, "number": number, "minorEdit": False}
        return row | ({"when": timestamp(time, cloud=self.cloud)} if past.dated else {})

    def _extensions(self, item, wanted):
        if isinstance(item, Attachment):
            found = {"mediaType": item.media_type, "fileSize": item.size, "comment": ""}
            media = {"fileId": item.file_id, "collectionName": f"contentId-{item.page_id}"}
            return found | media if self.cloud else found
        if isinstance(item, Comment):
            found = {"location": "inline" if item.inline else "footer"}
            if item.quote is not None and "inlineProperties" in wanted:
                found["inlineProperties"] = {
                    "originalSelection": item.quote,
                    "markerRef": f"marker-{item.id}",
                }
            if "resolution" in wanted and (item.inline or not self.omits_footer_resolution):
                found["resolution"] = {"status": item.resolution}
            return found
        return {"position": "none" if item.position is None or item.type == "blogpost" else item.position}

    def _expand_space(self, item, wanted):
        return self.space(item.space, wanted)

    def _expand_version(self, item, wanted):
        # Data Center has no live docs, so there every edit makes a version.
        number = item.version + (0 if self.cloud else getattr(item, "live_edits", 0))
        return self.version(item, item.version) | {"number": number}

    def _expand_history(self, item, wanted):
        author, time = item.edits[0]
        row = {
            "latest": True,
            "createdBy": self.user(author),
            "createdDate": timestamp(time, cloud=self.cloud),
        }
        return row | {"lastUpdated": self._expand_version(item, {})} if "lastUpdated" in wanted else row

    def _expand_ancestors(self, item, wanted):
        chain = [each for each in self.wiki.ancestors(item) if self.cloud or each.type == item.type]
        if item.type == "comment" and self.site.quirks.reversed_ancestors:
            chain.reverse()
        return [self.content(each, wanted) for each in chain]

    def _expand_container(self, item, wanted):
        if isinstance(item, Node):
            return self.space(item.space)
        return self.content(self.wiki.content[item.page_id], wanted)

    def _expand_body(self, item, wanted):
        if getattr(item, "body", None) is None:
            return None
        offered = [name for name in REPRESENTATIONS if self.cloud or name != "atlas_doc_format"]
        texts = {name: self.call.text_of(item, name) for name in offered if name in wanted}
        return {
            name: {"value": text, "representation": name} for name, text in texts.items() if text is not None
        }

    def _expand_metadata(self, item, wanted):
        found = {"mediaType": item.media_type} if isinstance(item, Attachment) else {}
        if "labels" in wanted:
            found["labels"] = nested([label(name) for name in getattr(item, "labels", ())])
        return found

    def _expand_restrictions(self, item, wanted):
        return {
            operation: self.restriction(item, below.get("restrictions", {}), operation)
            for operation, below in wanted.items()
            if operation in ("read", "update")
        }

    def _offspring(self, wiki, item):
        return {
            "attachment": wiki.attachments(item),
            "comment": wiki.comments(item),
            "page": [child for child in wiki.children(item) if child.type == "page"],
        }

    def _expand_childtypes(self, item, wanted):
        return {
            kind: {"value": bool(rows), "_links": {}}
            for kind, rows in self._offspring(self.flags_from, item).items()
            if (kind in wanted or "all" in wanted) and (self.cloud or kind != "comment")
        }

    def _expand_children(self, item, wanted):
        return {
            kind: nested(
                [self.content(row, wanted[kind]) for row in rows if kind != "comment" or not row.parent_id],
                NESTED_ROWS,
            )
            for kind, rows in self._offspring(self.wiki, item).items()
            if kind in wanted
        }
