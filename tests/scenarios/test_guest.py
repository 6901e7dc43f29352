import asyncio
import logging
import os
import signal

import anyio
import pytest

import crawler
from crawler import CrawlerError, export_space
from crawler.api import verify
from tests.scenarios.harness import Exporter, handbook, settings_for
from tests.simulator import Simulator, faults


def test_the_public_names():
    assert all(getattr(crawler, name) for name in crawler.__all__)
    assert set(crawler.__all__) >= {"CrawlerError", "ExportResult", "Settings", "export_space", "to_markdown"}


async def test_settings_come_from_the_environment_and_nothing_is_printed(
    wiki, site, tmp_path, monkeypatch, capfd
):
    page = wiki.add_page("Guide")
    wiki.comment(page)
    site.inject(faults.status(500), "comments")
    monkeypatch.chdir(tmp_path)
    for name, value in {**site.env(), "CRAWLER_RETRY_MAX_ATTEMPTS": "1"}.items():
        monkeypatch.setenv(name, value)
    before = (
        list(logging.getLogger().handlers),
        signal.getsignal(signal.SIGINT),
        signal.getsignal(signal.SIGTERM),
    )
    assert (await export_space("ENG")).warnings
    assert (tmp_path / "output" / f"guide_{page.id}.md").exists()
    assert capfd.readouterr() == ("", "")
    assert before == (
        logging.getLogger().handlers,
        signal.getsignal(signal.SIGINT),
        signal.getsignal(signal.SIGTERM),
    )


async def test_several_exports_run_at_once(wiki, site, tmp_path):
    handbook(wiki)
    exports = [Exporter(site, tmp_path / name) for name in "abc"]
    assert all(result.complete for result in await asyncio.gather(*(export() for export in exports)))
    await exports[1].assert_as_fresh()


async def test_a_callback_that_raises_ends_the_run_with_our_error(wiki, site, tmp_path):
    handbook(wiki)
    with pytest.raises(CrawlerError, match="on_event") as raised:
        await export_space("ENG", tmp_path, settings=settings_for(site), on_event=lambda event: 1 / 0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def open_files(root):
    links = [f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd")]
    return [target for link in links if os.path.exists(link) and str(root) in (target := os.readlink(link))]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files through /proc")
@pytest.mark.parametrize("by_scope", [False, True])
async def test_cancelling_at_any_point_leaves_nothing_behind(wiki, tmp_path, by_scope):
    """Unclosed sockets and files would also raise a ResourceWarning, which fails the test."""
    handbook(wiki)
    wiki.attach(wiki.find("Guide"), "large.bin", 3_000_000)
    with Simulator(wiki) as site:
        delay_ms, cancelled, partial = 0, 0, None
        while True:
            export = Exporter(site, tmp_path / str(delay_ms))
            tasks_before, scope = asyncio.all_tasks(), anyio.CancelScope()

            async def run(export=export, scope=scope):
                with scope:
                    return await export()

            task = asyncio.create_task(run())
            await asyncio.wait([task], timeout=delay_ms / 1000)
            if task.done():
                break
            scope.cancel() if by_scope else task.cancel()
            await asyncio.wait([task])
            cancelled += task.cancelled() or task.result() is None
            assert asyncio.all_tasks() == tasks_before
            assert open_files(export.root) == [] and list(export.root.glob(".crawler/tmp/*")) == []
            if list(export.root.glob("*.md")):
                assert (await verify(export.root)).damage == {}
                partial = export
            delay_ms = delay_ms * 1.1 + 3
        assert cancelled >= 3
        resumed = partial or export
        assert (await resumed()).complete
        await resumed.assert_as_fresh()
