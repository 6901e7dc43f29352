"""Who is calling, and what each flavour answers to those it does not let in."""

import base64

from .exchange import Reply


def _has_token(call, access):
    if access.token is None:
        return False
    pair = base64.b64encode(f"{access.username}:{access.token}".encode()).decode()
    expected = f"Bearer {access.token}" if access.username is None else f"Basic {pair}"
    return call.headers.get("Authorization") == expected


def _has_session(call, access):
    cookies = {cookie.strip() for cookie in call.headers.get("Cookie", "").split(";")}
    if access.cookie and cookies >= {cookie.strip() for cookie in access.cookie.split(";")}:
        return True
    return bool(access.headers) and all(
        call.headers.get(name) == value for name, value in access.headers.items()
    )


def turn_away(call, route):
    """The reply for a caller who may not use this route, or None. Sets `call.signed_in`."""
    site = call.simulator
    access = site.access
    valid = access.expires_after is None or site.count() <= access.expires_after
    by_token = valid and _has_token(call, access)
    scheme = call.headers.get("Authorization", "").partition(" ")[0]
    if scheme == "Basic" and access.basic_disabled:
        return Reply(403, {"message": "Basic Authentication has been disabled on this instance."})
    if scheme == "Bearer" and site.cloud:
        if call.host == "gateway" and not by_token:
            return Reply(401, {"code": 401, "message": "Unauthorized"})
        by_token = by_token and call.host == "gateway"
        if not (by_token or access.anonymous):
            return call.error(403)
    if by_token and site.needs_gateway and call.host == "site":
        return Reply.html("Unauthorized", 401)
    if by_token and site.cloud and access.scopes is not None and route.scope:
        needed = {f"read:{name}:confluence" for name in route.scope.format(**call.params).split()}
        if not needed <= access.scopes:
            return Reply(401, {"code": 401, "message": "Unauthorized; scope does not match"})
    call.signed_in = by_token or (valid and _has_session(call, access))
    if call.signed_in or access.anonymous:
        return None
    if access.login_page:
        return Reply.redirect(f"{site.context_path}/login.action?permissionViolation=true")
    if not site.cloud:
        return call.error(401, "Client must be authenticated to access this resource.")
    if call.local_path.startswith("/api/v2/"):
        return call.error(404)
    return call.error(403, "Current user not permitted to use Confluence")
