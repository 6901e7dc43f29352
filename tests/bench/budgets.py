"""What a standard space may cost in requests, on a sound site and on ones with a fault."""

from functools import partial
from typing import NamedTuple

from tests.simulator import FLAVOURS, faults, standard_site, standard_space

from .remote import edit_ten_pages, remote_site
from .runs import Figure, run_command

MORE_FOR_TEN_EDITS = 25


def sound(site):
    pass


def search_knows_no_comment_and_no_file(site):
    site.search.hide(*site.wiki.all("comment"), *site.wiki.all("attachment"))


def search_is_wrong_about_labels(site):
    def mislabel(call, body):
        for row in body["results"]:
            if "labels" in row.get("metadata", ()):
                row["metadata"]["labels"].update(results=[{"prefix": "global", "name": "wrong"}], size=1)

    # Or Data Center would have no need to search for them.
    site.lists.omit_expansions = {"metadata.labels"}
    site.inject(faults.rewrite(mislabel), "search")


def lists_hold_no_replies(site):
    site.lists.omit_replies = True


def lists_are_refused(site):
    site.lists.refused = 403
    # Or Data Center would have no need of the list of files.
    site.lists.omit_expansions = {"children"}


def lists_keep_failing(site):
    site.inject(faults.status(500), "bulk-files", "bulk-comments")
    site.lists.omit_expansions = {"children"}


def small_part_of_a_large_site(pages, **details):
    """The first space is 2% of the site."""
    return standard_site(50, pages * 3 // 10, **details)


class Budget(NamedTuple):
    """The limits are for 1,000 pages."""

    prepare: object
    first_export: int
    no_change: int | None = None
    build: object = standard_space
    flavours: tuple[str, ...] = FLAVOURS


BUDGETS = {
    "alone on its site": Budget(sound, 1130, 35),
    "search knows no comment and no file": Budget(search_knows_no_comment_and_no_file, 1300),
    "search is wrong about labels": Budget(search_is_wrong_about_labels, 2300, 1200),
    "the lists hold no replies": Budget(lists_hold_no_replies, 1900),
    "the lists are refused": Budget(lists_are_refused, 1900, 70),
    "the lists keep failing": Budget(lists_keep_failing, 1900, 70),
    "2% of a large site": Budget(sound, 600, 70, small_part_of_a_large_site, ("cloud",)),
}


def requests(options):
    """Requests by route, for a first export and for no change: on a sound site, and with each fault."""
    for name, budget in BUDGETS.items():
        for flavour in budget.flavours:
            with remote_site(partial(budget.build, options.pages), flavour) as ask:
                ask(budget.prepare)
                first = run_command(f"{flavour}, {name}", ask)
                unchanged = run_command(f"{flavour}, {name}, no change", ask, fresh=False)
                limits = [(first, budget.first_export), (unchanged, budget.no_change)]
                if name == "alone on its site":
                    ask(edit_ten_pages)
                    edited = run_command(f"{flavour}, ten pages edited", ask, fresh=False)
                    limits.append((edited, unchanged.requests + MORE_FOR_TEN_EDITS))
            for run, most in limits:
                print(
                    f"  {run.name}: {', '.join(f'{route} {count:,}' for route, count in run.routes.items())}"
                )
                yield from (run, Figure(run.name, run.requests, "requests", most))
