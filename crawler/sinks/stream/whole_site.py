"""The stream as a sink for each space of a whole site."""

import random
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager

from crawler.model import Space
from crawler.result import Change
from crawler.sinks.protocol import Ending, Listing, Style
from crawler.sinks.stream.pages import PageMaker
from crawler.sinks.stream.sink import Delivery, StreamSink, stream_style
from crawler.state.snapshot import Snapshot


class StreamSite:
    """It has no directories and no index, so most of a site's steps are nothing to it."""

    def __init__(self, delivery: Delivery, maker: PageMaker, *, everything: bool) -> None:
        self.location = delivery.state.name
        self.spaces: Sequence[Space] = delivery.state.spaces
        # It only chooses the space that is audited, and counting would write to the state on a quiet night.
        self.run_number = random.SystemRandom().randrange(1 << 30)
        self._delivery = delivery
        self._maker = maker
        self._everything = everything

    async def sink(self, space_ids: Collection[str]) -> StreamSink:
        previous = await self._delivery.held(space_ids)
        return StreamSink(self._delivery, self._maker, previous, space_ids, everything=self._everything)

    async def previous(self, space: Space) -> Snapshot:
        return await self._delivery.held([space.id])

    @asynccontextmanager
    async def open(self, space: Space, warn: Callable[[str], None]) -> AsyncIterator[StreamSink]:
        yield await self.sink([space.id])

    def directory(self, space: Space) -> str:
        return f"{space.id}/"

    def style(self, space: Space) -> Style:
        return stream_style(self._maker.site)

    async def assign_directories(self, spaces: Iterable[Space]) -> None:
        pass

    async def begin(self, spaces: Sequence[Space]) -> None:
        pass

    def note_listings(self, space: Space, listings: Iterable[Listing]) -> None:
        pass

    async def remove(self, space: Space) -> tuple[Change, ...]:
        return await (await self.sink([space.id])).commit(Ending(Snapshot(), (), False, frozenset(), ()))

    async def commit(self, *, had_failures: bool) -> tuple[Change, ...]:
        return ()
