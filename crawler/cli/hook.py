"""The program that the user wants run after an export."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from crawler.cli.logs import logger

_SECRETS = ("CONFLUENCE_TOKEN", "CONFLUENCE_COOKIE", "CONFLUENCE_HEADERS")
_STANDARD_ERROR = 2


async def run_hook(command: list[str], output_dir: Path, exit_code: int) -> None:
    """Wait for the hook. Its failure is logged, and leaves the export's exit code as it is."""
    # Only the program is named: its arguments may hold a secret.
    program = command[0]
    logger.info("Running the hook %s", program)
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=_STANDARD_ERROR,
            env=_environment(output_dir, exit_code),
        )
    except OSError as error:
        logger.error("The hook %s did not start: %s; check post_crawl_hook.command", program, error.strerror)
        return
    try:
        status = await process.wait()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
        raise
    if status:
        logger.error("The hook %s failed with exit code %d; the export is unaffected", program, status)


def _environment(output_dir: Path, exit_code: int) -> dict[str, str]:
    output_dir = output_dir.absolute()
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in _SECRETS}
    return inherited | {
        "EXPORT_DIR": str(output_dir),
        "EXPORT_REPORT": str(output_dir / ".crawler" / "report.json"),
        "EXPORT_EXIT_CODE": str(exit_code),
    }
