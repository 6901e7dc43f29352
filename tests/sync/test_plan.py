"""Which pages are built, and why."""

import pytest
from msgspec.structs import replace

from crawler.state.records import FileRecord
from crawler.sync.lookups.view import list_subject
from tests.sync.values import OPS, STAFF, Run, node, with_record

HOME, GUIDE, LINKER = node("home"), node("guide", "home"), node("linker")
LOOKUPS = {"home": (f"below:{list_subject('home', 1, False)}",), "linker": ("page:guide",)}
EVERY = ("home", "guide", "linker")


@pytest.fixture
def previous():
    return Run(HOME, GUIDE, LINKER).snapshot(LOOKUPS)


def test_a_first_run_builds_every_page_in_reading_order():
    plan = Run(LINKER, GUIDE, node("folder", kind="folder"), HOME).plan()
    assert tuple(member.id for member in plan.build) == EVERY
    assert set(plan.reasons.values()) == {"new"}


def test_with_no_change_every_page_is_kept(previous):
    plan = Run(HOME, GUIDE, LINKER, previous=previous).plan()
    assert (plan.build, plan.keep, plan.remove) == ([], [HOME, GUIDE, LINKER], set())


@pytest.mark.parametrize(
    ("change", "others"),
    [
        ({"version": 2, "modified_at": "2025-01-01T00:00:00Z"}, []),
        ({"title": "Manual"}, ["home", "linker"]),
        ({"parent_id": None}, ["home"]),
    ],
)
def test_a_change_reaches_only_the_pages_that_show_it(previous, change, others):
    plan = Run(HOME, replace(GUIDE, **change), LINKER, previous=previous).plan()
    assert plan.reasons == {"guide": "changed", **dict.fromkeys(others, "other pages")}


def test_a_page_that_is_gone_is_removed_and_those_that_showed_it_are_built(previous):
    plan = Run(HOME, LINKER, previous=previous).plan()
    assert (plan.remove, plan.reasons) == ({"guide"}, {"home": "other pages", "linker": "other pages"})


@pytest.mark.parametrize(
    ("options", "reasons"),
    [
        ({"labels": {"linker": ("howto",)}}, {"linker": "changed"}),
        ({"restricted": {"linker": STAFF}}, {"linker": "changed"}),
        ({"profile": "tree"}, dict.fromkeys(EVERY, "changed")),
        ({"crawl": {"comments": False}}, dict.fromkeys(EVERY, "settings")),
        ({"markdown": {"macros": "banner=drop"}}, dict.fromkeys(EVERY, "settings")),
        ({"crawl": {"mode": "full"}}, dict.fromkeys(EVERY, "full")),
        ({"crawl": {"concurrency": 1, "strict": True, "survey": False}}, {}),
    ],
)
def test_facts_and_settings_build_the_pages_that_they_shape(previous, options, reasons):
    assert Run(HOME, GUIDE, LINKER, previous=previous, **options).plan().reasons == reasons


def test_what_is_damaged_or_unfinished_is_built_again(previous):
    def reasons(snapshot):
        return Run(HOME, GUIDE, LINKER, previous=snapshot).plan().reasons

    linker, unsaved = previous.pages["linker"], FileRecord("att1", "a.png", "image/png", 5, 1)
    pending = replace(linker.sync, pending=("comments",))
    assert reasons(replace(previous, damaged_paths={linker.local_path})) == {"linker": "damaged"}
    assert reasons(with_record(previous, "linker", sync=pending)) == {"linker": "unfinished"}
    assert reasons(replace(previous, failed_ids={"linker"})) == {"linker": "unfinished"}
    assert reasons(with_record(previous, "linker", files=(unsaved,))) == {"linker": "unfinished"}


def test_another_runs_page_is_built_only_for_its_links(previous):
    previous = Run(node("runbook", space=OPS), space=OPS, previous=previous).snapshot(
        {"runbook": ("page:guide",)}
    )
    thorough = {"mode": "full", "comments": False}
    assert "runbook" not in Run(HOME, GUIDE, LINKER, previous=previous, crawl=thorough).plan().reasons
    renamed = replace(GUIDE, title="Manual")
    assert Run(HOME, renamed, LINKER, previous=previous).plan().reasons["runbook"] == "other pages"


def test_a_pinned_page_is_never_built(previous):
    run = Run(HOME, previous=previous, profile="tree").finding(failed_look_ups={"linker": "HTTP 403"})
    plan = run.plan()
    assert (plan.reasons.keys(), plan.remove) == ({"home"}, {"guide"})
