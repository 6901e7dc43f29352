"""The command line: a thin layer over the library."""

import sys
from collections.abc import Sequence

import click

from crawler.cli.arguments import Invocation, command, explain_usage
from crawler.cli.output import show


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code."""
    try:
        invocation = command.main(argv, standalone_mode=False, windows_expand_args=False)
        if not isinstance(invocation, Invocation):
            return 0
        # Imported late, so that --help and --version answer at once.
        from crawler.cli.process import run

        return run(invocation)
    except click.UsageError as error:
        show(sys.stderr, f"error: {explain_usage(error)}")
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):  # before `run` has taken the signals over
        return 130
