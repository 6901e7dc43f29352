"""Who may read a space or a page, as the site tells it."""

import pytest

from crawler.errors import RequestError
from crawler.model import Audience
from crawler.sources.confluence.readers import embedded_restriction
from tests.simulator import Access, Caps, Group
from tests.sources.confluence.helpers import serving


def audience(flavour, users=(), groups=(), classes=()):
    cloud = flavour == "cloud"
    return Audience(
        frozenset(user.account_id if cloud else user.key for user in users),
        frozenset(group.id if cloud else group.name for group in groups),
        frozenset(classes),
    )


@pytest.mark.parametrize(("users", "groups"), [(0, 0), (2, 1), (7, 1), (1, 7), (3, 6)])
async def test_a_restriction_is_read_whole_and_a_cut_row_proves_nothing(wiki, home, flavour, users, groups):
    people = [wiki.add_user(f"Reader {n}") for n in range(users)]
    teams = [Group(f"team-{n}") for n in range(groups)]
    wiki.restrict(home, people + teams)
    async with serving(wiki, flavour, caps=Caps(names=3)) as (_, client, nodes):
        asked = await client.restriction(nodes["Home"])
        rows = await client.search_nodes(await client.space("ENG"))

    assert asked == audience(flavour, people, teams)
    assert rows[home.id].restriction == (asked if max(users, groups) < 3 else None)


def test_a_restriction_to_someone_without_an_id_is_still_one():
    lists = {"user": {"results": [{"type": "unknown"}]}, "group": {"results": []}}
    named = embedded_restriction({"restrictions": lists}, cloud=True)
    assert named
    assert not (named.users or named.groups)


@pytest.mark.parametrize(("flavour", "roles"), [("cloud", False), ("cloud", True), ("datacenter", False)])
async def test_a_space_is_read_by_those_with_the_permission_to_view_it(wiki, flavour, roles):
    people, team = [wiki.add_user(f"Reader {n}") for n in range(3)], Group("team")
    wiki.permit(wiki.spaces[0], [*people, team, "anonymous-users"])
    async with serving(wiki, flavour, caps=Caps.of(3), access=Access(roles=roles)) as (_, client, _):
        readers = await client.space_readers(await client.space("ENG"))

    assert readers == audience(flavour, people, [team], ["anonymous-users"])


async def test_data_center_tells_only_an_admin(wiki):
    async with serving(wiki, "datacenter", access=Access(admin=False)) as (site, client, _):
        with pytest.raises(RequestError, match="only an admin"):
            await client.space_readers(await client.space("ENG"))
        assert site.count("permissions") == 2


async def test_the_groups_of_a_user_are_named_as_restrictions_name_them(wiki, home, flavour):
    teams = [Group(f"team {number}") for number in range(4)]
    user = wiki.add_user("Ann", groups=teams)
    wiki.restrict(home, [*teams, Group("confluence-users")])
    async with serving(wiki, flavour, caps=Caps(names=3)) as (site, client, nodes):
        groups = await client.groups(user.account_id if site.cloud else user.key)
        assert groups == sorted((await client.restriction(nodes["Home"])).groups)
        with pytest.raises(RequestError, match="knows no user"):
            await client.groups("nobody&key=x")
