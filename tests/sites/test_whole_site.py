"""A whole site, built by MkDocs."""

import subprocess
import sys

from tests.scenarios.whole_site.conftest import company, export  # noqa: F401
from tests.sites.test_mkdocs import add_settings, build

# ruff: noqa: F811
FOR_A_SITE = {"names": "titles", "redirects": True}


async def test_mkdocs_builds_one_site(export, company):
    await export(profile="mkdocs")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-q"], cwd=export.root, check=True)
    home = (export.root / "site" / "index.html").read_text()
    assert "Runbook" in home and "Guide" in home
    assert not list((export.root / "site").rglob("metadata.json"))
    await export.assert_settled()


async def test_material_shows_every_space_once_and_publishes_no_manifest(export, company):
    await export(profile="mkdocs", output=FOR_A_SITE)
    await export("OPS")
    add_settings(export.root, "theme: material\nexclude_docs: drafts/\nvalidation: {omitted_files: warn}")
    site = build(export.root)
    page = (site / "ops/runbook/index.html").read_text()
    assert 'href="../../eng/home/"' in page and 'href="../../ada/notes/"' in page and "Overview" not in page
    assert [path.name for path in site.rglob("*.json")] == ["search_index.json"]
