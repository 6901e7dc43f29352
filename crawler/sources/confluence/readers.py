"""Who may read: the names in a view restriction, and in a space's permissions."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from crawler.errors import RequestError
from crawler.model import ANONYMOUS, NO_NAMES, TOO_MANY_NAMES, Audience, Node, Space
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, dig, number, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import UntoldError

Principal = tuple[str, str]
"""A kind (`user`, `group`, `role` or another) and an id."""

_NAMES_PER_BATCH = 200
_ROWS_PER_BATCH = 250
_USER_KEY = re.compile("[0-9a-f]{32}")
_UNIDENTIFIED = "unidentified"


def embedded_restriction(restriction: Any, *, cloud: bool) -> Audience | None:
    """Whom a `read` restriction names; None if a list was left out or may have been cut short."""
    lists = _lists(restriction)
    if lists is None or any(map(_is_cut, lists.values())):
        return None
    if not (named := _named(lists, cloud=cloud)):
        return NO_NAMES
    return _audience(named) if cloud or len(named) < _NAMES_PER_BATCH else None


async def ask_restriction(transport: Transport, node: Node, *, cloud: bool) -> Audience:
    """Users and groups are two lists that share one offset."""
    path = (
        f"/rest/api/content/{node.id}/restriction/byOperation/read"
        f"?expand=restrictions.user,restrictions.group&limit={_NAMES_PER_BATCH}"
    )
    found: set[Principal] = set()
    start = 0
    while True:
        lists = _lists(await transport.get("restrictions", f"{path}&start={start}" if start else path))
        if lists is None:
            raise RequestError("the reply does not say who may read the page")
        named = set(_named(lists, cloud=cloud))
        lengths = [
            len(each["results"]) for each in lists.values() if each["results"] and _is_cut(each, start)
        ]
        if not lengths:
            is_cut = not cloud and _may_be_cut_by_data_center(found | named)
            return TOO_MANY_NAMES if is_cut else _audience(found | named)
        if named <= found:
            return TOO_MANY_NAMES
        found |= named
        start += min(lengths)


async def ask_cloud_space(transport: Transport, space: Space) -> Audience:
    """On a site with roles, a permission can belong to a role, or be listed for no one at all."""

    async def rows(name: str) -> list[Row]:
        path = f"/api/v2/spaces/{space.id}/{name}?limit={_ROWS_PER_BATCH}"
        # The rows have no id that is known to be unique.
        return await Pager(transport, "permissions", path, dict, key="").by_cursor()

    granted = [
        (text(row, "principal", "type").lower(), text(row, "principal", "id"))
        for row in await rows("permissions")
        if _is_read_space(row)
    ]
    roles = {name for kind, name in granted if kind == "role" and _class_name(name) != ANONYMOUS}
    readers = [(kind, name) for kind, name in granted if kind != "role" or name not in roles]
    if roles or not granted:
        readers += [
            (text(row, "principal", "principalType").lower(), text(row, "principal", "principalId"))
            for row in await rows("role-assignments")
            if not granted or text(row, "roleId") in roles
        ]
    return _audience(readers)


async def ask_data_center_space(transport: Transport, space: Space) -> Audience:
    path = f"/rest/api/space/{quote(space.key, safe='~@')}/permissions"
    try:
        rows = await transport.array("permissions", path)
    except RequestError as error:
        # An account that is no admin gets 500, and a server before 9.1 has no such route.
        if error.status not in (403, 404, 500):
            raise
        advice = "Data Center tells only an admin of the space, and only from version 9.1"
        raise UntoldError(f"{error}; {advice}", status=error.status) from None
    subjects = (row.get("subject") for row in rows if _is_read_space(row))
    readers = [_principal(text(each, "type").lower(), each, cloud=False) for each in subjects]
    try:
        if any(map(_is_read_space, await transport.array("permissions", f"{path}/anonymous"))):
            readers.append(("class", ANONYMOUS))
    except RequestError as error:
        if error.status != 404:
            raise
    return _audience(readers)


async def ask_groups(transport: Transport, user_id: str, *, cloud: bool) -> list[str]:
    key = "id" if cloud else "name"
    for parameter in ("accountId",) if cloud else user_parameters(user_id):
        path = route("/rest/api/user/memberof", {parameter: user_id, "limit": _NAMES_PER_BATCH})
        pager = Pager(transport, "groups", path, lambda row: text(row, key) or None, key=key)
        try:
            # A list of groups need not have links.
            return sorted(await pager.by_offset(thorough=True))
        except RequestError as error:
            if error.status not in (400, 404):
                raise
    raise RequestError(f"the site knows no user with the id {user_id!a}", status=404)


def user_parameters(user_id: str) -> tuple[str, str]:
    """Data Center knows a user by key or by name, and an id does not say which. The likelier is first."""
    return ("key", "username") if _USER_KEY.fullmatch(user_id) else ("username", "key")


def _may_be_cut_by_data_center(named: set[Principal]) -> bool:
    """Some releases stop at one name more than their limit, whatever the offset."""
    users = sum(kind == "user" for kind, _ in named)
    return _NAMES_PER_BATCH + 1 in (users, len(named) - users, len(named))


def _is_read_space(row: Row) -> bool:
    operation = text(row, "operation", "key") or text(row, "operation", "operationKey")
    return (operation, text(row, "operation", "targetType")) == ("read", "space")


def _lists(restriction: Any) -> dict[str, Row] | None:
    users, groups = dig(restriction, "restrictions", "user"), dig(restriction, "restrictions", "group")
    is_whole = type(dig(users, "results")) is list and type(dig(groups, "results")) is list
    return {"user": users, "group": groups} if is_whole else None


def _is_cut(names: Row, start: int = 0) -> bool:
    """A list of groups need not have links, so one that is full may go on."""
    if not (names["results"] or names.get("size") or names.get("totalSize")):  # as most are
        return bool(text(names, "_links", "next"))
    length, limit = len(names["results"]), number(names, "limit")
    total = max(number(names, "totalSize") or 0, number(names, "size") or 0)
    return bool(text(names, "_links", "next") or (limit and length >= limit) or total > start + length)


def _named(lists: dict[str, Row], *, cloud: bool) -> list[Principal]:
    return [_principal(kind, row, cloud=cloud) for kind, names in lists.items() for row in names["results"]]


def _principal(kind: str, row: Any, *, cloud: bool) -> Principal:
    if kind == "user":
        return kind, text(row, "accountId") if cloud else text(row, "userKey") or text(row, "username")
    if kind == "group":
        return kind, text(row, "id" if cloud else "name")
    return kind, kind


def _audience(principals: Iterable[Principal]) -> Audience:
    users, groups, classes = set(), set(), set()
    for kind, name in principals:
        if not name:
            # It lets no one in, and keeps the restriction from looking like none.
            classes.add(_UNIDENTIFIED)
        elif kind == "user":
            users.add(name)
        elif kind == "group":
            groups.add(name)
        else:
            classes.add(_class_name(name))
    if not (users or groups or classes):
        return NO_NAMES
    return Audience(frozenset(users), frozenset(groups), frozenset(classes))


def _class_name(name: str) -> str:
    """Routes spell one class as `all-licensed-users` and as `ALL_LICENSED_USERS`."""
    name = name.lower().replace("_", "-").removesuffix("-user-class")
    return ANONYMOUS if name == "anonymous" else name
