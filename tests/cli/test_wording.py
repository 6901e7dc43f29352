"""Progress lines on a clock that the test moves, and summaries too long to provoke."""

import pytest

from crawler.cli import summary
from crawler.cli.progress import EventLog, Tally
from crawler.cli.summary import duration
from crawler.events import FileDone, PageDone, Planned, Throttled
from crawler.result import ExportResult, FileResult, LeftOut, PageNote, Problem


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_off_a_terminal_a_line_comes_now_and_then(caplog):
    caplog.set_level("INFO", "crawler")
    clock = Clock()
    log = EventLog(Tally(clock), periodic=True)
    log(Planned(pages=100, unchanged=5, files=8, requests=0))
    log(FileDone(FileResult("1", "a", "a.png", size=2_500_000), requests=0))
    log(FileDone(FileResult("1", "b", "b.mp4", size=10**9, skipped=True), requests=0))
    for second in range(1, 26):
        clock.now = second
        log(PageDone(str(second), "Title", "written", "a.md", requests=20 * second))
    assert caplog.messages == [
        "100 pages to fetch, 5 unchanged",
        "10/100 pages, 1/8 files, 2.5 MB, 1,200 requests/min, about 1 min 30 s left",
        "20/100 pages, 1/8 files, 2.5 MB, 1,200 requests/min, about 1 min 20 s left",
    ]


def test_the_time_left_follows_the_downloads_when_they_lag():
    clock = Clock()
    tally = Tally(clock)
    tally.add(Planned(pages=2, unchanged=0, files=10, requests=0))
    tally.add(PageDone("1", "Title", "written", "a.md", requests=0))
    tally.add(FileDone(FileResult("2", "a", "a.png"), requests=0))
    clock.now = 5
    assert tally.pace().endswith("about 45 s left")


def test_a_pause_counts_down_and_ends():
    clock = Clock()
    tally = Tally(clock)
    tally.add(Throttled(seconds=30, rate_rpm=600))
    clock.now = 10
    assert tally.pace() == "Confluence is throttling; going on in 20 s"
    clock.now = 30
    assert tally.pace() == ""


@pytest.mark.parametrize(("seconds", "said"), [(0.26, "0.3 s"), (59.7, "1 min 0 s"), (7500, "2 h 5 min")])
def test_durations(seconds, said):
    assert duration(seconds) == said


def test_a_long_list_is_cut_and_failed_pages_come_first():
    warnings = tuple(Problem("attachment", "Gone", str(number)) for number in range(1200))
    failure = Problem("page", "Broken", "7", "Plan")
    lines = summary.of_export(ExportResult("wiki", failures=(failure,), warnings=warnings))
    assert lines[lines.index("Missing:") + 1] == '  page 7 "Plan": Broken'
    assert "  and 1,191 more, in the report" in lines
    assert len(lines) < 24


def test_what_is_no_gap_is_told_and_leaves_the_export_complete():
    result = ExportResult(
        "wiki",
        left_out=(LeftOut("CRAWLER_EXCLUDE_LABELS", "page", 2),),
        warnings=(Problem("connection", "Plain HTTP"),),
        restricted=(PageNote("1", "Pay", "own"),),
        not_exported=(PageNote("2", "Sketch", "whiteboard"),),
        unresolved_links=(PageNote("1", "Pay", "Old page"),),
        unknown_macros=dict.fromkeys("abcde", 1) | {"chart": 9},
        survey_note="search was refused",
    )
    text = "\n".join(summary.of_export(result))
    for told in (
        "Plain HTTP",
        "CRAWLER_EXCLUDE_RESTRICTED",
        "whiteboard (1)",
        "1 unresolved",
        "2 pages, by CRAWLER_EXCLUDE_LABELS",
    ):
        assert told in text
    assert "chart (9), a (1), b (1), c (1) and 2 more" in text
    assert "page by page (search was refused)" in text
    assert "The export is complete." in text
