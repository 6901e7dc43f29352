"""A wiki as the XML export that Confluence would write of it, with the quirks of real ones.

    write_export(wiki, tmp_path / "eng.zip", "cloud")                  # a space export of the first space
    write_export(wiki, path, "datacenter", whole_site=True)            # with display names and passwords
    write_export(wiki, path, only=[page], absent=[file], at=LONG_AGO)  # chosen pages; a file that it lacks

Cloud links a property only from its owner, and its logins are e-mail addresses. Data Center links the other
way, and writes its server's local time. Every edit but the last is an old version, and comes before its page.
"""

import io
import itertools
import time
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from .bodies import View, render
from .permissions import ANONYMOUS, EVERY_ACCOUNT, EXPORTERS, Group, named_by_restriction
from .records import User

PASSWORD_HASH = "{PKCS5S2}not-to-be-read"
_CLASSES = {"page": "Page", "folder": "Page", "blogpost": "BlogPost"}
_STATUSES = {"trashed": "deleted"}


def write_export(
    wiki,
    path,
    flavour="cloud",
    *,
    space=None,
    whole_site=False,
    only=None,
    absent=(),
    at=None,
    site="https://wiki.example",
    file_ids=True,
):
    """`site` is what pasted links start with. Cloud's exports before 2025 have no `file_ids`."""
    spaces = wiki.spaces if whole_site else [space or wiki.spaces[0]]
    nodes = [
        node
        for node in (wiki.content.values() if only is None else only)
        if node.type in _CLASSES and node.space in spaces
    ]
    writer = _Writer(wiki, flavour == "cloud", site, file_ids)
    at = time.time() if at is None else at
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with io.TextIOWrapper(
            archive.open("entities.xml", "w", force_zip64=True), "utf-8", newline=""
        ) as file:
            file.writelines(writer.entities(spaces, nodes, at, whole_site))
        archive.writestr(
            "exportDescriptor.properties", writer.descriptor(None if whole_site else spaces[0], at)
        )
        for file in (file for node in nodes for file in wiki.attachments(node) if file not in absent):
            for version, upload in enumerate(file.uploads, 1):
                name = f"attachments/{file.page_id}/{file.number}/{version}"
                archive.writestr(name, b"".join(upload.chunks()))
    return path


def cdata(text):
    return f"<![CDATA[{str(text).replace(']]', ']] ')}]]>"


def reference(class_name, key):
    """A property's value that names another object."""
    return key and (class_name, key)


def xml_object(class_name, key, /, **properties):
    """A value is text, None, a `reference`, or a list of references."""
    parts = [f'<object class="{class_name}" package="com.atlassian.confluence">\n{_id(class_name, key)}']
    for name, value in properties.items():
        if isinstance(value, list):
            items = "".join(f'<element class="{each[0]}">{_id(*each)}</element>\n' for each in value)
            parts.append(f'<collection name="{name}" class="java.util.Collection">{items}</collection>\n')
        elif isinstance(value, tuple):
            parts.append(f'<property name="{name}" class="{value[0]}">{_id(*value)}</property>\n')
        elif value is None:
            parts.append(f'<property name="{name}"/>')
        else:
            parts.append(
                f'<property name="{name}">{value if type(value) is int else cdata(value)}</property>\n'
            )
    return "".join([*parts, "</object>\n"])


def _id(class_name, key):
    if class_name == "ConfluenceUserImpl":
        return f'<id name="key">{cdata(key)}</id>\n'
    return f'<id name="id">{key}</id>\n'


def _user(user):
    return reference("ConfluenceUserImpl", user.key)


class _Writer:
    def __init__(self, wiki, cloud, site, file_ids):
        self.wiki, self.cloud, self.site, self.file_ids = wiki, cloud, site, file_ids
        self.zone = UTC if cloud else ZoneInfo("Europe/Berlin")
        self.ids = itertools.count(900_000_000)

    def stamp(self, seconds):
        return f"{datetime.fromtimestamp(seconds, self.zone):%Y-%m-%d %H:%M:%S.%f}"[:-3]

    def descriptor(self, space, at):
        lines = [
            f"#{datetime.fromtimestamp(at, self.zone):%a %b %d %H:%M:%S %Z %Y}",
            "backupAttachments=true",
        ]
        lines += ["exportType=space", f"spaceKey={space.key}"] if space else ["exportType=all"]
        lines += ["source=cloud", "buildNumber=4515", "timezoneId=Europe/Madrid"] if self.cloud else []
        return "\n".join([*lines, ""])

    def entities(self, spaces, nodes, at, whole_site):
        yield f'<?xml version="1.0" encoding="UTF-8"?>\n<hibernate-generic datetime="{self.stamp(at)}">\n'
        for node in nodes:
            yield from self.node(node)
        for space in spaces:
            yield from self.space(space)
        for user in self.wiki.users.values():
            login = f"{user.username}@example.com" if self.cloud else user.username
            account = {"atlassianAccountId": user.account_id} if self.cloud else {}
            yield xml_object("ConfluenceUserImpl", user.key, name=login, lowerName=login, **account)
            if whole_site:
                yield self.new("InternalUser", name=login, displayName=user.name, credential=PASSWORD_HASH)
        yield "</hibernate-generic>\n"

    def new(self, class_name, /, **properties):
        return xml_object(class_name, next(self.ids), **properties)

    def space(self, space):
        yield xml_object(
            "Space",
            space.id,
            name=space.name,
            key=space.key,
            homePage=reference("Page", space.home_id),
            spaceType=space.type,
            spaceStatus=space.status.upper(),
        )
        readers = [EVERY_ACCOUNT] if space.readers is None else space.readers
        for holder, kind in [(EXPORTERS, "EXPORTSPACE"), *((reader, "VIEWSPACE") for reader in readers)]:
            yield self.new(
                "SpacePermission",
                space=reference("Space", space.id),
                type=kind,
                group=holder.name if isinstance(holder, Group) else None,
                userSubject=_user(holder) if isinstance(holder, User) else None,
                allUsersSubject=holder if isinstance(holder, str) and holder != ANONYMOUS else None,
            )

    def content(self, class_name, key, record, version, **properties):
        return xml_object(
            class_name,
            key,
            hibernateVersion=version + 3,
            title=None if record.type == "comment" else record.title,
            version=version,
            creator=_user(record.edits[0].author),
            creationDate=self.stamp(record.edits[0].time),
            lastModifier=_user(record.edits[version - 1].author),
            lastModificationDate=self.stamp(record.edits[version - 1].time),
            versionComment="",
            **{"originalVersionId": None, "contentStatus": "current", **properties},
        )

    def body(self, owner, text):
        return self.new("BodyContent", body=text, content=owner, bodyType=2)

    def text(self, record):
        page_id = getattr(record, "page_id", record.id)
        view = View(self.site, record.space, page_id, self.cloud, self.wiki.content.get)
        return render(record.body, "storage", view)

    def node(self, node):
        class_name = _CLASSES[node.type]
        own = reference(class_name, node.id)
        if node.type != "folder":
            text = self.text(node)
            for version in range(1, node.version):
                key = next(self.ids)
                yield self.body(reference(class_name, key), f"<p>Old version {version}.</p>{text}")
                yield self.content(class_name, key, node, version, originalVersion=own)
            yield self.body(own, text)
        place = {"parent": reference("Page", node.parent_id), "position": node.position}
        yield self.content(
            class_name,
            node.id,
            node,
            node.version,
            contentStatus=_STATUSES.get(node.status, node.status),
            space=reference("Space", node.space.id),
            **({} if node.type == "blogpost" else place),
            **({"isFolder": "true"} if node.type == "folder" else {}),
        )
        for name in node.labels:
            yield xml_object("Label", label := next(self.ids), name=name, namespace="global")
            yield self.new("Labelling", label=reference("Label", label), content=own)
        yield from self.restriction(node, own)
        for file in self.wiki.attachments(node):
            yield from self.attachment(file, own)
        for comment in self.wiki.comments(node):
            yield from self.comment(comment, own)

    def restriction(self, node, owner):
        if holders := named_by_restriction(self.wiki, node):
            yield xml_object("ContentPermissionSet", key := next(self.ids), type="View", owningContent=owner)
            for holder in holders:
                who = (
                    {"groupName": holder.name}
                    if isinstance(holder, Group)
                    else {"userSubject": _user(holder)}
                )
                owning_set = reference("ContentPermissionSet", key)
                yield self.new("ContentPermission", type="View", owningSet=owning_set, **who)

    def with_properties(self, class_name, record, version, values, **properties):
        keys = {name: next(self.ids) for name in values}
        links = {"contentProperties": [("ContentProperty", key) for key in keys.values()]}
        back = {"content": reference(class_name, record.number)}
        yield self.content(
            class_name, record.number, record, version, **properties, **links if self.cloud else {}
        )
        for name, value in values.items():
            typed = (
                {"stringValue": None, "longValue": value} if type(value) is int else {"stringValue": value}
            )
            yield xml_object("ContentProperty", keys[name], name=name, **typed, **{} if self.cloud else back)

    def attachment(self, file, owner):
        original = reference("Attachment", file.number)
        for version in range(1, file.version):
            yield self.content(
                "Attachment", next(self.ids), file, version, originalVersion=original, containerContent=owner
            )
        values = {"FILESIZE": file.size, "MEDIA_TYPE": file.media_type}
        if self.cloud and self.file_ids:
            values["FILESTORE_ID"] = file.file_id
        status = _STATUSES.get(file.status, file.status)
        yield from self.with_properties(
            "Attachment", file, file.version, values, containerContent=owner, contentStatus=status
        )

    def comment(self, comment, owner):
        values = {"inline-comment": "true"} if comment.inline else {}
        if comment.quote is not None:
            values |= {"inline-original-selection": comment.quote}
        if comment.quote is not None or comment.resolution != "open":
            values["status"] = comment.resolution
        parent = reference("Comment", comment.parent_id)
        yield from self.with_properties(
            "Comment", comment, comment.version, values, containerContent=owner, parent=parent
        )
        yield self.body(reference("Comment", comment.id), self.text(comment))
