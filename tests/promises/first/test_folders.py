"""Folders that the first release wrote are carried on: the same paths, and no file downloaded twice."""

import hashlib
import json
from itertools import cycle, product, repeat
from pathlib import Path

import pytest

from crawler.api import verify
from tests.promises.first import story
from tests.promises.recording import recorded_files
from tests.scenarios.harness import Exporter
from tests.simulator import Simulator

# For each recorded folder: the finished one whose paths it must reach, and the downloads that it still lacks.
OUTCOMES = {
    "finished": ("finished", 0),
    "killed-in-first-run": ("finished", 1),
    "killed-in-update": ("updated", 1),
}


def recorded(*directories):
    return recorded_files(Path(__file__).parent, "/".join(directories))


def sha256(data):
    return hashlib.sha256(data).hexdigest().encode()


def restore(profile, name, export):
    """Unpack a folder as if its site had been at this simulator's port, which changes the pages' hashes."""

    def moved(data):
        return data.replace(recorded(profile)["origin"], export.site.origin.encode())

    hashes = {sha256(data): sha256(moved(data)) for data in recorded(profile).values()}
    for path, data in recorded(profile, name).items():
        if path in ("metadata.json", ".crawler/journal.jsonl"):
            for old, new in hashes.items():
                data = data.replace(old, new)
        (export.root / path).parent.mkdir(parents=True, exist_ok=True)
        (export.root / path).write_bytes(moved(data))


def paths_by_id(manifest):
    pages = manifest["pages"].values()
    files = {file["id"]: file["path"] for page in pages for file in page.get("files", ())}
    return {page["id"]: page["local_path"] for page in pages} | files


@pytest.mark.parametrize(
    ("profile", "name", "profile_is_given"),
    [
        *product(story.FLAVOUR_BY_PROFILE, OUTCOMES, [False]),
        *zip(story.FLAVOUR_BY_PROFILE, cycle(OUTCOMES), repeat(True)),
    ],
)
async def test_a_folder_of_the_first_release_is_carried_on(tmp_path, profile, name, profile_is_given):
    goal, downloads = OUTCOMES[name]
    wiki = story.first_wiki()
    if goal == "updated":
        story.change(wiki)
    options = {"profile": profile} if profile_is_given else {}
    if profile == "mkdocs":
        options["exclude_restricted"] = False  # The upgrade step for a site that holds a restricted page.
    async with Simulator(wiki, story.FLAVOUR_BY_PROFILE[profile], context_path=story.CONTEXT_PATH) as site:
        export = Exporter(site, tmp_path)
        restore(profile, name, export)
        assert (await verify(export.root)).damage == {}

        result = await export(**options)

        assert (result.complete, result.warnings, site.count("download")) == (True, (), downloads)
        expected = recorded(profile, goal)
        assert paths_by_id(export.manifest) == paths_by_id(json.loads(expected["metadata.json"]))
        new_files = {*export.manifest["generated"], *export.manifest["starters"]}
        new_files |= {".gitignore"} if profile == "mkdocs" else set()
        assert export.files.keys() == {path for path in expected if ".crawler/" not in path} | new_files
        assert export.manifest["profile"] == profile
        assert len(export.mentions("Is this current?")) == 1 and len(export.mentions("Shared words.")) == 2
        assert (await verify(export.root)).damage == {}
        if not profile_is_given:
            await export.assert_settled()


async def test_its_pages_are_rendered_again_and_only_those_that_differ_are_written(tmp_path):
    async with Simulator(
        story.first_wiki(), story.FLAVOUR_BY_PROFILE["flat"], context_path=story.CONTEXT_PATH
    ) as site:
        export = Exporter(site, tmp_path / "export")
        restore("flat", "finished", export)
        pages = [export.root / page["local_path"] for page in export.manifest["pages"].values()]
        before = {page: (page.read_bytes(), page.stat().st_mtime_ns) for page in pages}

        await export()

        assert export.events[0].pages == len(pages)
        written = {page for page in pages if page.stat().st_mtime_ns != before[page][1]}
        assert written == {page for page in pages if page.read_bytes() != before[page][0]} != set(pages)
