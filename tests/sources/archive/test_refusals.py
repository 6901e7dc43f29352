"""What cannot be read is refused, with its cause."""

import gzip
import zipfile

import pytest

from crawler.errors import RequestError, SettingsError
from crawler.sources.archive import open_archive
from tests.simulator.export_zip import xml_object
from tests.sources.archive.helpers import body, content_of, entities, page, pages_of, zip_of

GOOD = {"entities.xml": entities(page(10), body(10, "<p>Some words.</p>"))}
CSV = {
    "spaces.csv.gz": "spaceid,spacekey\n1,ENG\n",
    "content.csv.gz": "contentid,contenttype,spaceid\n10,PAGE,1\n",
    "bodycontent.csv.gz": "body,contentid\nWords,10\n",
}
LAUGHS = '<!DOCTYPE r [<!ENTITY a "ha"><!ENTITY b "&a;&a;&a;">]>'


async def refusal(path):
    with pytest.raises(SettingsError) as raised:
        async with open_archive(path):
            pass
    assert str(raised.value).startswith(str(path))
    return str(raised.value).removeprefix(str(path))


@pytest.fixture
def small_limits(monkeypatch):
    for name in (
        *(f"{module}.MAX_RECORD_BYTES" for module in ("xml_form", "csv_form")),
        *("container.ANY_RATIO_TABLE_BYTES", "source.ANY_RATIO_FILE_BYTES"),
    ):
        monkeypatch.setattr(f"crawler.sources.archive.{name}", 2**20)
    monkeypatch.setattr("crawler.sources.archive.xml_form.MAX_RECORD_ELEMENTS", 1000)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"ENG/index.html": "", "ENG/styles/site.css": ""}, "did not write its index.html"),
        ({"index.html": '<table><tr><td class="pagebody">Available Pages'}, "table layout"),
        ({"ENG.pdf": ""}, "PDF export"),
        ({"inner.zip": ""}, "holds a zip"),
        ({"notes.txt": ""}, "no entities.xml"),
        ({}, "no entities.xml"),
        ({"a/entities.xml": "", "b/entities.xml": ""}, "2 exports"),
        ({"entities.xml": "<entity-engine-xml><Issue/></entity-engine-xml>"}, "Jira"),
        ({"entities.xml": "<hibernate-generic/>"}, "no space"),
        ({"entities.xml": ""}, "cut short"),
        ({"entities.xml": GOOD["entities.xml"][:-30]}, "cut short"),
        ({"entities.xml": entities(prolog=LAUGHS)}, "entity"),
        ({"entities.xml": entities(prolog=f"<!--{' ' * 600_000}-->{LAUGHS}")}, "entity"),
        ({"entities.xml": entities(prolog=LAUGHS.replace("DOC", "D\x02OC"))}, "entity"),
        ({"entities.xml": entities(page("../../up"))}, "not safe"),
        ({"entities.xml": entities(page(10, space=("Space", "/tmp")))}, "not safe"),
        ({"entities.xml": entities(xml_object("Space", 2, key="../up"))}, "not safe"),
        ({"content.csv.gz": CSV["content.csv.gz"]}, "no spaces.csv"),
        (CSV | {"content.csv.gz": "a,b\n"}, "without the column"),
        (CSV | {"bodycontent.csv.gz": 'body,contentid\n"Wor'}, "cut short"),
        (CSV | {"bodycontent.csv.gz": "body,contentid\nWor"}, "cut short"),
        (CSV | {"bodycontent.csv.gz": gzip.compress(b"body,contentid\nWords,10\n")[:-6]}, "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_zip_that_is_no_whole_export(tmp_path, files, cause):
    assert cause in await refusal(zip_of(tmp_path / "export.zip", files))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("export.zip", b"", "empty"),
        ("export.zip", b"<!DOCTYPE html><html>Log in", "HTML page"),
        ("ENG.pdf", b"%PDF-1.7", "PDF export"),
        ("entities.xml", b"<?xml", "folder that holds it"),
        ("notes.txt", b"Words", "not a zip"),
    ],
)
async def test_a_file_that_is_no_zip(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in await refusal(tmp_path / name)


async def test_a_path_that_leads_nowhere(tmp_path):
    assert "does not exist" in await refusal(tmp_path / "export.zip")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data.replace(b"Some words", b"Same words"), "damaged"),
        (lambda data: data[: (flags := data.index(b"PK\1\2") + 8)] + b"\1" + data[flags + 1 :], "encrypted"),
    ],
)
async def test_a_zip_that_cannot_be_unpacked(tmp_path, damage, cause):
    path = zip_of(tmp_path / "export.zip", GOOD, zipfile.ZIP_STORED)
    path.write_bytes(damage(path.read_bytes()))
    assert cause in await refusal(path)


@pytest.mark.parametrize(
    ("files", "compression"),
    [
        ({"entities.xml": entities(" " * 2_000_000)}, zipfile.ZIP_DEFLATED),
        ({"entities.xml": entities(body(10, "x" * 2_000_000))}, zipfile.ZIP_STORED),
        ({"entities.xml": entities("<a>" * 200_000)}, zipfile.ZIP_STORED),
        (CSV | {"bodycontent.csv.gz": 'body,contentid\n"' + "line\n" * 300_000}, zipfile.ZIP_STORED),
        (
            CSV | {"bodycontent.csv.gz": gzip.compress(b"body\n" + (b"x" * 999 + b"\n") * 3000)},
            zipfile.ZIP_STORED,
        ),
    ],
    ids=["ratio", "object", "nesting", "row", "ratio of a table"],
)
async def test_sizes_past_the_limits(tmp_path, small_limits, files, compression):
    assert "limit" in await refusal(zip_of(tmp_path / "export.zip", files, compression))


async def test_an_attachment_past_the_limit_fails_alone(tmp_path, small_limits):
    attachment = xml_object("Attachment", 20, title="zeros", version=1, containerContent=("Page", 10))
    files = {"entities.xml": entities(page(10), attachment), "attachments/10/20/1": bytes(2_000_000)}
    async with open_archive(zip_of(tmp_path / "export.zip", files)) as source:
        (file,) = await source.attachments((await pages_of(source))["10"])
        with pytest.raises(RequestError, match="limit"):
            await content_of(source, file)
