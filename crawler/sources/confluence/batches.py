"""Fetching bodies in batches, so that one page that breaks its batch does not cost the others."""

from collections.abc import Awaitable, Callable, Sequence

from crawler.errors import RequestError
from crawler.model import Fetched, Node
from crawler.sources.confluence.transport import SERVER_ERRORS, BatchSize, TooSlowError
from crawler.tasks import batched, together

Answers = dict[str, Fetched | RequestError]
Fetch = Callable[[Sequence[Node]], Awaitable[Answers]]


async def in_batches(fetch: Fetch, nodes: Sequence[Node], most: int, size: BatchSize) -> Answers:
    """An answer for each node. `fetch` is given nodes of one kind, and answers for all of them or raises."""
    if not nodes:
        return {}
    by_kind: dict[str, list[Node]] = {}
    for node in nodes:
        by_kind.setdefault(node.kind, []).append(node)
    too_large: list[int] = []

    async def watched(batch: Sequence[Node]) -> Answers:
        try:
            return await fetch(batch)
        except RequestError as error:
            if may_be_too_large(error):
                too_large.append(len(batch))
            raise

    tried = size.to_try(most)
    answers = await _each(watched, [batch for group in by_kind.values() for batch in batched(group, tried)])
    # A page that fails by itself says nothing about the size.
    if 1 not in too_large:
        size.record(tried=tried, worked=(min(too_large) + 1) // 2 if too_large else tried)
    return answers


def worth_another_way(error: RequestError) -> bool:
    """Whether one page or one format could be to blame. A refusal or throttling would only be repeated."""
    return not error.refused and error.status != 429


def may_be_too_large(error: RequestError) -> bool:
    return isinstance(error, TooSlowError) or error.status in SERVER_ERRORS


def gone() -> RequestError:
    return RequestError("the page is no longer there: it was deleted, moved away or restricted", status=404)


class BodilessError(RequestError):
    def __init__(self) -> None:
        super().__init__("the site sent the page without its body")


async def _each(fetch: Fetch, batches: list[Sequence[Node]]) -> Answers:
    parts = await together(lambda batch: _halving(fetch, batch), batches)
    return {node_id: answer for part in parts for node_id, answer in part.items()}


async def _halving(fetch: Fetch, nodes: Sequence[Node]) -> Answers:
    try:
        return await fetch(nodes)
    except RequestError as error:
        if len(nodes) == 1 or not worth_another_way(error):
            # A 404 for the request as a whole does not say that its pages are gone.
            failure = RequestError(str(error), status=None if error.status == 404 else error.status)
            return {node.id: failure for node in nodes}
    return await _each(fetch, batched(nodes, (len(nodes) + 1) // 2))
