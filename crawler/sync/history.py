"""What a run asks of page history. `crawler.history` provides it, and the entry point wires it in."""

from typing import Protocol

from crawler.markdown import Dialect, Options
from crawler.state.snapshot import Snapshot
from crawler.sync.build.caches import UserNames
from crawler.sync.outcomes import Outcomes


class HistoryRecorder(Protocol):
    async def collect(
        self,
        outcomes: Outcomes,
        snapshot: Snapshot,
        dialect: Dialect,
        options: Options,
        directory: str,
        users: UserNames,
    ) -> None:
        """Read the new versions of the pages that have just been written to `directory` of the folder."""

    async def commit(self) -> int:
        """Once the whole export is written: commit the versions, then the rest. Returns their number."""
