import unicodedata

import pytest

from crawler.events import FileDone
from tests.scenarios.harness import both_flavours, in_memory, pad
from tests.simulator import bodies, faults

KILOBYTE_LIMIT = {"max_size_mb": 1 / 1024}


def results(export):
    return {
        event.result.original_name: event.result for event in export.events if isinstance(event, FileDone)
    }


@both_flavours
async def test_awkward_names_are_saved_apart_and_linked_exactly(wiki, export):
    page = wiki.add_page("Files")
    names = [
        "../x",
        "a b",
        "a_b",
        "A B",
        "x:y?",
        "é" * 200 + ".png",
        "(1) #2 50%.png",
        "a%2Fb",
        "nul.",
        "...",
    ]
    names += [unicodedata.normalize(form, "한글.txt") for form in ("NFC", "NFD")]
    files = [wiki.attach(page, name) for name in names]
    wiki.edit(page, [bodies.file_link(file) for file in files])
    assert (await export()).complete
    assert [path.read_bytes() for path in export.linked_files(page)] == [file.data for file in files]
    saved = export.pages[page.id]["attachments"]
    assert len({unicodedata.normalize("NFC", name).casefold() for name in saved}) == len(names)
    assert all(len(name.encode()) <= 160 and not set(name) & set('/\\<>:"|?* ') for name in saved)
    assert {f"{page.id}_a_b", f"{page.id}_a_b_{files[2].number}"} < {
        name.replace("_att", "_") for name in saved
    }


@in_memory
async def test_a_suffix_stays_when_the_clash_is_gone(wiki, export):
    page = wiki.add_page("Files")
    first, second = wiki.attach(page, "a b.txt"), wiki.attach(page, "a_b.txt")
    await export()
    wiki.delete(first)
    await export()
    assert export.pages[page.id]["attachments"] == [f"{page.id}_a_b_{second.id}.txt"]


@both_flavours
async def test_two_files_that_swap_names_keep_their_bytes(wiki, site, export):
    page = wiki.add_page("Files")
    first, second = wiki.attach(page, "a.txt"), wiki.attach(page, "b.txt")
    wiki.edit(page, [bodies.file_link(first), bodies.file_link(second)])
    await export.prepare()
    wiki.rename(first, "b.txt")
    wiki.rename(second, "a.txt")
    await export()
    assert [path.read_bytes() for path in export.linked_files(page)] == [first.data, second.data]
    assert site.count("download") == 0


@pytest.mark.parametrize(("claimed", "downloads"), [(None, 0), (10, 1)])
async def test_a_file_over_the_limit_is_skipped_even_if_its_size_lied(wiki, site, export, claimed, downloads):
    page = wiki.add_page("Files")
    wiki.edit(page, bodies.file_link(wiki.attach(page, "big.bin", 300_000, claimed_size=claimed)))
    result = await export(attachments=KILOBYTE_LIMIT)
    assert result.complete and site.count("download") == downloads
    assert results(export)["big.bin"].skipped and "MAX_SIZE_MB" in result.skipped_files[0].reason
    assert f"{site.url}/download/attachments/{page.id}/big.bin" in export.text(page)
    assert not (export.root / "attachments").exists()
    await export.assert_settled(attachments=KILOBYTE_LIMIT)
    assert site.count("download") == 0


async def test_types_are_left_out_by_extension_or_media_type(wiki, export):
    page = wiki.add_page("Files")
    for name in ("film.MP4", "song.mp3", "notes.txt"):
        wiki.attach(page, name)
    assert (await export(attachments={"exclude_types": [".mp4", "audio/*"]})).complete
    assert export.pages[page.id]["attachments"] == [f"{page.id}_notes.txt"]


@pytest.mark.parametrize(
    ("flavour", "fault"),
    [
        *(("cloud", fault) for fault in (faults.status(404), faults.status(500), faults.cut())),
        ("datacenter", faults.status(404)),
    ],
)
async def test_a_failed_download_is_a_warning_and_is_tried_again(wiki, site, export, fault):
    page = wiki.add_page("Files")
    bad, _ = wiki.attach(page, "bad.txt"), wiki.attach(page, "good.txt")
    wiki.edit(page, bodies.file_link(bad))
    pad(wiki)
    site.quirks.download = "direct"
    site.inject(fault, "download", when=lambda call: bad.id in call.path or "bad.txt" in call.path)
    result = await export()
    assert not result.failures and not result.complete and not result.refused
    assert [(warning.kind, warning.page_id) for warning in result.warnings] == [("attachment", page.id)]
    assert (
        results(export)["bad.txt"].error and results(export)["good.txt"].saved_name == f"{page.id}_good.txt"
    )
    assert [path.name for path in export.linked_files(page)] == [f"{page.id}_good.txt"]
    assert list((export.root / ".crawler/tmp").iterdir()) == []
    site.heal()
    assert (await export()).complete and site.count("download") == 1
    await export.assert_as_fresh()


@pytest.mark.parametrize("route", ["attachments", "download"])
async def test_a_failure_keeps_the_copy_at_hand(wiki, site, export, route):
    page = wiki.add_page("Files")
    file = wiki.attach(page, "plan.txt", "old")
    await export.prepare()
    before = export.files
    wiki.replace_file(file, "new")
    site.inject(faults.status(500), route)
    assert not (await export()).complete
    assert {**export.files, "metadata.json": None} == {**before, "metadata.json": None}
    site.heal()
    await export()
    await export.assert_as_fresh()


@pytest.mark.parametrize("route", ["download", "attachments"])
@both_flavours
async def test_all_downloads_refused_is_told_apart_every_night(wiki, site, export, route):
    wiki.attach(wiki.add_page("Files"), "a.txt")
    site.inject(faults.status(403), route)
    assert (await export()).refused == (await export()).refused == ("downloads",)


async def test_one_closed_file_never_counts_against_the_credentials(wiki, site, export):
    page = wiki.add_page("Files")
    closed, _ = wiki.attach(page, "closed.txt"), wiki.attach(page, "open.txt")
    site.inject(
        faults.status(403), "download", when=lambda call: closed.id in call.path or "closed" in call.path
    )
    for _ in range(2):
        result = await export()
        assert not result.complete and not result.refused


@both_flavours
async def test_an_image_of_another_page_is_downloaded_once(wiki, site, export):
    owner = wiki.add_page("Owner")
    logo = wiki.attach(owner, "logo.png")
    borrowers = [wiki.add_page(f"Borrower {n}", bodies.image(logo), position=n) for n in range(8)]
    result = await export(profile="tree")
    assert site.count("download") == 1 and result.counts.pages_written == 9
    assert all(export.linked_files(page)[0].read_bytes() == logo.data for page in borrowers)


async def test_a_download_url_becomes_the_saved_file(wiki, export):
    owner = wiki.add_page("Owner")
    file = wiki.attach(owner, "a b.pdf")
    page = wiki.add_page(
        "Linker", bodies.url(f"{{site}}/download/attachments/{owner.id}/a%20b.pdf?api=v2", "it")
    )
    await export()
    assert export.linked_files(page)[0].read_bytes() == file.data


async def test_a_slow_download_does_not_hold_up_other_pages(wiki, site, export):
    wiki.attach(wiki.add_page("Slow"), "big.bin")
    others = pad(wiki, 30)

    async def after_the_others(call, answer):
        while len(list(export.root.glob("filler*.md"))) < len(others):
            await faults.delay(0.01)(call, lambda: None)
        return answer()

    site.inject(after_the_others, "media")
    assert (await export(concurrency=1, retry={"timeout_seconds": 10, "max_attempts": 1})).complete


async def test_letters_of_any_script_stay_readable_in_a_link(wiki, export):
    page = wiki.add_page("Files")
    wiki.edit(page, bodies.image(wiki.attach(page, "схема #1 図.png")))
    await export()
    assert f"(attachments/{page.id}_схема_%231_図.png)" in export.text(page)


@in_memory
async def test_an_image_is_found_though_it_names_another_page_than_the_one_that_holds_it(wiki, export):
    logo = wiki.attach(wiki.add_page("Holder"), "logo.png", b"the logo")
    attrs = {"type": "file", "id": logo.file_id, "collection": "contentId-987654"}
    image = {"type": "mediaSingle", "content": [{"type": "media", "attrs": attrs}]}
    page = wiki.add_page("Copy", bodies.part(image, ""))
    await export()
    assert [path.read_bytes() for path in export.linked_files(page)] == [b"the logo"]
