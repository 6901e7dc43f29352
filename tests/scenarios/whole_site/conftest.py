import json
from types import SimpleNamespace

import pytest

from crawler.api import verify
from tests.scenarios.harness import EXPORT_TIME, Exporter, files_in, pad
from tests.simulator import bodies


class SiteExporter(Exporter):
    """Exports with `--all`, and reads the manifests of all spaces as one."""

    async def __call__(self, targets=None, **options):
        return await super().__call__(targets, **{"all_spaces": targets is None, **options})

    @property
    def pages(self):
        found = {}
        for manifest in self.root.rglob("metadata.json"):
            directory = manifest.parent.relative_to(self.root)
            for key, record in json.loads(manifest.read_bytes())["pages"].items():
                found[key] = record | {"local_path": (directory / record["local_path"]).as_posix()}
        return found

    def texts(self):
        files = files_in(self.root)
        return {name: EXPORT_TIME.sub(b"", files[name]) for name in files if "metadata.json" not in name}

    async def assert_as_fresh(self, **options):
        fresh = await self.fresh(SiteExporter, **options)
        assert self.texts() == fresh.texts()
        found = await verify(self.root)
        assert (found.damage, found.strays, found.interrupted) == ({}, (), False)


@pytest.fixture
def export(site, tmp_path):
    return SiteExporter(site, tmp_path / "export")


@pytest.fixture
def company(wiki):
    """Three spaces, of which the first points at a page and a file of the second, and that back."""
    eng, ops = wiki.add_space("ENG", "Engineering", home="Home"), wiki.add_space("OPS", "Operations")
    guide = wiki.add_page("Guide", space=eng, parent=wiki.content[eng.home_id], labels=["howto"])
    runbook = wiki.add_page("Runbook", ["Pull the lever.", bodies.link(guide)], space=ops, labels=["howto"])
    diagram = wiki.attach(runbook, "map.png", b"the map")
    wiki.edit(guide, [bodies.link(runbook), bodies.image(diagram)])
    wiki.comment(runbook, "Still true.")
    mine = wiki.add_page("Notes", space=wiki.add_space("~ada", "Ada's space", type="personal"))
    pad(wiki, space=eng)
    return SimpleNamespace(eng=eng, ops=ops, guide=guide, runbook=runbook, diagram=diagram, mine=mine)
