import pytest

from crawler.errors import RequestError
from crawler.model import Author
from tests.simulator import Caps, bodies, faults
from tests.sources.confluence.helpers import serving

cloud_only = pytest.mark.parametrize("flavour", ["cloud"])
datacenter_only = pytest.mark.parametrize("flavour", ["datacenter"])


def edit(wiki, page, versions):
    for number in range(page.version + 1, versions + 1):
        wiki.edit(page, f"Text {number}.", message=f"Change {number}")


async def listed(client, node, since=None):
    return {version.number: version async for version in client.versions(node, since)}


async def whole(client, node, version):
    return version if version.body else await client.old_version(node, version)


@pytest.mark.parametrize("kind", ["page", "blogpost"])
async def test_a_version_has_its_author_time_comment_title_and_body(wiki, flavour, kind):
    page, editor = getattr(wiki, f"add_{kind}")("Draft"), wiki.add_user("Editor")
    wiki.edit(page, "Second text.", author=editor, message="Why")
    wiki.rename(page, "Final")
    wiki.edit(page, "Last text.", message="Done")

    async with serving(wiki, flavour, caps=Caps.of(3)) as (_, client, nodes):
        versions = await listed(client, nodes["Final"])
        second = await whole(client, nodes["Final"], versions[2])
        authors = await client.authors([second.author_id, "nobody"])

    assert sorted(versions) == [1, 2, 3, 4]
    assert (second.title, second.message, second.created_at) == ("Draft", "Why", "2023-01-02T09:05:05Z")
    assert "Second text." in second.body.text
    assert authors == {second.author_id: Author("Editor")}
    assert nodes["Final"].version_message == "Done"


@cloud_only
async def test_cloud_takes_a_request_a_batch_and_stops_at_what_is_known(wiki, home, flavour):
    edit(wiki, home, 9)
    async with serving(wiki, flavour, caps=Caps.of(3)) as (site, client, nodes):
        versions = await listed(client, nodes["Home"])
        assert all(version.body for version in versions.values())
        assert site.count() == 3

        assert sorted(await listed(client, nodes["Home"], versions[8])) == [7, 8, 9]
        assert site.count() == 4


@cloud_only
async def test_a_version_that_breaks_its_batch_costs_only_itself(wiki, home, flavour):
    edit(wiki, home, 3)
    wiki.past.of(home, 2).fails = 500
    async with serving(wiki, flavour) as (_, client, nodes):
        versions = await listed(client, nodes["Home"])

        assert "Text of Home." in (await whole(client, nodes["Home"], versions[1])).body.text
        with pytest.raises(RequestError, match="500"):
            await whole(client, nodes["Home"], versions[2])


@cloud_only
async def test_a_version_without_adf_comes_in_storage_format(wiki, flavour):
    wiki.edit(wiki.add_page("Old", bodies.raw(adf="", storage="<p>Legacy.</p>")), "New.")
    async with serving(wiki, flavour) as (_, client, nodes):
        first = await whole(client, nodes["Old"], (await listed(client, nodes["Old"]))[1])

    assert first.body.text == "<p>Legacy.</p>"


@cloud_only
async def test_an_address_comes_with_the_name_at_no_further_request(wiki, flavour):
    async with serving(wiki, flavour) as (site, client, _):
        site.inject(faults.rewrite(lambda call, body: body["results"][0].update(email="a@example.com")))
        await client.user_names([wiki.author.account_id])
        authors = await client.authors([wiki.author.account_id])

    assert (list(authors.values()), site.count()) == ([Author("Wiki Author", "a@example.com")], 1)


@datacenter_only
@pytest.mark.parametrize("root", ["api", None])
async def test_data_center_releases_differ_in_their_list(wiki, home, flavour, root):
    edit(wiki, home, 4)
    async with serving(wiki, flavour) as (site, client, nodes):
        site.quirks.version_list = root
        versions = await listed(client, nodes["Home"])
        site.clear_log()
        later = await listed(client, nodes["Home"], versions[3])

    assert [versions[number].message for number in (1, 2, 3)] == ["", "Change 2", "Change 3"]
    assert 3 in later
    assert site.count("versions", "version") == (1 if root else 3)
