import asyncio
import sys

import pytest

from crawler.api import verify
from tests.scenarios.harness import handbook, in_memory
from tests.simulator import faults, process_environment, standard_space


async def test_three_kills_cost_little_and_leave_only_whole_files(site, export):
    site.wiki = standard_space(200, one_line=True)
    settings = {"CRAWLER_OUTPUT_DIR": str(export.root), "CRAWLER_RATE_LIMIT_RPM": "6000000"}
    runs = []
    for _ in range(3):
        site.clear_log()
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "crawler", "--quiet", env=process_environment(**site.env(), **settings)
        )
        site.inject(faults.before(process.kill), "download", after=50, times=1)
        assert await process.wait() < 0
        runs.append((site.count("download"), site.count()))
        assert (await verify(export.root)).damage == {}
    result = await export()
    runs.append((site.count("download"), site.count()))
    assert result.complete and len(result.changes) == 400
    assert len(export.files) == 403
    # A kill loses the downloads in flight, and the lists are read again.
    assert sum(downloads for downloads, _ in runs) <= 200 + 3 * 16
    assert sum(total - downloads for downloads, total in runs) <= 4 * 50


@pytest.mark.parametrize(
    "tail", [b'{"type":"page","rec', b'{"type":"generated","path":"index.md","sha256":"0"}\n']
)
@in_memory
async def test_a_last_journal_line_that_is_torn_or_untrue_is_ignored(wiki, export, tail):
    handbook(wiki)
    await export()
    (export.root / ".crawler/journal.jsonl").write_bytes(tail)
    assert (await verify(export.root)).damage == {}
    await export.assert_settled()
