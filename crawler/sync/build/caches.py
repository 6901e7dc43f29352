"""What many pages want, fetched once for all of them: included bodies, and people's names."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

import anyio

from crawler.errors import RequestError
from crawler.model import Fetched, Node
from crawler.sources.protocol import Source
from crawler.sync.build.recheck import Recheck
from crawler.sync.report import Reporter
from crawler.tasks import batched

_IDS_PER_CALL = 250
_FAILURES_BEFORE_GIVING_UP = 3


_CACHED_CHARACTERS = 16_000_000


class BodyCache:
    def __init__(
        self, source: Source, recheck: Recheck, at_hand: dict[str, Fetched | RequestError] | None = None
    ) -> None:
        """`at_hand` are bodies that were fetched before their pages were asked who may read them."""
        self._recheck = recheck
        self._source = source
        self._at_hand = at_hand or {}
        self._cache: OrderedDict[str, Fetched | RequestError] = OrderedDict()
        self._characters = 0
        self._fetching = anyio.Lock()

    async def get(self, nodes: Collection[Node]) -> dict[str, Fetched | RequestError]:
        found = self._cached(nodes)
        if len(found) == len(nodes):
            return found
        async with self._fetching:
            found |= self._cached(nodes)
            for batch in batched([node for node in nodes if node.id not in found], self._source.batch_size):
                answers = await self.fetch(batch)
                for node in batch:
                    found[node.id] = answer = answers[node.id]
                    self._remember(node.id, answer)
        return found

    async def fetch(self, nodes: Sequence[Node]) -> dict[str, Fetched | RequestError]:
        """Past the cache."""
        found = {node.id: self._at_hand.pop(node.id) for node in nodes if node.id in self._at_hand}
        missing = [node for node in nodes if node.id not in found]
        answers = await self._source.bodies(missing) if missing else {}
        await self._recheck.after_bodies(answers)
        return found | {key: self._recheck.doubt(key) or answer for key, answer in answers.items()}

    def clear(self) -> None:
        self._cache.clear()
        self._characters = 0

    def _cached(self, nodes: Collection[Node]) -> dict[str, Fetched | RequestError]:
        found = {node.id: self._cache[node.id] for node in nodes if node.id in self._cache}
        for page_id in found:
            self._cache.move_to_end(page_id)
        return found

    def _remember(self, page_id: str, answer: Fetched | RequestError) -> None:
        self._cache[page_id] = answer
        self._characters += _length(answer)
        while self._characters > _CACHED_CHARACTERS:
            self._characters -= _length(self._cache.popitem(last=False)[1])


def _length(answer: Fetched | RequestError) -> int:
    return len(answer.body.text if isinstance(answer, Fetched) else str(answer))


class UserNames:
    def __init__(self, source: Source, reporter: Reporter) -> None:
        self.names: dict[str, str | None] = {"": None}
        """None for a user whom the site does not know."""
        self._source = source
        self._reporter = reporter
        self._expected: set[str] = set()
        self._failures = 0
        self._lock = anyio.Lock()

    def expect(self, ids: Iterable[str]) -> None:
        """Authors that later pages will need. They fill the spare room of earlier pages' calls."""
        self._expected.update(ids)
        self._expected.difference_update(self.names)

    async def learn(self, ids: Collection[str]) -> None:
        """Look the unknown ids up together. If that fails they stay out of `names`."""
        if all(user_id in self.names for user_id in ids):
            return
        async with self._lock:
            new = {user_id for user_id in ids if user_id not in self.names}
            if not new or self._failures >= _FAILURES_BEFORE_GIVING_UP:
                return
            # After a failure, one of the extra ids may have been its cause.
            room = 0 if self._failures else -len(new) % _IDS_PER_CALL
            new.update(list(islice((key for key in self._expected if key not in new), room)))
            self._expected -= new
            try:
                found = await self._source.user_names(sorted(new))
            except RequestError as error:
                self._failures += _FAILURES_BEFORE_GIVING_UP if error.refused else 1
                self._reporter.warn("users", f"Some authors are shown by id: {error}")
                return
            self._failures = 0
            self.names.update((user_id, found.get(user_id)) for user_id in new)
