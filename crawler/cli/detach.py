"""The command `detach`, and its list of what is left."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

from crawler import api
from crawler.cli.arguments import Invocation
from crawler.cli.commands import load_settings
from crawler.cli.output import print_outcome
from crawler.result import Detachment, LeftoverKind

_HEADINGS: Mapping[LeftoverKind, str] = {
    "site_link": "Links that lead to Confluence",
    "unresolved_link": "Links that became words, or lost their heading",
    "skipped_file": "Attachments that were not saved",
    "note": "Notes that stand for a macro or a missing file",
    "too_large": "Files that are too large for the destination",
    "failed": "Pages, or parts of them, that could not be read",
    "not_exported": "Whiteboards, databases and embeds",
    "withheld": "Restricted pages that were withheld",
    "archived": "Archived pages that were left out",
    "excluded": "Pages that another setting left out",
}


async def detach(invocation: Invocation) -> int:
    def print_list(found: Detachment) -> None:
        if not (invocation.as_json or found.already_detached):
            print_outcome(invocation, dict, list(_listed(found)), all_well=not found.leftovers)

    result = await api.detach(settings=load_settings(invocation), on_listed=print_list)
    print_outcome(invocation, lambda: asdict(result), list(_verdict(result)), all_well=True)
    return 0


def _listed(found: Detachment) -> Iterator[str]:
    if not found.leftovers:
        yield from ("Nothing here needs Confluence, and no page or file was left out.", "")
    for kind, heading in _HEADINGS.items():
        if of_kind := [each for each in found.leftovers if each.kind == kind]:
            yield f"{heading} ({len(of_kind):,}):"
            yield from (f"  {each.path}{': ' if each.path else ''}{each.detail}" for each in of_kind)
            yield ""


def _verdict(result: Detachment) -> Iterator[str]:
    if result.already_detached:
        yield f"{result.output_dir} is already detached."
    elif result.dry_run:
        yield f"Dry run, nothing written. Run again without --dry-run to detach {result.output_dir}."
    else:
        yield f"Detached {result.output_dir}. Commit it, and edit its pages there: no export replaces them."
    if result.copies:
        yield f"Edits that an export set aside are kept in {', '.join(result.copies)}, which Git ignores."
