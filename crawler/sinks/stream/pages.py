"""From a built page to the `Page` that a program gets, with attachments that download when they are read."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from crawler import model
from crawler.addresses import file_url, page_url
from crawler.errors import CrawlerError, RequestError
from crawler.items import Attachment, Page, Readers, Section
from crawler.sinks.protocol import BuiltPage
from crawler.state.digests import digest
from crawler.state.records import FileRecord, PageRecord

_PARTS = {
    "labels": "labels",
    "files": "attachments",
    "comments": "comments",
    "include": "includes",
    "readers": "readers",
}
_NO_ONE = Readers(None)
_REPLACED = "the file was replaced while it was being read"
# Part of the stored format: with another list, every state would deliver all its pages again.
_FINGERPRINTED = (
    *("id", "type", "title", "space_key", "url", "version", "status", "parent_id", "ancestors", "labels"),
    *("created_at", "created_by", "created_by_id", "last_modified_at", "last_modified_by"),
    *("last_modified_by_id", "markdown", "comments", "attachments", "readers", "incomplete"),
)

Receive = Callable[[AsyncIterator[bytes]], Awaitable[None]]
Pipe = MemoryObjectSendStream[bytes | CrawlerError | None]


@dataclass(frozen=True)
class PageMaker:
    site: str
    chunks: Callable[[model.Attachment], AsyncGenerator[bytes, None]] | None = None

    def url(self, page_id: str) -> str:
        return page_url(self.site, page_id)

    def page(self, built: BuiltPage) -> Page:
        record, node, surroundings = built.record, built.record.node(), built.surroundings
        files = sorted((file for file in record.files if file.path), key=lambda file: (file.name, file.id))
        url = self.url(record.id)
        return Page(
            id=record.id,
            type="blogpost" if record.type == "blogpost" else "page",
            title=record.title,
            space_key=record.space_key,
            url=url,
            version=record.version,
            status=record.status,
            parent_id=record.parent_id,
            ancestors=surroundings.ancestors if surroundings else (),
            labels=record.labels,
            created_at=node.created_at,
            created_by=record.created_by_name or record.created_by_id,
            created_by_id=record.created_by_id,
            last_modified_at=node.modified_at,
            last_modified_by=record.last_modified_by_name or record.last_modified_by_id,
            last_modified_by_id=record.last_modified_by_id,
            markdown=built.text,
            comments=tuple(built.comments),
            attachments=tuple(self._attachment(record, file) for file in files),
            readers=surroundings.readers if surroundings else _NO_ONE,
            incomplete=tuple(_PARTS[part] for part in record.sync.pending if part in _PARTS),
            sections=tuple(
                Section(
                    headings=part.headings,
                    markdown=part.markdown,
                    url=f"{url}#{part.anchor}" if url and part.anchor else url,
                )
                for part in built.parts
            ),
            properties=dict(built.properties),
        )

    def _attachment(self, record: PageRecord, file: FileRecord) -> Attachment:
        listed = model.Attachment(
            file.id, record.id, file.name, file.media_type, file.size, file.version, file.file_id
        )
        return Attachment(
            id=file.id,
            name=file.name,
            size=file.size,
            media_type=file.media_type,
            version=file.version,
            url=file_url(self.site, record.id, file.name),
            download=self.chunks and partial(self.chunks, listed),
        )


def fingerprint(page: Page, built: BuiltPage) -> str:
    """Equal only for pages that the consumer could not tell apart. Readers have digests of their own."""
    known = built.surroundings and (built.surroundings.digest, built.surroundings.restrictions_digest)
    fields = {name: getattr(page, name) for name in _FINGERPRINTED} | {"readers": _NO_ONE}
    return digest((fields, known, [file.file_id for file in built.record.files]))


def aspect_digests(page: Page, record: PageRecord, readers_digest: str) -> dict[str, str]:
    """One for each name that `Page.changed` can hold."""
    return {
        "text": digest((page.title, page.markdown, *page.properties.items())),
        "comments": digest(page.comments),
        "attachments": digest((page.attachments, [file.file_id for file in record.files if file.path])),
        "labels": digest(page.labels),
        "place": digest((page.type, page.space_key, page.parent_id, page.ancestors, page.status, page.url)),
        "readers": readers_digest,
    }


class Downloads:
    """An attachment's chunks for a consumer that pulls them, from a source that pushes them.

    Each download is a task of the stream, so closing the stream ends those that were left half read.
    """

    def __init__(
        self, download: Callable[[model.Attachment, Receive], Awaitable[None]], tasks: TaskGroup
    ) -> None:
        self._download = download
        self._tasks = tasks

    async def chunks(self, attachment: model.Attachment) -> AsyncGenerator[bytes, None]:
        closed = CrawlerError(f"Cannot download {attachment.name!r}: its stream has been closed.")
        if self._tasks.cancel_scope.cancel_called:
            raise closed
        send, receive = anyio.create_memory_object_stream[bytes | CrawlerError | None]()
        scope = anyio.CancelScope()
        self._tasks.start_soon(self._pump, attachment, send, scope)
        try:
            async for chunk in receive:
                if chunk is None:
                    return
                if isinstance(chunk, CrawlerError):
                    raise chunk
                yield chunk
            raise closed
        finally:
            scope.cancel()
            receive.close()

    async def _pump(self, attachment: model.Attachment, send: Pipe, scope: anyio.CancelScope) -> None:
        """Sends the chunks, and then None or the error."""
        with send, scope, suppress(anyio.BrokenResourceError):
            try:
                await self._download(attachment, _Relay(send).forward)
            except RequestError as error:
                message = f"Could not download {attachment.name!r}: {error}."
                await send.send(RequestError(message, status=error.status))
            except CrawlerError as error:
                await send.send(error)
            else:
                await send.send(None)


class _Relay:
    """A download that breaks off starts again, and the consumer gets no byte twice."""

    def __init__(self, send: Pipe) -> None:
        self._send = send
        self._length = 0
        self._hash = hashlib.sha256()

    async def forward(self, chunks: AsyncIterator[bytes]) -> None:
        to_skip, skipped = self._length, hashlib.sha256()
        async for chunk in chunks:
            old, new = chunk[:to_skip], chunk[to_skip:]
            to_skip -= len(old)
            skipped.update(old)
            if old and not to_skip and skipped.digest() != self._hash.digest():
                raise RequestError(_REPLACED)
            if new:
                self._length += len(new)
                self._hash.update(new)
                await self._send.send(new)
        if to_skip:
            raise RequestError(_REPLACED)
