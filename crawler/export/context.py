"""What every stage of one export works with."""

from dataclasses import dataclass

from crawler.confluence.client import Client
from crawler.export.profiles import Profile
from crawler.export.reporter import Reporter
from crawler.settings import Settings
from crawler.store.folder import Folder
from crawler.store.state import State


@dataclass(frozen=True)
class Context:
    settings: Settings
    profile: Profile
    client: Client
    folder: Folder
    reporter: Reporter

    @property
    def state(self) -> State:
        return self.folder.state

    @property
    def full(self) -> bool:
        return self.settings.crawl.mode == "full"

    @property
    def workers(self) -> int:
        return self.settings.crawl.concurrency

    @property
    def requests(self) -> int:
        return self.client.requests.total()
