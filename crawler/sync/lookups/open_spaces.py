"""Which spaces lend their text to the pages of other spaces: only those that are open to everyone."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import anyio

from crawler.errors import RequestError
from crawler.model import ListedSpace, Space
from crawler.names import fold
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Source
from crawler.state.records import space_target
from crawler.sync.access import is_open

if TYPE_CHECKING:
    from crawler.sync.place import SiteMap


class OpenSpaces:
    """A space is asked once in a run, and only if a page of another includes one of its own.

    Until then, and after a failure, it counts as closed. Spaces are named by their keys.
    """

    def __init__(self, source: Source, settings_of: Callable[[Space], CrawlSettings]) -> None:
        self.failures: dict[str, RequestError] = {}
        self.closed_pages: set[str] = set()
        """Pages of other spaces that proved restricted, or elsewhere, once their text was fetched."""
        self.assumed: set[str] = set()
        """Those that count as open until they are asked."""
        self._source = source
        self._settings_of = settings_of
        self._answers: dict[str, bool] = {}
        self._lock = anyio.Lock()

    def __contains__(self, key: str) -> bool:
        return self._answers.get(key, key in self.assumed)

    async def ask(self, keys: Iterable[str], site_map: "SiteMap") -> None:
        for key in sorted(keys):
            async with self._lock:
                if key not in self._answers:
                    self._answers[key] = await self._is_open(key, site_map)

    async def _is_open(self, key: str, site_map: "SiteMap") -> bool:
        if others := site_map.other_spaces:
            space = others.space(key)
        else:
            space = next((each for each in site_map.tree.spaces if fold(each.key) == fold(key)), None)
            # Whoever chose a whole space for a folder chose it for all the folder's readers.
            if space and any(space_target(space.id) in m.targets for m in site_map.members.values()):
                return True
        if space is None:
            return False
        listed = ListedSpace(space, "personal" if key.startswith("~") else "global")
        try:
            return bool(await is_open(self._source, listed, self._settings_of(space)))
        except RequestError as error:
            self.failures[key] = error
            return False
