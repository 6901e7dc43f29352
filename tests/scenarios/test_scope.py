import base64
from datetime import UTC, datetime

import pytest

from crawler.errors import SettingsError
from tests.scenarios.harness import both_flavours, handbook, in_memory, pad
from tests.simulator import FLAVOURS, bodies, faults


def titles(export):
    return {record["title"] for record in export.pages.values() if not record["title"].startswith("Filler")}


def tiny(page):
    return base64.b64encode(int(page.id).to_bytes(8, "little"), b"_-").decode().rstrip("A=")


def two_spaces(wiki):
    handbook(wiki)
    runbook = wiki.add_page("Runbook", bodies.link(wiki.find("Guide")), space=wiki.add_space("OPS"))
    return runbook, wiki.add_page("Pointer", bodies.link(runbook))


@in_memory
async def test_links_between_spaces_of_one_run_are_local(wiki, export):
    runbook, pointer = two_spaces(wiki)
    await export(["ENG", "ops"], profile="tree")
    assert export.linked_files(runbook) == [export.path(wiki.find("Guide"))]
    assert export.linked_files(pointer) == [export.path(runbook)]


@in_memory
async def test_runs_with_different_targets_add_up(wiki, export):
    runbook, pointer = two_spaces(wiki)
    await export("ENG")
    assert export.linked_files(pointer) == []
    await export("OPS")
    await export.assert_as_fresh(["ENG", "OPS"])
    wiki.rename(wiki.find("Guide"), "Manual")
    wiki.delete(wiki.add_page("Passing"))
    await export("ENG")
    assert export.linked_files(runbook) == [export.path(wiki.find("Manual"))]
    for target in ("OPS", "ENG"):
        await export.assert_settled(target)


@in_memory
async def test_only_this_runs_targets_lose_pages(wiki, export):
    runbook, _ = two_spaces(wiki)
    await export(["ENG", "OPS"])
    wiki.delete(runbook)
    wiki.rename(wiki.find("Guide"), "Manual")
    assert (await export("ENG")).complete
    assert "Runbook" in titles(export)


@pytest.mark.parametrize(
    "url",
    [
        "/spaces/ENG/pages/{id}/Guide#Top",
        "/spaces/ENG/pages/edit-v2/{id}",
        "/pages/viewpage.action?pageId={id}",
        "/pages/viewpage.action?spaceKey=ENG&title=Guide",
        "/display/ENG/guide",
        "/x/{tiny}",
    ],
)
async def test_any_url_of_a_page_is_a_target_and_a_local_link(wiki, site, export, url):
    handbook(wiki)
    guide = wiki.find("Guide")
    url = site.url + url.format(id=guide.id, tiny=tiny(guide))
    child = wiki.add_page("Child", bodies.url(url, "up"), parent=guide)
    await export(url, confluence={"url": None})
    assert titles(export) == {"Guide", "Includer", "Child"}
    assert export.linked_files(child) == [export.path(guide)]
    assert export.front_matter(guide)["is_seed"] and export.manifest["seed_page_ids"] == [guide.id]


@pytest.mark.parametrize(
    "url", ["/spaces/ENG", "/spaces/ENG/overview?homepageId=1", "/display/ENG/", "/spaces/ENG/pages"]
)
@in_memory
async def test_any_url_of_a_space_is_a_target(wiki, site, export, url):
    wiki.add_page("One"), wiki.add_page("Two")
    await export(site.url + url)
    assert titles(export) == {"One", "Two"}


@both_flavours
async def test_a_page_that_is_not_there_is_a_usage_error(wiki, site, export):
    wiki.add_page("One")
    with pytest.raises(SettingsError, match="no page at"):
        await export(f"{site.url}/spaces/ENG/pages/999")


@both_flavours
async def test_what_is_outside_the_export_is_a_link_and_lends_no_content(wiki, site, export):
    handbook(wiki)
    guide, snippet = wiki.find("Guide"), wiki.find("Snippet")
    elsewhere = f"https://other.example/wiki/spaces/ENG/pages/{guide.id}"
    page = wiki.add_page("Out", [bodies.link(snippet), bodies.url(elsewhere, "twin")], parent=guide)
    await export(site.page_url(guide))
    assert export.mentions("Shared words") == [] and export.linked_files(page) == []
    assert snippet.id in export.text(page) and elsewhere in export.text(page)


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_a_link_to_a_page_that_never_existed_keeps_its_text(wiki, export):
    link = '<p><ac:link><ri:page ri:content-title="Someday" /></ac:link></p>'
    page = wiki.add_page("Hopeful", bodies.raw(storage=link))
    assert [note.id for note in (await export()).unresolved_links] == [page.id]
    assert export.text(page).endswith("\nSomeday\n")
    someday = wiki.add_page("Someday")
    assert (await export()).unresolved_links == ()
    assert export.linked_files(page) == [export.path(someday)]


async def test_a_page_that_leaves_a_subtree_stays_only_for_another_target(wiki, site, export):
    handbook(wiki)
    guide = site.page_url(wiki.find("Guide"))
    await export.prepare(guide)
    wiki.move(wiki.find("Includer"), wiki.find("Home"))
    await export(guide)
    assert titles(export) == {"Guide"}
    wiki.move(wiki.find("Includer"), wiki.find("Guide"))
    await export(["ENG", guide])
    wiki.move(wiki.find("Includer"), wiki.find("Home"))
    await export(guide)
    assert "Includer" in titles(export)


async def test_a_subtree_goes_through_folders_and_can_start_at_one(wiki, site, export):
    top = wiki.add_page("Top")
    folder = wiki.add_folder("Folder", parent=top)
    wiki.add_page("Deep", parent=wiki.add_folder("Inner", parent=folder))
    wiki.add_page("Beside")
    await export(f"{site.url}/spaces/ENG/folder/{folder.id}")
    assert titles(export) == {"Deep"}
    await export(site.page_url(top))
    assert titles(export) == {"Top", "Deep"}


async def test_personal_spaces_and_renamed_keys(wiki, site, export):
    personal = wiki.add_page("Mine", space=wiki.add_space("~writer@example.com"))
    renamed = wiki.add_page("Renamed", space=wiki.add_space("OLD", alias="NEW"))
    links = [bodies.url(f"{{site}}/display/{key}/Renamed", key) for key in ("OLD", "NEW")]
    wiki.edit(personal, links)
    await export([f"{site.url}/spaces/~writer@example.com/overview", "NEW"], profile="tree")
    assert export.linked_files(personal) == [export.path(renamed)] * 2


@both_flavours
async def test_blog_posts_by_default_and_archived_pages_on_request(wiki, export):
    handbook(wiki)
    wiki.archive(wiki.find("Guide"))
    await export()
    assert "Launch" in titles(export) and "Guide" not in titles(export)
    await export(archived=True, blogposts=False)
    assert "Launch" not in titles(export) and export.front_matter(wiki.find("Guide"))["status"] == "archived"
    assert export.pages[wiki.find("Guide").id]["comment_count"] == 4


@in_memory
async def test_subtrees_and_labels_are_left_out(wiki, site, export):
    handbook(wiki)
    everything = {"Home", "Guide", "Snippet", "Includer", "Linker", "By label", "Launch"}
    result = await export(exclude_pages=[site.page_url(wiki.find("Guide")), wiki.find("Linker").id])
    assert titles(export) == everything - {"Guide", "Includer", "Linker"}
    assert result.complete and result.counts.pages_left_out == 3
    await export(exclude_pages=[], exclude_labels=["HowTo"], profile="tree")
    assert titles(export) == everything - {"Guide"}
    assert not any("guide" in path for path in export.files)
    await export.assert_as_fresh(exclude_labels=["HowTo"], profile="tree")


def secret_subtree(wiki):
    home = handbook(wiki)
    secret = wiki.add_page("Classified", "Hidden words.", parent=home, labels=["howto"])
    below = wiki.add_page("Classified child", "Hidden words.", parent=secret)
    wiki.attach(below, "classified.txt", "Hidden words.")
    wiki.add_page("Leaky", [bodies.include(secret), bodies.macro("pagetree")], parent=home)
    return secret, below


@both_flavours
async def test_restricted_pages_are_marked(wiki, export):
    secret, below = secret_subtree(wiki)
    wiki.restrict(secret, "user")
    result = await export()
    assert {(note.id, note.note) for note in result.restricted} == {
        (secret.id, "own"),
        (below.id, "inherited"),
    }
    assert export.front_matter(below)["restricted"] is True
    assert "restricted" not in export.front_matter(wiki.find("Home"))


async def test_a_restriction_is_inherited_from_a_folder_above_the_target(wiki, site, export):
    folder = wiki.add_folder("Closed")
    wiki.restrict(folder)
    page = wiki.add_page("Inside", parent=wiki.add_page("Between", parent=folder))
    await export(site.page_url(page))
    assert export.front_matter(page)["restricted"] is True


@both_flavours
async def test_a_page_restricted_since_is_removed_without_a_trace_whatever_search_says(wiki, site, export):
    secret, _ = secret_subtree(wiki)
    await export(exclude_restricted=True)
    assert export.mentions("Hidden words")
    site.search.freeze(wiki)
    wiki.restrict(secret)
    assert (await export(exclude_restricted=True)).complete
    await export.assert_settled(exclude_restricted=True)
    assert export.mentions("Hidden words") == export.mentions("lassified") == []


@both_flavours
async def test_a_page_whose_restriction_cannot_be_read_is_not_written(wiki, site, export):
    secret, below = secret_subtree(wiki)
    site.lists.omit_expansions = {"restrictions"}
    site.inject(faults.status(500), "restriction", when=lambda call: call.id == secret.id)
    result = await export(exclude_restricted=True)
    assert {failure.page_id for failure in result.failures} == {secret.id, below.id}
    assert export.mentions("Hidden words") == export.mentions("lassified") == []


async def test_another_runs_page_lends_nothing_once_it_is_restricted(wiki, export):
    runbook, _ = two_spaces(wiki)
    await export.prepare("OPS", exclude_restricted=True)
    wiki.restrict(runbook)
    wiki.edit(runbook, "Hidden words.")
    wiki.add_page("Leaky", bodies.include(runbook))
    await export("ENG", exclude_restricted=True)
    assert export.mentions("Hidden words") == []


@pytest.mark.parametrize(
    ("flavour", "depth", "children", "expected"),
    [
        ("memory", 0, True, "A"),
        ("memory", 1, False, "AB"),
        *((flavour, *case) for flavour in FLAVOURS for case in [(1, True, "ABK"), (5, False, "ABCD")]),
    ],
)
async def test_a_link_crawl_goes_as_deep_as_it_is_told(wiki, site, export, depth, children, expected):
    a, b, c = (wiki.add_page(title) for title in "ABC")
    d = wiki.add_page("D", bodies.link(a), space=wiki.add_space("OPS"))
    for page, target in [(a, b), (b, c), (c, d)]:
        wiki.edit(page, bodies.link(target))
    wiki.add_page("K", parent=wiki.add_folder("F", parent=a) if site.cloud else a)
    pad(wiki)
    options = {
        "seeds": [site.page_url(a)],
        "max_depth": depth,
        "follow_children": children,
        "confluence": {"space": []},
    }
    assert (await export(**options)).complete
    assert {record["title"] for record in export.pages.values()} == set(expected)
    assert [export.pages[page.id]["depth"] for page in (a, b) if page.title in expected] == [0, 1][
        : len(expected)
    ]
    await export.assert_settled(**options)


async def test_a_crawl_removes_what_it_no_longer_reaches_but_not_after_a_failure(wiki, site, export):
    far = wiki.add_page("Far")
    seed = wiki.add_page("Seed", bodies.link(far))
    options = {"seeds": [site.page_url(seed)], "max_depth": 1, "confluence": {"space": []}}
    await export.prepare(**options)
    site.break_body(seed)
    assert (await export(**options)).failures and titles(export) == {"Seed", "Far"}
    site.heal()
    wiki.edit(seed, "No links.")
    await export(**options)
    assert titles(export) == {"Seed"}


@pytest.mark.parametrize("route", ["pages", "restriction"])
async def test_a_page_that_fails_does_not_keep_the_text_of_one_restricted_since(wiki, site, export, route):
    secret, _ = secret_subtree(wiki)
    leaky = wiki.find("Leaky")
    await export.prepare(exclude_restricted=True)
    wiki.restrict(secret)
    if route == "pages":
        site.break_body(leaky, "adf", "storage")
    else:
        site.inject(faults.status(500), "restriction", when=lambda call: call.id == leaky.id)
    result = await export(exclude_restricted=True)
    assert [failure.page_id for failure in result.failures] == [leaky.id]
    assert export.mentions("Hidden words") == []
    site.heal()
    await export(exclude_restricted=True)
    await export.assert_as_fresh(exclude_restricted=True)


@pytest.mark.parametrize("profile", ["flat", "mkdocs"])
@in_memory
async def test_a_runs_options_take_nothing_from_another_runs_pages(wiki, site, export, profile):
    runbook, _ = two_spaces(wiki)
    wiki.attach(runbook, "map.png", b"the map")
    wiki.comment(runbook, "Still true.")
    await export("OPS")
    await export("ENG", profile=profile, comments=False, attachments={"download": False})
    assert "Still true." in export.text(runbook) and export.mentions("the map") == [f"{runbook.id}_map.png"]
    await export("OPS", profile=profile)
    assert site.count("download") == 0
    await export("ENG", profile=profile, comments=True, attachments={"download": True})
    await export.assert_as_fresh(["OPS", "ENG"], profile=profile)


@in_memory
async def test_crawls_from_different_seeds_add_up(wiki, site, export):
    pages = [wiki.add_page("One"), wiki.add_page("Two")]
    for page in pages:
        await export(confluence={"space": []}, seeds=[site.page_url(page)])
    assert set(export.pages) == {page.id for page in pages}


async def test_a_folder_that_answers_404_costs_no_page_below_it(wiki, site, export):
    top = wiki.add_page("Top")
    inside = wiki.add_page("Inside", parent=wiki.add_folder("Docs", parent=top))
    await export.prepare(site.page_url(top))
    site.inject(faults.status(404), "container")
    result = await export(site.page_url(top))
    assert inside.id in export.pages and [warning.kind for warning in result.warnings] == ["tree"]


@both_flavours
async def test_a_blog_url_names_the_post_of_its_day(wiki, site, export):
    wiki.add_blogpost("Weekly")
    with wiki.just_now():
        latest = wiki.add_blogpost("Weekly")
    day = datetime.fromtimestamp(latest.edits[0].time, UTC)
    await export(f"{site.url}/display/ENG/{day:%Y/%m/%d}/Weekly")
    assert set(export.pages) == {latest.id}
