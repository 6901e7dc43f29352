"""Rows as Cloud's v2 API gives them."""

from .links import download_link, timestamp, tiny_link, web_link


def _owner(call, record):
    return {
        "blogPostId" if call.wiki.content[record.page_id].type == "blogpost" else "pageId": record.page_id
    }


def _body(call, record):
    representation = call.query.get("body-format")
    if representation not in ("storage", "atlas_doc_format", "view", "export_view"):
        return {}
    value = call.text_of(record, representation)
    return {} if value is None else {representation: {"representation": representation, "value": value}}


def _common(record):
    return {
        "id": record.id,
        "status": record.status,
        "title": record.title,
        "version": version(record, record.version),
        "_links": {"webui": web_link(record)},
    }


def version(record, number):
    author, time = record.edits[number - 1]
    return {
        "number": number,
        "message": "",
        "minorEdit": False,
        "authorId": author.account_id,
        "createdAt": timestamp(time),
    }


def page_version(call, page, number):
    past = call.wiki.past.peek(page, number)
    row = version(page, number) | {"message": past.message}
    if not past.dated:
        del row["createdAt"]
    return row


def listed_version(call, page, number):
    old, fails = call.wiki.past.page_at(page, number), call.wiki.past.peek(page, number).fails
    entity = {"id": page.id, "title": old.title, "body": {} if fails else _body(call, old)}
    return page_version(call, page, number) | {page.type: entity}


def space(item):
    return {
        "id": item.id,
        "key": item.key,
        "currentActiveAlias": item.alias,
        "name": item.name,
        "type": item.type,
        "status": item.status,
        "authorId": item.created.author.account_id,
        "createdAt": timestamp(item.created.time),
        "homepageId": item.home_id,
        "description": None,
        "icon": None,
        "_links": {"webui": f"/spaces/{item.alias}"},
    }


def node(call, item):
    creator, created = item.edits[0]
    row = _common(item) | {
        "spaceId": item.space.id,
        "authorId": creator.account_id,
        "createdAt": timestamp(created),
    }
    if item.type != "blogpost":
        parent = call.wiki.content.get(item.parent_id)
        row |= {
            "parentId": item.parent_id,
            "parentType": parent.type if parent else None,
            "position": item.position,
            "ownerId": creator.account_id,
        }
    if item.type in ("page", "blogpost"):
        row["body"] = _body(call, item)
        row["version"] = page_version(call, item, item.version)
        row["_links"]["tinyui"] = tiny_link(item)
    else:
        row["type"] = item.type
    if item.live:
        row["subtype"] = "live"
        row["version"]["ncsStepVersion"] = str(1 + item.live_edits)
    if item.url:
        row["embedUrl"] = item.url
    return row


def descendant(item, depth):
    return {
        "id": item.id,
        "status": item.status,
        "title": item.title,
        "type": item.type,
        "parentId": item.parent_id,
        "depth": depth,
        "childPosition": item.position,
    }


def attachment(call, file):
    row = _common(file) | _owner(call, file)
    row["_links"]["download"] = download_link(file)
    return row | {
        "createdAt": timestamp(file.edits[0].time),
        "mediaType": file.media_type,
        "comment": "",
        "fileId": file.file_id,
        "fileSize": file.size,
        "webuiLink": row["_links"]["webui"],
        "downloadLink": row["_links"]["download"],
    }


def comment(call, item):
    row = _common(item) | {"body": _body(call, item)}
    row |= {"parentCommentId": item.parent_id} if item.parent_id else _owner(call, item)
    row["resolutionStatus"] = item.resolution
    if item.inline:
        row["properties"] = {}
    if item.quote is not None:
        row["properties"] = {
            "inlineMarkerRef": f"marker-{item.id}",
            "inlineOriginalSelection": item.quote,
            "inline-marker-ref": f"marker-{item.id}",
            "inline-original-selection": item.quote,
        }
    return row


def user(person):
    return {
        "accountId": person.account_id,
        "accountType": "atlassian",
        "accountStatus": "active",
        "displayName": person.name,
        "publicName": person.name,
        "email": "",
        "isExternalCollaborator": False,
    }
