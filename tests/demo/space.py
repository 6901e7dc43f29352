"""The handbook of a made-up team that runs a parcel tracking service."""

from types import SimpleNamespace

from tests.simulator import Wiki
from tests.simulator import bodies as b

from .picture import bar_chart

LATENCY = {"Mon": 182, "Tue": 176, "Wed": 421, "Thu": 240, "Fri": 131, "Sat": 96, "Sun": 88}
ROLLBACK = """\
# Find the last release that passed its checks, then return to it.
previous=$(trackctl releases --healthy --limit 1)
trackctl deploy "$previous" --region all --reason "rollback\""""
EVENT = """\
{
  "parcel": "PX-20417",
  "state": "out_for_delivery",
  "scanned_at": "2023-01-02T07:41:00Z"
}"""


def demo_wiki():
    wiki = Wiki()
    space = wiki.add_space("TRACK", "Parcel Tracking", home="Parcel Tracking Handbook")
    team = SimpleNamespace(
        releases=wiki.add_user("Release Manager"),
        on_call=wiki.add_user("On-call Engineer"),
        architect=wiki.add_user("Platform Architect"),
    )
    home = wiki.content[space.home_id]
    architecture = _architecture(wiki, team, home)
    runbooks = wiki.add_folder("Runbooks", parent=home)
    contacts = _contacts(wiki, team, runbooks)
    rollback = _rollback(wiki, team, runbooks, contacts)
    checklist = _checklist(wiki, team, home, rollback)
    _incident_review(wiki, team, home, architecture, rollback)
    wiki.add_blogpost(
        "Releases move to Tuesdays",
        b.paragraph(
            "From next month we release on Tuesday mornings, so a fault has three working days to show. ",
            "The steps in the ",
            b.link(checklist),
            " stay the same.",
        ),
        author=team.releases,
        labels=["announcement"],
    )
    wiki.edit(
        home,
        [
            "We turn depot scans into the status that a customer sees. This space says how, and what to do "
            "when it breaks.",
            b.panel("info", b.paragraph("Paged just now? Go straight to ", b.link(rollback), ".")),
            b.heading("In this space"),
            b.children(all="true"),
            b.heading("All runbooks"),
            b.macro("contentbylabel", cql='label = "runbook"'),
        ],
        author=team.architect,
    )
    return wiki


def _architecture(wiki, team, home):
    page = wiki.add_page(
        "Architecture",
        [
            b.macro("toc"),
            b.heading("Services"),
            b.table(
                ["Service", "Job", "State"],
                [b.text("scan-intake", "code"), "Accepts scans from the depots", b.status("Stable")],
                [b.text("timeline", "code"), "Orders each parcel's events", b.status("Stable")],
                [b.text("notifier", "code"), "Sends e-mail and SMS", b.status("Being replaced", "yellow")],
            ),
            b.heading("Guarantees"),
            b.bullets(
                b.paragraph("A scan is stored ", b.text("before", "strong"), " it is acknowledged."),
                [
                    "Events may arrive in any order.",
                    b.bullets("A late scan is sorted into place.", "A repeated scan is dropped."),
                ],
            ),
        ],
        parent=home,
        author=team.architect,
        labels=["design"],
    )
    events = wiki.add_page(
        "Event format",
        [
            "Every scan becomes one JSON event.",
            b.code(EVENT, "json"),
            b.expand(
                "Why no depot id?", "Customers can read these events, and a depot id gives away a route."
            ),
        ],
        parent=page,
        author=team.architect,
        labels=["design", "api"],
    )
    wiki.add_page(
        "Decision: keep events for 90 days",
        b.paragraph("Claims can be made for 60 days, so we keep each ", b.link(events, "event"), " for 90."),
        parent=events,
        author=team.architect,
        labels=["decision"],
    )
    wiki.add_whiteboard("Notifier redesign", parent=page)
    return page


def _contacts(wiki, team, runbooks):
    rows = (["First 15 minutes", b.mention(team.on_call)], ["After that", b.mention(team.releases)])
    return wiki.add_page("Who to call", b.table(["When", "Who"], *rows), parent=runbooks, author=team.on_call)


def _rollback(wiki, team, runbooks, contacts):
    page = wiki.add_page(
        "Roll back a release",
        [
            b.panel("warning", "A rollback does not undo a database migration. Check for one first."),
            b.heading("Steps"),
            b.bullets("Say in the incident channel that you are rolling back.", "Run this.", ordered=True),
            b.code(ROLLBACK, "bash"),
            b.paragraph("Then watch the error rate for ten minutes."),
            b.heading("If it does not help"),
            b.include(contacts),
        ],
        parent=runbooks,
        author=team.on_call,
        labels=["runbook"],
    )
    question = wiki.comment(page, "Should we go one region at a time?", author=team.architect)
    answer = wiki.reply(
        question, "Not for a rollback: the old release is known to work.", author=team.on_call
    )
    wiki.reply(answer, "Agreed. Staged rollouts are for new code only.", author=team.releases)
    doubt = wiki.comment(page, "Is five enough?", quote="ten minutes", author=team.releases)
    wiki.reply(doubt, "Depots upload every eight minutes, so no.", author=team.on_call)
    wiki.resolve(doubt)
    return page


def _checklist(wiki, team, home, rollback):
    return wiki.add_page(
        "Release checklist",
        [
            b.tasks(
                done=["Freeze the release branch", "Run the migration on a copy of production"],
                todo=["Deploy to one region and wait an hour", "Deploy everywhere"],
            ),
            b.paragraph("If a check fails, follow ", b.link(rollback, "the rollback steps", "Steps"), "."),
        ],
        parent=home,
        author=team.releases,
        labels=["runbook", "release"],
    )


def _incident_review(wiki, team, home, architecture, rollback):
    page = wiki.add_page("Incident review: slow tracking page", parent=home, author=team.on_call)
    chart = wiki.attach(page, "latency by day.png", bar_chart(list(LATENCY.values())))
    figures = "day,p95_ms\n" + "".join(f"{day},{value}\n" for day, value in LATENCY.items())
    data = wiki.attach(page, "latency (p95).csv", figures, media_type="text/csv")
    wiki.edit(
        page,
        [
            b.paragraph(
                "On Wednesday a release dropped an index that ",
                b.link(architecture, "the timeline service", "Services"),
                " needs, and latency more than doubled until we ",
                b.link(rollback, "rolled back"),
                ".",
            ),
            b.image(chart),
            b.paragraph("The figures are in ", b.file_link(data), "."),
            b.panel("success", "No scan was lost."),
        ],
        author=team.on_call,
    )
    wiki.set_labels(page, "incident")
    wiki.comment(
        page, b.paragraph(b.mention(team.releases), " please add a query plan check."), author=team.architect
    )
