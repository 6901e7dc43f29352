"""What the profiles that publish write. `tests/sites` builds the result."""

import json

import pytest

from crawler.sinks.folder.active_files import is_harmless_svg
from crawler.sinks.folder.profiles import PROFILES
from tests.scenarios.harness import in_memory
from tests.simulator import bodies

PUBLISHING = [name for name, profile in PROFILES.items() if profile.publishes]


def svg(inner, prologue=""):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:h="http://www.w3.org/1999/xhtml"'
    return f"{prologue}<svg {namespaces}>{inner}</svg>".encode()


def saved_files(export, page):
    return {file["name"]: file["path"] for file in export.pages[page.id]["files"]}


@pytest.mark.parametrize("profile", PUBLISHING)
@in_memory
async def test_no_attachment_keeps_an_ending_under_which_it_would_run(wiki, site, export, profile):
    page = wiki.add_page("Files")
    script = b"<script>alert(1)</script>"
    active = {"a.HTML": script, "b.svg": svg("<script>alert(1)</script>"), "c": script, "d.md": script}
    files = {name: wiki.attach(page, name, content) for name, content in active.items()}
    drawing = wiki.attach(page, "drawing.svg", svg("<rect/>"))
    wiki.edit(page, [bodies.image(drawing), bodies.file_link(files["a.HTML"])])
    await export(profile="tree")

    await export(profile=profile)

    paths = saved_files(export, page)
    assert site.count("download") == 0
    assert paths.pop("drawing.svg").endswith("drawing.svg")
    assert {name: export.files[path] for name, path in paths.items() if path.endswith(".txt")} == active
    await export.assert_as_fresh(profile=profile)
    await export.assert_settled()
    await export(profile="tree")
    assert all(path.endswith(name) for name, path in saved_files(export, page).items())


@pytest.mark.parametrize(
    "content",
    [
        svg("<h:script>alert(1)</h:script>"),
        svg('<rect onclick="alert(1)"/>'),
        svg('<a href="java&#10;script:alert(1)"/>'),
        svg('<a><animate attributeName="href" values="x;javascript:alert(1)"/></a>'),
        svg('<foreignObject><h:iframe srcdoc="x"/></foreignObject>'),
        svg("&e;", '<!DOCTYPE svg [<!ENTITY e "&#60;script/>">]>'),
        svg("", '<!DOCTYPE svg [<!ATTLIST svg onload CDATA "alert(1)">]>'),
        svg("", "<!DOCTYPE svg [<!ENTITY % p \"<!ATTLIST svg onload CDATA 'alert(1)'>\">%p;]>"),
        svg("", '<!DOCTYPE svg [%p;<!ATTLIST svg onload CDATA "alert(1)">]>'),
        svg("", '<?xml-stylesheet href="#x" type="text/xsl"?>'),
        svg("<script>alert(1)</script>").decode().encode("utf-16"),
        svg("<unclosed>"),
    ],
)
def test_an_svg_that_could_run_is_told(content):
    assert not is_harmless_svg(content)


def test_a_drawing_programs_svg_is_harmless():
    doctype = '<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY ns "urn:x">]>'
    label = '<foreignObject><h:div title="&ns;">Box</h:div></foreignObject>'
    assert is_harmless_svg(svg(f'{label}<image href="data:image/png;base64,AA"/>', doctype))


@pytest.mark.parametrize("profile", PUBLISHING)
@in_memory
async def test_a_restricted_page_that_was_asked_for_shows_a_mark(wiki, export, profile):
    locked, plain = wiki.add_page("Locked", "Words."), wiki.add_page("Plain")
    child = wiki.add_page("Child", parent=locked)
    wiki.restrict(locked)
    await export(profile=profile, exclude_restricted=False)
    assert ["**Restricted:**" in export.text(page) for page in (locked, child, plain)] == [True, True, False]


async def test_pages_that_redirect_have_names_that_every_system_can_hold(wiki, export):
    wiki.add_page("Set up", id="1")
    wiki.add_page("Why: not", id="27")
    await export(profile="mkdocs", output={"names": "titles", "redirects": True})
    assert b'url=../../../../eng/set-up/"' in export.files["docs/wiki/display/ENG/Set+up/index.html"]
    assert len({path.lower() for path in export.files}) == len(export.files)
    assert "wiki/display/ENG/Why:+not/index.html" in json.loads(
        export.files["mkdocs.generated/more_redirects.json"]
    )
    assert not any(":" in path for path in export.files)
