"""Whole runs against the habits of real servers."""

import pytest

from tests.scenarios.harness import both_flavours, pad
from tests.simulator import Caps, faults


@pytest.mark.parametrize("flavour", ["datacenter"])
@pytest.mark.parametrize("route", ["attachments", "comments", "labels"])
async def test_a_list_that_shifts_between_two_batches_removes_nothing(wiki, site, export, route):
    site.caps = Caps.of(5)
    names = [f"item-{number}" for number in range(8)]
    page = wiki.add_page("Home", labels=names)
    files = [wiki.attach(page, f"{name}.txt") for name in names]
    comments = [wiki.comment(page, f"About {name}.") for name in names]
    await export(survey=False)
    before = export.files
    delete_the_first = {
        "attachments": lambda: wiki.delete(files[0]),
        "comments": lambda: wiki.delete(comments[0]),
        "labels": lambda: wiki.set_labels(page, *names[1:]),
    }
    fault = site.inject(faults.before(delete_the_first[route]), route, after=1, times=1)

    await export(survey=False)

    assert fault.hits == 1
    assert [name for name in before.keys() - export.files.keys() if names[0] not in name] == []
    assert set(names[1:]) <= set(export.front_matter(page)["labels"])
    assert all(f"About {name}." in export.text(page) for name in names[1:])


@both_flavours
async def test_an_export_from_a_site_that_manages_only_small_batches(wiki, site, export):
    for page in pad(wiki, 20):
        wiki.attach(page, "notes.txt")
        wiki.comment(page)
    site.inject(faults.too_large(8))

    result = await export()

    assert (result.complete, result.survey) == (True, "used")
    site.heal()
    await export.assert_as_fresh()


@both_flavours
async def test_a_resolved_footer_comment_is_shown_as_resolved(wiki, export):
    page = pad(wiki)[0]
    comment = wiki.comment(page, "Is this settled?")
    await export()
    for resolution in ("resolved", "reopened"):
        wiki.resolve(comment, resolution)
        await export()
        assert ("resolved" in export.text(page)) == (resolution == "resolved")


@pytest.mark.parametrize("claimed", [0, 3, 30])
async def test_a_file_whose_listed_size_is_wrong_is_saved_once(wiki, site, export, claimed):
    page = pad(wiki)[0]
    wiki.attach(page, "photo.jpg", b"Ten bytes.", claimed_size=claimed)
    assert (await export()).complete
    assert site.count("download") == 1
    assert b"Ten bytes." in export.files.values()

    await export.assert_settled()
    assert site.count("download") == 0
    wiki.edit(page, "New words.")
    await export()
    assert site.count("download") == 0
    await export.assert_as_fresh()
