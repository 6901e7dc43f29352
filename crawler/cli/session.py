"""One run of the command: logs, signals, and every ending turned into a line and an exit code."""

import json
import re
import sys
import traceback
from collections.abc import Sequence
from functools import partial

from crawler.cli.arguments import Invocation
from crawler.cli.interrupts import Interrupts
from crawler.cli.logs import logger, logging_for
from crawler.cli.terminal import show
from crawler.errors import CrawlerError
from crawler.result import REPORT_VERSION


def run(invocation: Invocation) -> int:
    with logging_for(invocation), Interrupts(partial(_report_signal, invocation)) as interrupts:
        try:
            # Imported with the signal handlers in place: this is most of the start-up time.
            from crawler.cli.actions import perform

            return interrupts.run(partial(perform, invocation))
        except CrawlerError as error:
            return _report(invocation, error.exit_code, str(error), getattr(error, "__notes__", ()))
        except Exception as error:
            cause = re.sub(r"\?\S+", "?...", f"{type(error).__name__}: {error}")  # a query may be a signature
            frames = "".join(traceback.format_tb(error.__traceback__)).splitlines()
            message = f"Unexpected {cause}. This is a bug; please report it with the output of --verbose"
            return _report(invocation, CrawlerError.exit_code, message, frames if invocation.verbose else ())


def _report_signal(invocation: Invocation, exit_code: int) -> None:
    outlook = "; the next run resumes where this one stopped" if invocation.action == "export" else ""
    _report(invocation, exit_code, ("Interrupted" if exit_code == 130 else "Terminated") + outlook)


def _report(invocation: Invocation, exit_code: int, message: str, details: Sequence[str] = ()) -> int:
    logger.error("%s", message, extra={"details": details, "fields": {"exit_code": exit_code}})
    if invocation.as_json:
        report = {
            "report_version": REPORT_VERSION,
            "complete": False,
            "error": message,
            "exit_code": exit_code,
        }
        show(sys.stdout, json.dumps(report))
    return exit_code
