import zipfile
from pathlib import Path

import pytest

from crawler.cli.progress import Tally
from crawler.events import Reading
from tests.simulator.export_zip import write_export


@pytest.fixture
def export_zip(wiki):
    return write_export(wiki, Path("export.zip"))


@pytest.mark.parametrize(
    "arguments", [["export.zip"], ["export.zip", "-s", "eng"], ["unpacked"], ["./unpacked/"]]
)
def test_an_export_needs_no_settings(run, export_zip, arguments):
    with zipfile.ZipFile(export_zip) as archive:
        archive.extractall("unpacked/ENG")
    code, out, _ = run(*arguments)
    assert code == 0 and "Exported 3 pages, 2 files and 2 comments" in out


def test_an_export_replaces_the_site_that_the_environment_names(run, export_zip, site, monkeypatch):
    monkeypatch.setenv("CONFLUENCE_SPACE", "OTHER")
    assert run("export.zip").code == 0
    assert site.count() == 0


def test_a_zip_without_an_extension_is_one_beside_a_site_too(run, export_zip, site):
    export_zip.rename("backup")
    assert run("backup").code == 0 and site.count() == 0


def test_the_spaces_of_an_export_are_listed(run, export_zip):
    code, out, _ = run("spaces", "export.zip")
    assert code == 0 and out.splitlines()[1].startswith("ENG")


def test_a_file_that_the_zip_lacks_is_not_promised_for_the_next_run(run, wiki):
    write_export(wiki, Path("export.zip"), absent=[wiki.attach(wiki.pages()[0], "lost.png")])
    code, out, _ = run("export.zip", "--strict")
    assert code == 4 and "lost.png" in out and "a fuller zip" in out and "Survey" not in out


def test_a_space_key_stays_one_beside_a_folder_of_that_name(run, site):
    Path("ENG").mkdir()
    assert run("ENG", "-o", "ENG").code == 0
    assert site.count() > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.zip"], "missing.zip does not exist"),
        (["notes.txt"], "notes.txt is not a zip"),
        (["export.zip", "missing.zip"], "One run reads one export"),
    ],
)
def test_what_is_no_export_is_named(run, export_zip, arguments, cause):
    Path("notes.txt").write_text("Words.")
    code, _, err = run(*arguments)
    assert code == 2 and cause in err and not Path("output").exists()


def test_the_bar_follows_the_reading():
    tally = Tally()
    tally.add(Reading(1_000_000, 4_000_000))
    assert (tally.share_done(), tally.amounts()) == (0.25, "Reading the export: 1.0 MB of 4.0 MB")
