"""The changes of a run, kept until it has returned them, and its report."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import anyio
import msgspec
from anyio.to_thread import run_sync

from crawler.hrefs import from_top
from crawler.result import REPORT_VERSION, Change, ExportResult
from crawler.sinks.folder.disk import Disk, explained
from crawler.state.records import PageRecord
from crawler.tasks import as_guest

Files = dict[str, tuple[str, str]]
"""Path and hash, by id."""


def changes_between(
    before: Mapping[str, PageRecord],
    after: Mapping[str, PageRecord],
    restored: Collection[str],
    unreported: Sequence[Change],
    prefix: str = "",
) -> list[Change]:
    """`restored` are the paths that were missing or altered locally, and are whole again.

    `unreported` are changes that `before` has, but of which the reader has not been told. They, and the
    result, have `prefix` before each path.
    """
    changes: list[Change] = []
    for kind, files in _KINDS.items():
        known = files(before, prefix)
        for change in unreported:
            if change.kind == kind and change.action == "added":
                known.pop(change.id, None)
            elif change.kind == kind:
                known[change.id] = (change.old_path or change.path, "unknown")
        changes += _differences(kind, known, files(after, prefix), {from_top(prefix, p) for p in restored})
    return changes


def moved_with_directory(
    pages: Mapping[str, PageRecord], old: str, new: str, unreported: Sequence[Change]
) -> list[Change]:
    """The changes to report once the directory `old`, which holds these pages, has become `new`."""
    moves = {
        (kind, key): Change("moved", kind, key, from_top(new, path), from_top(old, path))
        for kind, files in _KINDS.items()
        for key, (path, _) in files(pages, "").items()
    }
    return list((moves | {(change.kind, change.id): change for change in unreported}).values())


def _pages(records: Mapping[str, PageRecord], prefix: str) -> Files:
    return {key: (prefix + record.local_path, record.sha256) for key, record in records.items()}


def _attachments(records: Mapping[str, PageRecord], prefix: str) -> Files:
    return {
        file.id: (from_top(prefix, file.path), file.sha256)
        for record in records.values()
        for file in record.files
        if file.path
    }


_KINDS: dict[Literal["page", "attachment"], Callable[[Mapping[str, PageRecord], str], Files]] = {
    "page": _pages,
    "attachment": _attachments,
}


def _differences(
    kind: Literal["page", "attachment"], before: Files, after: Files, restored: Collection[str]
) -> Iterator[Change]:
    # Removals come first, since a path can pass to another id.
    for key in sorted(before.keys() - after.keys()):
        yield Change("removed", kind, key, before[key][0])
    for key in sorted(after):
        path = after[key][0]
        if key not in before:
            yield Change("added", kind, key, path)
        elif before[key][0] != path:
            yield Change("moved", kind, key, path, before[key][0])
        elif before[key] != after[key] or path in restored:
            yield Change("changed", kind, key, path)


_UNREPORTED = "unreported.jsonl"
_REPORTED = "reported.jsonl"


def read_unreported(disk: Disk) -> list[Change]:
    decoder = msgspec.json.Decoder(Change)
    with suppress(FileNotFoundError, msgspec.DecodeError), disk.state_file(_UNREPORTED).open("rb") as lines:
        return list(map(decoder.decode, lines))
    return []


def write_unreported(disk: Disk, changes: Sequence[Change]) -> Path | None:
    """Call it before the manifest is replaced. Returns the file, if there is anything to report."""
    disk.state_file(_REPORTED).unlink(missing_ok=True)
    if not changes:
        disk.state_file(_UNREPORTED).unlink(missing_ok=True)
        return None
    disk.write_state_file(_UNREPORTED, (msgspec.json.encode(change) + b"\n" for change in changes))
    return disk.state_file(_UNREPORTED)


def located(disk: Disk, message: str) -> str:
    """A warning about one space of a whole site says which."""
    return f"In {disk.prefix}: {message}" if disk.prefix else message


def warnings_file(disk: Disk) -> Path:
    return disk.top.state_file(f"warnings/{_UNREPORTED}")


def keep_warning(disk: Disk, message: str) -> None:
    """For a warning that a later run could not find out again. It is repeated until a run has returned it."""
    (path := warnings_file(disk)).parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(msgspec.json.encode(located(disk, message)) + b"\n")


def kept_warnings(disk: Disk) -> Iterator[str]:
    with suppress(OSError, msgspec.DecodeError), warnings_file(disk).open("rb") as lines:
        yield from (msgspec.json.decode(line, type=str) for line in lines)


async def mark_reported(files: Sequence[Path]) -> None:
    """The last thing that a run awaits. If even this is cancelled, the changes stay unreported."""
    if not files:
        return
    try:
        await as_guest(lambda: run_sync(_rename, files, _UNREPORTED, _REPORTED))
    except BaseException:
        with anyio.CancelScope(shield=True):
            await run_sync(_rename, files, _REPORTED, _UNREPORTED)
        raise


def _rename(files: Iterable[Path], old: str, new: str) -> None:
    for file in files:
        # At worst a change is reported twice.
        with suppress(OSError):
            os.replace(file.with_name(old), file.with_name(new))


async def write_report(disk: Disk, result: ExportResult) -> None:
    with explained("the report"):
        await run_sync(disk.write_state_file, "report.json", encode_report(result))


def write_unfinished_report(disk: Disk, error: str) -> None:
    """Blocking. Until a run has a result, its report must not be the last run's."""
    report = {"report_version": REPORT_VERSION, "complete": False, "error": error}
    with explained("the report"):
        disk.write_state_file("report.json", [msgspec.json.format(msgspec.json.encode(report)), b"\n"])


def encode_report(result: ExportResult) -> Iterator[bytes]:
    """What `to_dict` gives, with a line for each item of a list, and never whole in memory."""
    encode = msgspec.json.encode
    for number, (key, value) in enumerate(result.report_items()):
        yield b"%s\n  %s: " % (b"," if number else b"{", encode(key))
        if isinstance(value, tuple) and value:
            yield from (b"%s\n    %s" % (b"," if n else b"[", encode(item)) for n, item in enumerate(value))
            yield b"\n  ]"
        else:
            yield encode(value)
    yield b"\n}\n"
