"""Which pages an export holds after a run, which are left out, and which go."""

import pytest

from tests.sync.values import OPS, STAFF, UNREADABLE, Run, node, with_record

TREE = (node("top"), node("middle", "top"), node("leaf", "middle"), node("apart"))
HIDING = {"exclude_restricted": True}


def roles(selection):
    return {key: member.role for key, member in selection.members.items()}


def test_a_restriction_is_inherited_and_each_one_above_is_a_guard():
    members = Run(*TREE, restricted={"top": STAFF, "leaf": STAFF}).select().members
    assert {key: (member.restriction, member.guards) for key, member in members.items()} == {
        "top": ("own", ("top",)),
        "middle": ("inherited", ("top",)),
        "leaf": ("own", ("top", "leaf")),
        "apart": ("", ()),
    }


def test_each_page_that_is_left_out_names_one_setting():
    crawl = {**HIDING, "exclude_labels": ["Draft"]}
    run = Run(*TREE, labels={"top": ("DRAFT",), "leaf": ("draft",)}, restricted={"leaf": STAFF}, crawl=crawl)
    selection = run.finding(excluded_ids={"apart"}).select()
    assert selection.members.keys() == {"middle"}
    assert selection.left_out == {
        "top": "CRAWLER_EXCLUDE_LABELS",
        "leaf": "CRAWLER_EXCLUDE_RESTRICTED",
        "apart": "CRAWLER_EXCLUDE_PAGES",
    }
    assert selection.withheld.keys() == selection.banned_ids == {"leaf"}


@pytest.mark.parametrize(
    ("doubt", "undecided"),
    [
        ({"restricted": {"middle": UNREADABLE}, "crawl": HIDING}, {"middle", "leaf"}),
        ({"labels": {"middle": UNREADABLE}, "crawl": {"exclude_labels": ["draft"]}}, {"middle"}),
    ],
)
def test_a_page_that_a_setting_may_exclude_is_neither_written_nor_removed(doubt, undecided):
    first = Run(*TREE, **doubt).select()
    assert {failure.page_id for failure in first.failures} == undecided
    assert undecided.isdisjoint({*first.members, *first.left_out})
    later = Run(*TREE, previous=Run(*TREE).snapshot(), **doubt).select()
    assert {key for key, role in roles(later).items() if role == "pinned"} == undecided


def test_what_cannot_be_read_stays_as_recorded():
    previous = Run(*TREE, labels={"top": ("howto",)}, restricted={"top": STAFF}).snapshot()
    unread = {"top": UNREADABLE}
    selection = Run(*TREE, previous=previous, labels=unread, restricted=unread).select()
    top = selection.members["top"]
    assert (top.labels, top.labels_unread, top.restriction, top.guards) == (("howto",), True, "own", ("top",))
    assert [warning.kind for warning in selection.warnings] == ["labels", "restrictions"]


def test_only_a_page_that_is_known_to_be_gone_from_the_targets_goes():
    previous = Run(node("runbook", space=OPS), space=OPS, previous=Run(*TREE).snapshot()).snapshot()
    selection = Run(*TREE[:2], previous=previous).finding(failed_look_ups={"leaf": "HTTP 403"}).select()
    assert roles(selection) == {
        "top": "targeted",
        "middle": "targeted",
        "leaf": "pinned",
        "runbook": "retained",
    }
    assert [failure.page_id for failure in selection.failures] == ["leaf"]


def test_a_page_that_leaves_the_target_stays_for_another_that_wants_it():
    previous = with_record(Run(*TREE).snapshot(), "leaf", targets=("page:leaf", "space:10"))
    run = Run(*TREE, previous=previous).finding(wanted_by={"top": ("space:10",)})
    assert {key: member.targets for key, member in run.select().members.items()} == {
        "top": ("space:10",),
        "leaf": ("page:leaf",),
    }


def test_a_run_on_another_space_keeps_what_is_withheld_until_its_own_run_lifts_it():
    previous = Run(*TREE, restricted={"leaf": STAFF}, crawl=HIDING).snapshot()
    assert Run(node("runbook", space=OPS), space=OPS, previous=previous).select().withheld.keys() == {"leaf"}
    assert Run(*TREE, previous=previous, crawl=HIDING).select().withheld == {}


def test_a_page_that_cannot_be_written_again_goes_if_it_holds_restricted_text():
    previous = Run(*TREE).snapshot({"apart": ("body:leaf",)})
    run = Run(*TREE, previous=previous, restricted={"leaf": STAFF, "apart": UNREADABLE}, crawl=HIDING)
    assert run.select().members.keys() == {"top", "middle"}
