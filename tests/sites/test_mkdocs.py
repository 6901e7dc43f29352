"""The mkdocs profile, built by MkDocs itself."""

import json
import re
import subprocess

import pytest
from mkdocs.config import load_config

from tests.scenarios.harness import handbook
from tests.simulator import bodies
from tests.sites.generators import build, detach

AWKWARD = '<b>R&D</b> "plan" हिन्दी'  # with combining marks, which links encode
USERS_SETTINGS = {
    "as written": "",
    "lists": "markdown_extensions: [footnotes]\nplugins: [search]\nextra_css: [mine.css]\n"
    "theme: {color_mode: dark}",
    "own theme on one line": "theme: mkdocs\nmarkdown_extensions: [attr_list]",
    "material": "theme: {name: material, features: [navigation.top]}\nplugins: [tags]\n"
    "markdown_extensions: [pymdownx.superfences]",
    "material on one line": "theme: material",
    "readthedocs": "theme: readthedocs\nexclude_docs: drafts/",
}


@pytest.fixture
async def folder(wiki, export):
    home = wiki.content[wiki.add_space("ENG", "Engineering", home="Engineering Home").home_id]
    guide = wiki.add_page("Guide", parent=home)
    notes = wiki.attach(guide, "README.md", "[broken](nowhere.md)")
    editor = wiki.add_user("<i>Editor</i>")
    wiki.edit(guide, [bodies.panel("info", "Herons wade."), bodies.file_link(notes)], author=editor)
    wiki.add_page(AWKWARD, parent=guide)
    wiki.add_page("Runbook", parent=wiki.content[wiki.add_space("OPS", "Operations", home="Start").home_id])
    await export(["ENG", "OPS"], profile="mkdocs", output={"names": "titles"})
    (export.root / "docs/mine.css").touch()
    return export.root


def add_settings(folder, text):
    with open(folder / "mkdocs.yml", "a") as file:
        file.write(text)


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("edit", USERS_SETTINGS)
async def test_the_site_survives_the_users_settings(folder, edit, detached):
    add_settings(folder, USERS_SETTINGS[edit])
    if detached:
        detach(folder)
    site = build(folder)
    page = (site / "eng/guide/index.html").read_text()
    assert 'class="admonition info"' in page
    assert detached or re.search(
        r'Last edited by &lt;i&gt;Editor&lt;/i&gt; on <time datetime="2023-01-\d\d">\d+ January', page
    )
    assert "Operations" in page and "md-status" not in page
    assert "Overview" not in page
    assert not re.search(r'<(?:link|script)[^>]*(?:href|src)="(?:https?:)?//', page)
    assert not any("<b>R" in path.read_text() for path in site.rglob("*.html"))
    assert [path.read_text() for path in site.glob("attachments/*.md*")] == ["[broken](nowhere.md)"]
    entries = json.loads((site / "search/search_index.json").read_bytes())["docs"]
    assert any(entry["title"] == "Guide" and "Herons" in entry["text"] for entry in entries)
    if edit in ("as written", "own theme on one line"):
        tree = re.search(r'<nav id="page-tree".*?</nav>', page, re.DOTALL)[0]
        labels = re.findall(r">([^<\s][^<]*)</", tree)
        assert labels[:3] + labels[4:] == ["Contents", "Engineering", "Guide", "Operations", "Runbook"]
        assert [entry["title"] for entry in entries].count(AWKWARD) == 1


async def test_the_users_own_navigation_and_git_rules(folder):
    assert "/site/" in (folder / ".gitignore").read_text().splitlines()
    (folder / ".gitignore").write_text(".env\n")
    add_settings(folder, "nav:\n  - Start here: eng/guide/index.md\n")
    for command in (["init"], ["add", "--all"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    site = build(folder)
    assert "Start here" in (site / "ops/runbook/index.html").read_text()
    assert not any("<b>R" in path.read_text() for path in site.rglob("*.html"))
    untracked = ["git", "ls-files", "--others", "--exclude-standard"]
    assert subprocess.run(untracked, cwd=folder, check=True, capture_output=True).stdout == b""


async def test_the_users_mkdocs_settings_survive_while_the_navigation_follows(wiki, export):
    home = handbook(wiki)
    await export(profile="mkdocs")
    mine = export.root / "mkdocs.yml"
    mine.write_text(text := mine.read_text() + "site_name: Mine\n")
    first = wiki.add_page("<b>First</b>: 1", parent=home, position=0)
    wiki.attach(first, "README.md", "[broken](nowhere.md)")
    await export(profile="mkdocs")
    config = load_config(str(mine))
    assert mine.read_text() == text and config.site_name == "Mine"
    assert "&lt;b&gt;First&lt;/b&gt;: 1" in str(config.nav)
    build(export.root)
    await export(profile="flat")
    assert mine.read_text() == text
