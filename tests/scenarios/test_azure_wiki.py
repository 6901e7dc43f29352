"""The azure-wiki profile, against the rules that Microsoft documents."""

import pytest
from msgspec.structs import replace

from crawler.api import forget, verify
from crawler.markdown import AZURE, parse, render_page
from crawler.markdown.resolver import OfflineResolver
from crawler.model import Body
from crawler.sinks.folder.profiles import PROFILES
from tests.history.conftest import git_without_settings  # noqa: F401
from tests.history.repositories import Repository
from tests.scenarios.harness import handbook, in_memory, settings_for
from tests.scenarios.whole_site.conftest import SiteExporter, company  # noqa: F401
from tests.simulator import bodies
from tests.sites.azure_rules import assert_follows_the_rules, title_of

WIKI = {"profile": "azure-wiki"}


@in_memory
async def test_the_tree_its_order_and_its_links(wiki, export):
    home = handbook(wiki)
    folder = wiki.add_folder("Old plans", parent=home, position=-1)
    plan = wiki.add_page("Set-up: FAQ?", bodies.link(wiki.find("Guide")), parent=folder)
    linker = wiki.add_page("To the plan", bodies.link(plan, "see"), parent=home)
    await export(**WIKI)

    assert_follows_the_rules(export.root)
    files, guide = export.files, wiki.find("Guide")
    assert files[".order"] == b"Home\nBlog\n"
    assert files["Home/.order"].startswith(b"Old-plans\nGuide\nSnippet\n")
    assert files["Home/Old-plans.md"] == files["Blog.md"] == b"[[_TOSP_]]\n"
    assert export.text(linker).endswith("---\n\n[see](/Home/Old-plans/Set%2Dup%3A-FAQ%3F)\n")
    assert f"](/.attachments/{guide.id}_logo.png)" in files["Home/Guide.md"].decode()
    assert export.front_matter(guide)["tags"] == ["howto"] and export.front_matter(guide)["last_modified_by"]
    await export.assert_settled()

    wiki.rename(guide, "Manual")
    wiki.delete(plan)
    await export()
    assert_follows_the_rules(export.root)
    await export.assert_as_fresh(**WIKI)


@in_memory
async def test_every_title_gets_a_legal_name(wiki, export):
    same = ['a:<>*?|-" b', "100% (sure) & [more]", "Größe 日本語", "1) it's_a_b"]
    changed = {
        "C# a/b\\c": "C＃ a∕b∖c",
        ".NET.": "․NET․",
        "%2D": "％2D",
        "a\x07\tb": "a b",
        "CON.txt": "CON_.txt",
    }
    changed |= {"same": "same", "SAME": "SAME (2)", "X": "X", "X.md": "X.md (2)", "Blog": "Blog"}
    changed |= {"metadata.json": "metadata.json (2)", ".order": "․order"}
    pages = {title: wiki.add_page(title) for title in (*same, *changed)}
    wiki.add_page("Links", [bodies.link(page, "see") for page in pages.values()])
    wiki.add_blogpost("News")
    wiki.attach(pages["X"], "a#b%20 (1).png")
    page = pages["X"]
    for depth in range(12):
        page = wiki.add_page(f"{depth} " + "long-tïtle 語 " * 19, bodies.link(page), parent=page)
    await export(**WIKI)

    assert_follows_the_rules(export.root)
    shown = {title: title_of(export.path(page).name) for title, page in pages.items()}
    assert shown == {title: title for title in same} | changed
    assert export.path(page).stem.endswith("…") and export.front_matter(page)["title"] == page.title
    await export.assert_settled()


@in_memory
async def test_a_page_does_not_take_the_file_that_another_is_leaving(wiki, export):
    first, second = wiki.add_page("A", "First."), wiki.add_page("B", "Second.")
    await export(**WIKI)
    wiki.rename(first, "C")
    wiki.rename(second, "A")
    await export()
    assert export.path(second).name == "A-(2).md"
    await export()
    await export.assert_as_fresh(**WIKI)


@in_memory
async def test_a_folder_and_a_page_hand_a_name_to_each_other(wiki, export):
    folder = wiki.add_folder("Plans")
    child = wiki.add_page("Child", parent=folder)
    await export(**WIKI)
    wiki.move(child, page := wiki.add_page("Plans", "Words."))
    await export()
    await export.assert_as_fresh(**WIKI)
    wiki.move(child, folder)
    wiki.delete(page)
    await export()
    await export.assert_as_fresh(**WIKI)


@in_memory
async def test_each_of_several_spaces_is_a_page_with_its_tree_below(company, export):  # noqa: F811
    await export(["ENG"], **WIKI)
    await export(["OPS"])
    assert_follows_the_rules(export.root)
    assert export.files[".order"] == b"Engineering\nOperations\n"
    assert "(/Operations/Runbook)" in export.text(company.guide)


@in_memory
async def test_a_whole_site_with_history(wiki, site, company, tmp_path):  # noqa: F811
    export, options = SiteExporter(site, tmp_path / "site"), {"open_spaces": ["*"], "archived": False}
    repository, file = Repository(export.root), f"{company.runbook.id}_map.png"

    async def assert_whole(profile):
        result = await export(profile=profile, history=True, **options)
        assert result.complete and repository.files() == sorted(export.files)
        assert all((export.root / each.path).exists() for each in result.changes if each.action != "removed")
        await export.assert_as_fresh(profile=profile, **options)
        if profile == "azure-wiki":
            assert_follows_the_rules(export.root)

    wiki.add_page("Stays", space=company.ops)
    await assert_whole("azure-wiki")
    assert export.files[".order"] == b"eng\nops\nada\n"
    assert f"](/ops/Runbook)\n\n![map.png](/.attachments/ops/{file})" in export.text(company.guide)
    wiki.move(company.runbook, space=company.eng)
    for profile in ("azure-wiki", "mkdocs", "azure-wiki"):
        await assert_whole(profile)
    assert export.files[f".attachments/eng/{file}"] == b"the map"
    await forget("ENG", settings=settings_for(site, output={"dir": export.root}))
    assert not (export.root / ".attachments").exists() and not (await verify(export.root)).damage
    assert_follows_the_rules(export.root)


@in_memory
async def test_a_file_past_the_wikis_limit_is_saved_and_named_on_every_run(wiki, export, monkeypatch):
    profile = PROFILES["azure-wiki"]
    assert (profile.largest_page, profile.largest_attachment) == (18 << 20, 19 << 20)
    monkeypatch.setitem(PROFILES, profile.name, replace(profile, largest_page=2000, largest_attachment=10))
    page = wiki.add_page("Long", "word " * 500)
    wiki.attach(small := wiki.add_page("Short"), "fits.bin", b"x" * 10)
    wiki.attach(small, "big.bin", b"x" * 11)
    for _ in range(2):
        named = sorted(each.message.partition(" is larger")[0] for each in (await export(**WIKI)).warnings)
        assert named == [f".attachments/{small.id}_big.bin", f"{page.title}.md"]
    assert named[0] in export.files


def _macro(name, text):
    body = f"<ac:plain-text-body><![CDATA[{text}]]></ac:plain-text-body>"
    return f'<ac:structured-macro ac:name="{name}">{body}</ac:structured-macro>'


def _rich(name, body):
    return f'<ac:structured-macro ac:name="{name}"><ac:rich-text-body>{body}</ac:rich-text-body></ac:structured-macro>'  # noqa: E501


_TASK = (
    "<ac:task-list><ac:task><ac:task-status>complete</ac:task-status>"
    "<ac:task-body>Go</ac:task-body></ac:task></ac:task-list>"
)


@pytest.mark.parametrize(
    ("storage", "markdown"),
    [
        ("<p>See #12 and !34, C# at 10:30:45</p>", r"See \#12 and \!34, C# at 10:30:45"),
        ("<p>:smile: :)</p>", r"\:smile: \:)"),
        ("<p>[[_TOC_]]</p>", r"\[\[\_TOC\_\]\]"),
        ("<p>@&lt;4f2a-id&gt;</p>", "@&lt;4f2a-id>"),
        ("<p>::: video</p><p>#tag</p>", "\\::: video\n\n\\#tag"),
        ("<p>From $a to b$ here</p>", r"From \$a to b\$ here"),
        ("<p>One<br/>two</p>", "One  \ntwo"),
        ("<table><tr><th>H</th></tr><tr><td>a<br/>b</td></tr></table>", "| H |\n| --- |\n| a<br/>b |"),
        ("<table><tr><td>a</td></tr></table>", "<table>\n<tr>\n<td>a</td>\n</tr>\n</table>"),
        (_TASK, "- [x] Go"),
        (
            f"<table><tr><td>{_TASK}</td></tr></table>",
            "<table>\n<tr>\n<td>\n\n- ☑ Go\n\n</td>\n</tr>\n</table>",
        ),
        (_rich("info", "<p>Mind.</p>"), "> **Info**\n>\n> Mind."),
        (_rich("expand", "<p>More.</p>"), "<details>\n<summary>Details</summary>\n\nMore.\n\n</details>"),
        (_macro("mermaid", "graph LR; A --> B"), "::: mermaid\ngraph LR; A --> B\n:::"),
        (_macro("mermaid", "graph LR\n:::\n# Out"), "```mermaid\ngraph LR\n:::\n# Out\n```"),
        (_macro("mathblock", "n^2"), "$$\nn^2\n$$"),
        (f"<p>Is {_macro('mathinline', 'n^2')}</p>", "Is $n^2$"),
        (
            '<ac:image ac:width="50"><ri:url ri:value="https://a.test/b"/></ac:image>',
            "![](https://a.test/b =50x)",
        ),
        (
            '<h1>Team #2 : Go Live!</h1><p><a href="#Team #2 : Go Live!">up</a></p>',
            "# Team \\#2 : Go Live!\n\n[up](#team-2--go-live)",
        ),
    ],
)
def test_the_wikis_markdown(storage, markdown):
    page = render_page(parse(Body(storage, "storage")), "Title", OfflineResolver(), AZURE)
    assert page.text == f"{markdown}\n"
