"""What the command prints for people: what happened, what is missing and why, and what to do next."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from crawler.result import Change, Check, ExportResult, LeftOut, Problem, SpaceNote, Verification

_MOST_LISTED = 10
_METHODS = {
    "used": "in bulk, many pages with each request",
    "partly used": "partly in bulk, and partly page by page",
    "not used": "page by page",
}
_MOST_NAMED = 3
_OFF_BY_A_SWITCH = {"CRAWLER_ARCHIVED": "archived page", "CRAWLER_BLOGPOSTS": "blog post"}


def of_export(result: ExportResult) -> list[str]:
    counts = result.counts
    held = f"{counted(counts.pages, 'page')}, {counted(counts.attachments, 'file')}"
    held += f" and {counted(counts.comments, 'comment')}"
    heading = "Dry run, nothing written: {} for {}" if result.dry_run else "Exported {} to {}"
    missing = [*result.failures, *(warning for warning in result.warnings if warning.leaves_gap)]
    others = [warning for warning in result.warnings if not warning.leaves_gap]
    # A dry run leaves no report to look the rest up in.
    limit = None if result.dry_run else _MOST_LISTED
    return [
        heading.format(held, result.output_dir),
        *(f"  {label:<13}{text}" for label, text in _facts(result) if text),
        *_section("Would change", [_change(change) for change in result.changes if result.dry_run], None),
        *_section("Missing", list(map(described, missing)), limit),
        *_section("Also note", list(map(described, others)), limit),
        "",
        *_verdict(result),
    ]


def _facts(result: ExportResult) -> Iterator[tuple[str, str]]:
    counts = result.counts
    yield "Mode", result.mode_note and f"{result.mode}, since {result.mode_note}"
    yield "Spaces", _spaces(result.spaces)
    yield from zip_longest(["Remembered"], result.remembered, fillvalue="")
    yield "Changes", _changes(result.changes)
    if not result.dry_run:
        yield "Removed", _first_few(_removed(result.changes, "page"))
    if counts.attachments_downloaded and not result.dry_run:
        yield (
            "Downloaded",
            f"{counted(counts.attachments_downloaded, 'file')}, {size(counts.bytes_downloaded)}",
        )
    if counts.versions_committed:
        yield "History", f"{counted(counts.versions_committed, 'version')} committed to Git"
    # Spaces and files have lines of their own.
    left_out = [_left_out(each) for each in result.left_out if each.kind in ("page", "comment")]
    yield from zip_longest(["Left out"], left_out, fillvalue="")
    reasons = Counter(file.reason for file in result.skipped_files).most_common()
    skipped = [f"{counted(number, 'file')}: {reason}" for reason, number in reasons]
    yield from zip_longest(["Skipped"], skipped, fillvalue="")
    failed = Counter(failure.kind for failure in result.failures if failure.kind != "history")
    yield "Failed", " and ".join(counted(number, kind) for kind, number in sorted(failed.items()))
    yield "Warnings", _tallied(Counter(warning.kind for warning in result.warnings)) or "none"
    if result.restricted:
        pages = counted(len(result.restricted), "page")
        yield "Restricted", f"{pages}; CRAWLER_EXCLUDE_RESTRICTED=true leaves such pages out"
    yield "Links only", _tallied(Counter(entry.note for entry in result.not_exported))
    if result.unknown_macros:
        yield "Macros", f"not understood: {_tallied(result.unknown_macros, most=4)}"
    if counts.pages_with_rendered_macros:
        pages = counted(counts.pages_with_rendered_macros, "page")
        yield "Rendered", f"{pages} with macros as this account sees them, which their readers may not"
    yield "Not rendered", _tallied(result.unrendered_macros, most=4)
    links = {"unresolved": result.unresolved_links, "still to Confluence": result.site_links}
    yield "Links", ", ".join(f"{len(found):,} {what}" for what, found in links.items() if found)
    if result.survey_note or (result.total_requests and result.mode != "recent"):
        yield "Method", _METHODS[result.survey] + (f" ({result.survey_note})" if result.survey_note else "")
    yield "Requests", f"{result.total_requests:,} in {duration(result.seconds)}"


def _left_out(left_out: LeftOut) -> str:
    noun = _OFF_BY_A_SWITCH.get(left_out.setting)
    if left_out.count is None:
        return f"all {left_out.kind}s: {left_out.setting} is off"
    if noun:
        return f"{counted(left_out.count, noun)}: {left_out.setting} is off"
    return f"{counted(left_out.count, left_out.kind)}, by {left_out.setting}"


def _removed(changes: Sequence[Change], kind: str) -> list[str]:
    return [change.path for change in changes if (change.action, change.kind) == ("removed", kind)]


def _spaces(spaces: Sequence[SpaceNote]) -> str:
    exported = sum(space.note == "exported" for space in spaces)
    parts = [f"{exported:,} exported"] if spaces else []
    if closed := [space.key for space in spaces if space.note == "not open"]:
        parts.append(f"{len(closed):,} not open to all ({_first_few(closed)}): CRAWLER_OPEN_SPACES adds such")
    if excluded := len(spaces) - exported - len(closed):
        parts.append(f"{excluded:,} left out by CRAWLER_EXCLUDE_SPACES")
    if held := [space.key for space in spaces if space.note == "excluded, but held"]:
        keys = " ".join(map(shlex.quote, held[:_MOST_LISTED]))
        parts.append(f"the folder still holds {len(held):,} of those, until `forget {keys}`")
    return "; ".join(parts)


def _changes(changes: Sequence[Change]) -> str:
    totals: Counter[tuple[str, str]] = Counter((change.kind, change.action) for change in changes)
    parts = [
        f"{counted(totals[kind, action], noun)} {action}"
        for kind, noun in (("page", "page"), ("attachment", "file"))
        for action in ("added", "changed", "moved", "removed")
        if totals[kind, action]
    ]
    return ", ".join(parts) or "none"


def _change(change: Change) -> str:
    origin = f"{change.old_path} -> " if change.action == "moved" else ""
    return f"{change.action:<8} {origin}{change.path}"


def _tallied(totals: Mapping[str, int], most: int | None = None) -> str:
    ranked = Counter(totals).most_common()
    parts = [f"{name} ({number:,})" for name, number in ranked[:most]]
    return ", ".join(parts) + (f" and {len(ranked) - len(parts):,} more" if len(parts) < len(ranked) else "")


def _section(title: str, items: Sequence[str], limit: int | None) -> Iterator[str]:
    if items:
        yield from ("", f"{title}:")
    yield from (f"  {item}" for item in items[:limit])
    if limit and len(items) > limit:
        yield f"  and {len(items) - limit:,} more, in the report"


def _verdict(result: ExportResult) -> Iterator[str]:
    negation = "" if result.complete else " not"
    yield (
        f"The export would{negation} be complete." if result.dry_run else f"The export is{negation} complete."
    )
    if result.refused:
        refused = " and ".join(result.refused)
        yield f"Confluence refused every request for {refused}: `validate` names the missing permission."
    elif any("--allow-mass-delete" in failure.message for failure in result.failures):
        yield "The deletion guard has kept pages that would go. The folder is safe to commit."
    elif not result.complete and not result.dry_run and not result.total_requests:
        yield "What the zip lacks can come from a fuller zip, or from the site. The folder is safe to commit."
    elif not result.complete and not result.dry_run:
        yield "Run the same command again to retry what is missing. The folder is safe to commit."
    if result.dry_run:
        yield "Run again without --dry-run to apply this." if result.changes else "There is nothing to do."
    else:
        yield f"Report: {os.path.join(result.output_dir, '.crawler', 'report.json')}"


def of_forgetting(result: ExportResult) -> list[str]:
    pages, files = _removed(result.changes, "page"), _removed(result.changes, "attachment")
    amount = f"{counted(len(pages), 'page')} and {counted(len(files), 'file')}"
    if result.dry_run:
        heading = f"Dry run, nothing written: would remove {amount} from {result.output_dir}"
        listed = [*_section("Would change", list(map(_change, result.changes)), None)]
        advice = "Run again without --dry-run to apply this."
    else:
        heading = f"Removed {amount} from {result.output_dir}"
        listed = [f"  {_first_few(pages) or 'It had no page that another target does not want.'}"]
        advice = "An export that asks for it brings it back: check your targets, or CRAWLER_EXCLUDE_SPACES."
    return [heading, *listed, *_section("Also note", list(map(described, result.warnings)), None), "", advice]


def _first_few(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def of_checks(checks: Sequence[Check]) -> list[str]:
    lines = [
        f"{check.outcome:<9}{check.name}{': ' if check.detail else ''}{check.detail}" for check in checks
    ]
    outcomes = {check.outcome for check in checks}
    if "refused" in outcomes:
        return [*lines, "", "Not ready: give the account or its token what was refused, and try again."]
    if "failed" in outcomes:
        return [*lines, "", "Not ready: mend what failed, and try again."]
    return [*lines, "", "Ready to export."]


def of_verification(found: Verification, folder: Path) -> list[str]:
    lines = [f"{path}: {fault}" for path, fault in found.damage.items()]
    lines += [f"{path}: left from an earlier export, and not in metadata.json" for path in found.strays]
    checked = f"Checked {counted(found.checked, 'file')} in {folder}"
    if found.damage:
        flag = "--rebuild" if any(path.endswith("metadata.json") for path in found.damage) else "--mode full"
        lines.append(f"{checked}: {len(found.damage):,} damaged. Export with {flag} to repair the folder.")
    else:
        lines.append(f"{checked}: no damage.")
    if found.strays:
        lines.append("Delete what is left over, or export with --rebuild, which sets outdated files aside.")
    if found.interrupted:
        lines.append("The last export did not finish; the next one resumes it.")
    return lines


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(byte_count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{byte_count / scale:.1f} {unit}"
    return counted(byte_count, "byte")


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {whole_seconds} s" if minutes else f"{whole_seconds} s"


def described(problem: Problem) -> str:
    if problem.page_id is None:
        return problem.message
    title = f' "{problem.title}"' if problem.title else ""
    return f"page {problem.page_id}{title}: {problem.message}"
