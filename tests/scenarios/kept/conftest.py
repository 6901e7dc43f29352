import pytest

from crawler import Settings, export_space, stream_pages
from tests.scenarios.harness import EXPORT_TIME, Exporter, Follower, files_in
from tests.scenarios.memory import truth_of


def offline(*, profile=None, output=None, attachments=None, markdown=None, **crawl):
    """No address and no credentials."""
    output = ({"profile": profile} if profile else {}) | (output or {})
    return Settings(crawl=crawl, output=output, attachments=attachments or {}, markdown=markdown or {})


def texts(root):
    files = files_in(root)
    return {name: EXPORT_TIME.sub(b"", files[name]) for name in files if not name.endswith("metadata.json")}


class Backup(Exporter):
    """`await backup(...)` exports with the sources kept; `convert` takes that folder as its input."""

    async def __call__(self, targets=None, **options):
        return await super().__call__(targets, **{"keep_sources": True, **options})

    def source(self, page):
        [path] = self.root.glob(f"**/sources/{page.id}.txt")
        return path

    def beside(self, name=None):
        return Exporter(self.site, self.root.with_name(name or f"made-{next(self._serial)}"))

    async def convert(self, into, targets=(), **options):
        self.site.clear_log()
        result = await export_space([self.root, *targets], into.root, settings=offline(**options))
        assert not result.requests
        return result

    async def items(self, targets=(), state=None, **options):
        async with stream_pages([self.root, *targets], state=state, settings=offline(**options)) as items:
            return {item.id: item async for item in items}

    async def assert_like_the_site(self, targets=None, into=None, **options):
        """With no targets, the backup is of the whole site, or of its first space."""
        made = into or self.beside()
        result = await self.convert(made, targets or (), **options)
        assert result.complete, (result.failures, result.warnings)
        assert texts(made.root) == texts((await self.fresh(Exporter, targets, **options)).root)

    async def assert_streams_like_the_site(self, targets=None, **options):
        with truth_of(self.site) as site:
            fresh = await Follower(site, None)(targets, **options)
        assert fresh and await self.items(targets or (), **options) == fresh
        return fresh


@pytest.fixture
def backup(site, tmp_path):
    return Backup(site, tmp_path / "backup")
