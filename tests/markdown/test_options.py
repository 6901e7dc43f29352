"""What a site or a caller can choose about a rendering."""

import pytest

from crawler.errors import SettingsError
from crawler.markdown import Options, may_list_pages, parse, site_options, to_markdown
from tests.markdown.casebook import macro_bodies
from tests.markdown.wiki import Wiki, WikiPage, macro, render


@pytest.mark.parametrize(
    ("read_as", "expected"), [("Tip", "> [!TIP]\n> **Hi**\n>\n> Words\n"), ("drop", ""), ("body", "Words\n")]
)
def test_a_site_names_its_own_macros(read_as, expected):
    for body in macro_bodies("Team-Box", {"title": "Hi"}, body="Words"):
        assert to_markdown(body.text, body.format, macros={"team-box": read_as}) == expected


def test_a_macro_that_is_named_is_not_counted_and_is_known_to_other_macros():
    options = site_options({"blurb": "excerpt", "kids": "children"})
    wiki = Wiki({"2": WikiPage("Guide"), "3": WikiPage("Other", macro("blurb", "<p>In short.</p>"))})
    page = render(macro("excerpt-include", _="Other"), wiki=wiki, options=options)
    assert (page.text, page.unknown_macros) == ("# Guide\n\nIn short.\n", {})
    assert may_list_pages(parse(macro_bodies("kids")[0]), options)


def test_a_macro_cannot_be_read_as_an_unknown_one():
    with pytest.raises(SettingsError, match=r"CRAWLER_MARKDOWN_MACROS .* Did you mean 'warning'"):
        site_options({"box": "warnin"})


@pytest.mark.parametrize("url", ["https://jira.example/j", "https://jira.example/j/browse/"])
def test_issue_keys_lead_to_the_jira_that_is_set(url):
    for body in macro_bodies("jira", {"server": "Our Jira", "key": "OPS-7"}):
        assert to_markdown(body.text, body.format) == "OPS-7\n"
        linked = to_markdown(body.text, body.format, jira_url=url)
        assert linked == "[OPS-7](https://jira.example/j/browse/OPS-7)\n"


def test_files_that_the_body_never_shows_are_listed_under_it():
    body = macro("toc") + macro("drawio", diagramName="flow") + macro("attachments", patterns=".*png")
    assert render(body, options=Options(list_files=True)).text.endswith(
        "(attachments/2_flow.png)\n\n## Attachments\n\n"
        "- [demo.mp4](attachments/2_demo.mp4)\n- [spec.pdf](attachments/2_spec.pdf)\n"
    )
    assert "## Attachments" not in render(macro("attachments"), options=Options(list_files=True)).text


def test_an_old_version_takes_no_text_from_other_pages():
    page = render(macro("include", _="Shared"), options=Options(includes_as_links=True))
    assert page.text == "# Guide\n\n*(include macro: content of [Shared](shared_6.md))*\n"


def test_a_link_reaches_a_heading_whose_styled_part_ends_in_a_space():
    body = '<ac:structured-macro ac:name="toc"/><h2><strong>Step 2: </strong> Place it</h2>'
    assert "(#step-2-place-it)" in to_markdown(body, format="storage")
