"""The commands that call the library. Each is a coroutine that returns the exit code."""

import asyncio
import os
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync

from crawler import api, stream_pages
from crawler.cli import summary
from crawler.cli.arguments import Invocation
from crawler.cli.output import INCOMPLETE, logger, print_document, print_line, print_outcome
from crawler.cli.progress import progress_for
from crawler.client import export_space, fetch_page
from crawler.errors import AuthError, DeletionGuardError, SettingsError
from crawler.events import Event, Warned
from crawler.items import Failed, Item, Page
from crawler.markdown import GITHUB, Document, render_page
from crawler.markdown.resolver import OfflineResolver
from crawler.result import ExportResult
from crawler.runs import split_targets
from crawler.settings import Settings
from crawler.settings.values import split_list

_ADVICE = {
    "CONFLUENCE_URL": "your site's address, such as https://example.atlassian.net",
    "CONFLUENCE_SPACE": "a space key such as ENG (or give a URL, or --all for every space)",
    "CONFLUENCE_USERNAME": "your email on Cloud; not needed on Data Center",
    "CONFLUENCE_TOKEN": "an API token, or on Data Center a personal access token",
}
_SECRETS = ("CONFLUENCE_TOKEN", "CONFLUENCE_COOKIE", "CONFLUENCE_HEADERS")
_STANDARD_ERROR = 2


async def export(invocation: Invocation) -> int:
    settings, targets = load_settings(invocation), _targets_of(invocation)
    _require_settings(invocation, settings, targets)
    try:
        with progress_for(invocation) as progress:
            result = await export_space(targets, settings=settings, on_event=progress)
        exit_code = _exit_code(result, strict=settings.crawl.strict)
    except DeletionGuardError as error:
        logger.error("%s", error)
        result, exit_code = error.result, error.exit_code
    if settings.post_crawl_hook.command and not result.dry_run:
        await _run_hook(settings.post_crawl_hook.command, settings.output.dir, exit_code)
    all_well = not exit_code and not result.warnings
    print_outcome(invocation, result.to_dict, summary.of_export(result), all_well=all_well)
    return exit_code


def _exit_code(result: ExportResult, *, strict: bool) -> int:
    if result.refused:
        return AuthError.exit_code
    return INCOMPLETE if result.failures or (strict and not result.complete) else 0


async def stream(invocation: Invocation) -> int:
    settings, targets = load_settings(invocation), _targets_of(invocation)
    _require_settings(invocation, settings, targets)
    async with stream_pages(targets, state=invocation.state, settings=settings) as items:
        async for item in items:
            # In a thread, so that a slow reader does not time out the requests that are under way.
            if not await run_sync(print_line, _line_of(item)):
                return 0
    for problem in (*items.result.failures, *items.result.warnings):
        logger.warning("%s", summary.described(problem))
    return _exit_code(items.result, strict=settings.crawl.strict)


def _line_of(item: Item) -> dict[str, Any]:
    if isinstance(item, Page):
        return {"kind": "page", **item.to_dict()}
    if isinstance(item, Failed):
        return {"kind": "failed", **asdict(item), "readers": item.readers.to_dict()}
    return {"kind": "removed", **asdict(item)}


async def page(invocation: Invocation) -> int:
    settings = load_settings(invocation)
    _require_settings(invocation, settings, list(invocation.operands))
    page = await fetch_page(
        invocation.operands[0], settings, on_event=partial(_log_warning, invocation.as_json)
    )
    print_document(invocation, page.to_dict(), _with_title(page))
    return INCOMPLETE if settings.crawl.strict and page.incomplete else 0


def _log_warning(shows_readers: bool, event: Event) -> None:
    """A failure ends the command, and is its error."""
    unsaid = ("page",) if shows_readers else ("page", "restrictions", "readers")
    if isinstance(event, Warned) and event.problem.kind not in unsaid:
        logger.warning("%s", summary.described(event.problem))


def _with_title(page: Page) -> str:
    heading = render_page(Document(()), page.title, OfflineResolver(), GITHUB).text
    if page.markdown.casefold().startswith(heading.casefold()):
        return page.markdown
    return f"{heading}\n{page.markdown}" if page.markdown else heading


async def forget(invocation: Invocation) -> int:
    if invocation.overrides["crawl"].get("all_spaces"):
        raise SettingsError("forget does not take --all. Name each space, or delete the folder.")
    # Never the configured targets: a slip must not empty the folder.
    if not (targets := _targets_of(invocation)):
        raise SettingsError("forget needs a target: a space key, or the URL or id of a page.")
    result = await api.forget(targets, settings=load_settings(invocation))
    print_outcome(invocation, result.to_dict, summary.of_forgetting(result), all_well=not result.warnings)
    return 0


async def spaces(invocation: Invocation) -> int:
    settings = load_settings(invocation)
    _require_settings(invocation, settings, list(invocation.operands), needs_target=False)
    rows = [
        {"key": each.space.key, "name": each.space.name, "type": each.type, "status": each.status}
        for each in await api.list_spaces(*invocation.operands, settings=settings)
    ]
    # The list is what was asked for, so -qq does not hide it.
    print_outcome(invocation, lambda: {"spaces": rows}, _table(rows), all_well=False)
    return 0


def _table(rows: list[dict[str, str]]) -> list[str]:
    if not rows:
        return ["This account sees no space."]
    lines = [[name.upper() for name in rows[0]], *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


async def validate(invocation: Invocation) -> int:
    settings, targets = load_settings(invocation), _targets_of(invocation)
    _require_settings(invocation, settings, targets)
    checks = await api.validate(targets, settings=settings)
    outcomes = {check.outcome for check in checks}
    exit_code = AuthError.exit_code if "refused" in outcomes else int("failed" in outcomes)
    report = {"ok": not exit_code, "checks": list(map(asdict, checks))}
    print_outcome(invocation, lambda: report, summary.of_checks(checks), all_well=not exit_code)
    return exit_code


async def verify(invocation: Invocation) -> int:
    folder = load_settings(invocation).output.dir
    found = await api.verify(folder)
    ok = not (found.damage or found.strays)
    lines = summary.of_verification(found, folder)
    print_outcome(
        invocation, lambda: {"ok": ok, **asdict(found)}, lines, all_well=ok and not found.interrupted
    )
    return 0 if ok else INCOMPLETE


def load_settings(invocation: Invocation) -> Settings:
    settings = Settings.load(invocation.config, **invocation.overrides)
    # With -qq, another program's variable must not cause a mail every night.
    for note in settings.misnamed if invocation.silent else settings.notes:
        logger.warning("%s", note)
    return settings


def _targets_of(invocation: Invocation) -> list[str] | None:
    """None leaves the choice to the settings."""
    return [*invocation.operands, *(key for keys in invocation.spaces for key in split_list(keys))] or None


def _require_settings(
    invocation: Invocation, settings: Settings, targets: list[str] | None, *, needs_target: bool = True
) -> None:
    """Names all at once whatever is still to be set."""
    if split_targets(targets, settings)[0]:
        return
    missing = _missing_variables(
        settings, targets or [*settings.confluence.space, *settings.crawl.seeds], needs_target
    )
    if not missing:
        return
    hints = []
    if not invocation.config and os.path.isfile("config.yaml"):
        hints.append("To use the config.yaml in this folder, add --config config.yaml")
    if len(missing) == 1:
        raise SettingsError(". ".join([f"Set {missing[0]} to {_ADVICE[missing[0]]}", *hints]))
    error = SettingsError(f"Set {', '.join(missing[:-1])} and {missing[-1]}")
    if "CONFLUENCE_TOKEN" in missing:
        hints.insert(0, "For a public site, set CONFLUENCE_ANONYMOUS=true in place of a token")
    for line in [f"  {name:<21}{_ADVICE[name]}" for name in missing]:
        error.add_note(line)
    for line in ["They go in the environment, or in a .env file in this folder", *hints]:
        error.add_note(f"{line}.")
    raise error


def _missing_variables(settings: Settings, targets: list[str], needs_target: bool) -> list[str]:
    site = settings.confluence
    other_ways_in = (site.cookie, site.cookie_file, site.headers, site.client_cert, site.anonymous)
    signed_in = any((site.token, site.token_file, *other_ways_in))
    given = {
        "CONFLUENCE_URL": site.url or any("/" in target for target in targets),
        "CONFLUENCE_SPACE": targets or settings.crawl.all_spaces or not needs_target,
        "CONFLUENCE_USERNAME": signed_in or site.username,
        "CONFLUENCE_TOKEN": signed_in,
    }
    return [name for name, value in given.items() if not value]


async def _run_hook(command: list[str], output_dir: Path, exit_code: int) -> None:
    """Wait for the hook. Its failure is logged, and leaves the export's exit code as it is."""
    # Only the program is named: its arguments may hold a secret.
    program = command[0]
    logger.info("Running the hook %s", program)
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=_STANDARD_ERROR,
            env=_hook_environment(output_dir, exit_code),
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


def _hook_environment(output_dir: Path, exit_code: int) -> dict[str, str]:
    output_dir = output_dir.absolute()
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in _SECRETS}
    return inherited | {
        "EXPORT_DIR": str(output_dir),
        "EXPORT_REPORT": str(output_dir / ".crawler" / "report.json"),
        "EXPORT_EXIT_CODE": str(exit_code),
    }
