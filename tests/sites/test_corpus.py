"""Real pages and real exports, built by each generator."""

import zipfile

import pytest

from crawler import Settings, export_space
from tests.scenarios.harness import Exporter
from tests.simulator import SHARED, Simulator, corpus_space
from tests.sites.azure_rules import assert_follows_the_rules
from tests.sites.checks import missing_from_wiki, missing_words, page_paths, words_by_page
from tests.sites.generators import PROFILE_OF, build, detach

ZIPS = sorted((SHARED / "corpus/archives").glob("*.zip"))
HTML_EXPORTS = sorted(
    (SHARED / "corpus/html-exports").glob("*.zip"), key=lambda path: len(zipfile.ZipFile(path).namelist())
)
SOURCES = {"adf": "adf", "storage": "storage", **{path.stem: path for path in (*ZIPS, *HTML_EXPORTS[-1:])}}


async def export_to(root, source, profile):
    options = {"exclude_restricted": False, "open_spaces": ["*"], "archived": False}
    if isinstance(source, str):
        async with Simulator(corpus_space(source), "cloud") as site:
            await Exporter(site, root)(profile=profile, body_format=source, **options)
    else:
        await export_space(source, root, settings=Settings(crawl=options, output={"profile": profile}))


@pytest.mark.parametrize("profile", ["mkdocs", "docusaurus", "azure-wiki"])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
async def test_every_page_is_built_with_all_its_words(shared, tmp_path, source, profile):
    plain, root = tmp_path / "plain", tmp_path / "export"
    await export_to(plain, source, "flat")
    await export_to(root, source, profile)
    words, paths = words_by_page(plain), page_paths(root)
    assert paths and paths.keys() == words.keys()
    for stage in ("exported", "detached"):
        if stage == "detached":
            detach(root)
        for generator in (name for name, its_profile in PROFILE_OF.items() if its_profile == profile):
            site = build(root, generator)
            assert missing_words(site, paths, words) == {}, (generator, stage)
            assert not list(site.rglob("metadata*.json")), (generator, stage)
        if profile == "azure-wiki":
            assert_follows_the_rules(root)
            assert missing_from_wiki(root, paths, words) == {}, stage
