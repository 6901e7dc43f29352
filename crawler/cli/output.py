"""Standard output and the log: text that is safe on any terminal, to streams that may have closed."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, TextIO

from crawler.cli.arguments import Invocation
from crawler.errors import CrawlerError
from crawler.result import REPORT_VERSION

INCOMPLETE = 4
"""The exit code of a command that ran to its end and found something missing."""

# Control codes, line separators and bidirectional overrides: what lets a title rewrite the screen.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
logger = logging.getLogger("crawler.cli")


def print_outcome(
    invocation: Invocation, report: Callable[[], dict[str, Any]], lines: Sequence[str], *, all_well: bool
) -> None:
    """`report` is called only for --json, as a large export's is costly to make."""
    if invocation.as_json:
        lines = [json.dumps({"report_version": REPORT_VERSION, **report()})]
    elif invocation.silent and all_well:
        return
    with _writing():
        show(sys.stdout, *lines)


def print_document(invocation: Invocation, data: dict[str, Any], markdown: str) -> None:
    with _writing():
        show_document(sys.stdout, f"{json.dumps(data)}\n" if invocation.as_json else markdown)


def print_line(data: dict[str, Any]) -> bool:
    """Writes one JSON line and flushes it. False if no one reads standard output any more."""
    if sys.stdout is not None:
        with _writing(), _until_closed(sys.stdout):
            sys.stdout.buffer.write(f"{json.dumps(data)}\n".encode())
            sys.stdout.buffer.flush()
            return True
    return False


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlerError(f"Cannot write to standard output: {error.strerror}; send it elsewhere") from None


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else ascii(match[0])[1:-1], text)


def show(stream: TextIO | None, *lines: str) -> None:
    """Write whole lines. A reader that has left, as `head` does, stops neither the run nor its hook."""
    if stream is None:
        return
    text = "".join(f"{printable(line)}\n" for line in lines)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    with _until_closed(stream):
        stream.write(text.encode(encoding, "replace").decode(encoding))
        stream.flush()


def show_document(stream: TextIO | None, text: str) -> None:
    """A file or a pipe gets every character, in UTF-8 whatever the locale."""
    if stream is None or stream.isatty():
        return show(stream, *(line.expandtabs() for line in text.removesuffix("\n").split("\n")))
    with _until_closed(stream):
        stream.buffer.write(text.encode())
        stream.buffer.flush()
    return None


@contextmanager
def _until_closed(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Python flushes again at exit, and would report the same error there.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def is_interactive(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


class _Handler(logging.Handler):
    """A record may carry `fields` for the JSON form, and `details`: further lines of its message."""

    def __init__(self, *, as_json: bool, timed: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._timed = timed

    def emit(self, record: logging.LogRecord) -> None:
        lines = [record.getMessage(), *getattr(record, "details", ())]
        level = record.levelname.lower()
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        if self._as_json:
            entry = {"time": time, "level": level, "logger": record.name, "message": "\n".join(lines)}
            lines = [json.dumps(entry | getattr(record, "fields", {}))]
        else:
            prefix = f"{level}: " if record.levelno >= logging.WARNING else ""
            lines[0] = f"{time} {prefix}{lines[0]}" if self._timed else prefix + lines[0]
        # A log that cannot be written is no reason to stop an export.
        with suppress(OSError):
            show(sys.stderr, *lines)


@contextmanager
def logging_for(invocation: Invocation) -> Iterator[None]:
    handler = _Handler(as_json=invocation.log_format == "json", timed=invocation.verbose)
    root, package = logging.getLogger(), logging.getLogger("crawler")
    level = package.level
    is_quiet = invocation.quiet or invocation.command == "page"  # whose text may share the terminal
    # Only our own loggers get louder: other libraries' debug lines may hold signed URLs.
    package.setLevel("DEBUG" if invocation.verbose else "WARNING" if is_quiet else "INFO")
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        package.setLevel(level)
