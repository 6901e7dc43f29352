"""Page history as Git commits, in the repository that holds the export folder.

The work is imported where it is used, so that no other run pays for it.
"""

from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from pathlib import Path

from crawler.settings import Settings
from crawler.sources.protocol import Source
from crawler.sync.history import HistoryRecorder
from crawler.sync.report import Reporter
from crawler.tasks import holding


def check_repository(root: Path, settings: Settings) -> None:
    """Blocking. It raises if Git could not take the commits, in a dry run too, and changes nothing."""
    if settings.crawl.history:
        from crawler.history.git import find_repository
        from crawler.sinks.folder.disk import explained

        with explained(root):
            find_repository(root)


def open_history(
    root: Path, source: Source, settings: Settings, reporter: Reporter
) -> AbstractAsyncContextManager[HistoryRecorder | None]:
    """Gives None for a run that commits nothing."""

    def start(held: ExitStack) -> HistoryRecorder:
        from crawler.history.recorder import GitHistory

        return GitHistory(root, source, settings, reporter, held)

    return holding(start) if settings.crawl.history and not settings.crawl.dry_run else nullcontext()
