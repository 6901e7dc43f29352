"""Macros that the site is asked to render."""

import pytest

from crawler import fetch_page, stream_pages
from crawler.cli.summary import of_export
from crawler.errors import SettingsError
from tests.scenarios.harness import both_flavours, settings_for
from tests.simulator import bodies, faults


@pytest.fixture(autouse=True)
def space(wiki):
    return wiki.add_space("ENG")


def macro(wiki, name, html):
    key = f"m-{len(wiki.rendered)}"
    wiki.rendered[key] = html
    parameters = {"macroParams": {"key": {"value": "ABC-1"}}, "macroMetadata": {"macroId": {"value": key}}}
    attrs = {"extensionType": "com.atlassian.confluence.macro.core", "extensionKey": name}
    return bodies.part(
        {"type": "extension", "attrs": attrs | {"parameters": parameters}},
        f'<ac:structured-macro ac:name="{name}" ac:macro-id="{key}">'
        '<ac:parameter ac:name="key">ABC-1</ac:parameter></ac:structured-macro>',
    )


@both_flavours
async def test_each_macro_is_asked_for_once_and_failures_are_counted(wiki, export, site, flavour):
    error = '<div class="aui-message aui-message-error jim-error-message">Unable to locate Jira</div>'
    macros = [("jira", "<p>Mend the gate</p>"), ("gadget", "<p>Six open</p>"), ("jira", error), ("poll", "")]
    page = wiki.add_page("Plan", [macro(wiki, *each) for each in macros])
    await export()
    assert site.count("render") == 0
    result = await export(render_macros=["Jira", "unknown"])
    assert site.count("render") == 4
    assert export.text(page).endswith("*(poll macro: not exported)*\n")
    assert "Mend the gate\n\nSix open\n" in export.text(page)
    assert "Unable" not in export.text(page)
    assert (result.unrendered_macros, result.unknown_macros) == ({"jira": 1, "poll": 1}, {"poll": 1})
    again = await export.assert_settled(render_macros=["jira", "unknown"])
    assert site.count("render") == 0
    assert "  Rendered     1 page with macros as this account sees them" in "\n".join(of_export(again))


@pytest.mark.parametrize(("status", "is_retried"), [(503, True), (401, False), (403, False), (404, False)])
async def test_only_a_passing_failure_is_tried_again(wiki, export, site, status, is_retried):
    page = wiki.add_page("Plan", macro(wiki, "jira", "<p>Mend the gate</p>"))
    site.inject(faults.status(status), "render")
    result = await export(render_macros=["jira"])
    assert (result.complete, result.unrendered_macros) == (True, {"jira": 1})
    assert "ABC-1" in export.text(page)
    site.heal()
    await export(render_macros=["jira"])
    assert ("Mend the gate" in export.text(page)) == is_retried


async def test_an_included_macro_is_rendered_as_part_of_its_own_page(wiki, export, site):
    source = wiki.add_page("Source", macro(wiki, "jira", "<p>Mend the gate</p>"))
    host = wiki.add_page("Host", bodies.include(source))
    await export(render_macros=["jira"])
    assert "Mend the gate" in export.text(host)
    assert {call.params["id"] for call in site.calls("render")} == {source.id}


async def test_pages_that_go_to_their_own_readers_refuse_the_setting(site):
    settings = settings_for(site, render_macros=["jira"])
    with pytest.raises(SettingsError, match="CRAWLER_RENDER_MACROS"):
        async with stream_pages("ENG", settings=settings):
            pass
    with pytest.raises(SettingsError, match="CRAWLER_RENDER_MACROS"):
        await fetch_page(1, settings=settings)
    assert site.count() == 0
