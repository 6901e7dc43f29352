"""Who may read a space or a page, and the routes that tell.

team = Group("team")
wiki.restrict(page, [wiki.add_user("Reader"), team])
wiki.permit(space, [team, "all-licensed-users"])       # a string is an access class
"""

import uuid
from typing import NamedTuple

from .records import User

ANONYMOUS = "anonymous-users"
VIEWER_ROLE = "5b0e7c1a-viewer"
GUEST_ROLE = "9d4f2e6b-no-view"


class Group(NamedTuple):
    name: str

    @property
    def id(self):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.name))


EVERY_ACCOUNT = Group("confluence-users")
INSIDERS = Group("insiders")
# It holds a permission in every space, but not the one to read.
EXPORTERS = Group("exporters")


def named_by_restriction(wiki, node):
    named = getattr(node, "restricted", None) or ()
    return {"user": [wiki.author], "group": [INSIDERS]}[named] if isinstance(named, str) else named


def may_read(wiki, user, node):
    """Whether the space, the node and everything above it let the user in."""
    own = {user, EVERY_ACCOUNT, ANONYMOUS, "all-licensed-users", *user.groups}
    viewers = [holder for holder, *grant in _grants(node.space) if grant == ["read", "space"]]
    locks = filter(None, (named_by_restriction(wiki, each) for each in (node, *wiki.ancestors(node))))
    return not any(map(own.isdisjoint, (viewers, *locks)))


def _grants(space):
    readers = [EVERY_ACCOUNT] if space.readers is None else space.readers
    return [(EXPORTERS, "export", "space"), (EXPORTERS, "read", "comment")] + [
        (reader, *operation) for reader in readers for operation in (("create", "page"), ("read", "space"))
    ]


def groups(wiki):
    """Those that hold a permission in some space."""
    return {holder for space in wiki.spaces for holder, *_ in _grants(space) if isinstance(holder, Group)}


def _cloud_principal(holder):
    if isinstance(holder, User):
        return "user", holder.account_id
    return ("group", holder.id) if isinstance(holder, Group) else ("access_class", holder)


def cloud_rows(space, *, roles):
    grants = [(_cloud_principal(holder), *operation) for holder, *operation in _grants(space)]
    if roles:
        grants = [(("role", GUEST_ROLE), "export", "space"), (("role", VIEWER_ROLE), "read", "space")]
    return [
        {
            "id": f"{space.id}{number}",
            "principal": {"type": kind, "id": name},
            "operation": {"key": key, "targetType": target},
        }
        for number, ((kind, name), key, target) in enumerate(grants)
    ]


def role_rows(space):
    roles = {
        holder: VIEWER_ROLE if grant == ["read", "space"] else GUEST_ROLE for holder, *grant in _grants(space)
    }
    principals = ((*_cloud_principal(holder), role) for holder, role in roles.items())
    return [
        {"principal": {"principalType": kind.upper(), "principalId": name}, "roleId": role}
        for kind, name, role in principals
    ]


def _subject(holder):
    if isinstance(holder, User):
        return {"type": "user", "userKey": holder.key}
    if isinstance(holder, Group):
        return {"type": "group", "name": holder.name}
    return {"type": "anonymous"} if holder == ANONYMOUS else None


def datacenter_rows(space):
    return [
        {
            "operation": {"operationKey": key, "targetType": target},
            "subject": subject,
            "spaceKey": space.key,
            "spaceId": int(space.id),
        }
        for holder, key, target in _grants(space)
        if (subject := _subject(holder))
    ]
