"""For `validate`: from a sample run to the way that the export will go, and what it will cost."""

import math
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from msgspec import Struct

from crawler.errors import RequestError
from crawler.model import Node, Space
from crawler.result import Check
from crawler.settings import Settings
from crawler.sources.confluence.base import BaseClient
from crawler.sources.confluence.survey.audit import PROVIDERS, Finding
from crawler.sources.confluence.survey.contents import SurveyHints, comments_agree, files_agree
from crawler.sources.protocol import CommentRows, Facts, FileRows, Known, SampleRun, from_page
from crawler.tasks import together

T = TypeVar("T")

# Files gather on a few pages, and asking for them is cheap.
_FILE_SAMPLE = 60
_COMMENT_SAMPLE = 20
_KINDS_OF_THE_AUDIT = ("labels", "restrictions", "attachments", "comments", "replies", "versions")
_TO_SIGN_IN = 2
_LATER_AUDIT = 8
# For the listings and sweeps of a space that was not tried.
_PER_SPACE = 4
_PER_PAGE = 0.01
_PER_LISTED_ROW = 0.004
# A sweep that the export itself will not need is not worth more requests than these pages take.
_MOST_PAGES_TO_SWEEP = 2000
_POINTS_AN_HOUR = 65_000
"""What Cloud gives an OAuth app, unless Atlassian has granted it more."""

Sweep = Callable[[Space], Awaitable[Mapping[str, Sequence[Any]]]]

_LISTS = "from the bulk lists"
_SEARCH = "from search"
_HINTED = "from the pages that search points to"
_EACH_PAGE = "from each page in turn"


class Part(Struct, frozen=True):
    """A part of the sample, with what the survey made of it."""

    pages: Sequence[Node]
    facts: Facts
    hints: SurveyHints
    is_whole: bool
    """Whether the sample is all of the export."""

    def reads_list_after_all(self, aspect: str) -> bool:
        """A site's list may be too long for the few spaces that were tried, but not for all of them."""
        return not self.is_whole and aspect in self.hints.notes.long_lists

    @property
    def listed_comments(self) -> list[CommentRows]:
        return [rows for key, rows in self.hints.comments.items() if key not in self.hints.searched_comments]


def _parts(sample: SampleRun) -> list[Part]:
    is_whole = not sample.spaces_not_tried
    return [Part(each.pages, each.facts, cast(SurveyHints, each.hints), is_whole) for each in sample.parts]


class Estimate(Struct):
    pages: float = 0
    files: float = 0
    comments: float = 0
    downloads: float = 0
    bytes: float = 0
    asked_once: float = 0
    """Requests to single pages that only the first run sends."""
    asked_always: float = 0
    """And those that every run sends."""
    history: float = 0
    """Requests for earlier versions."""
    first_run: float = 0
    later_run: float = 0
    """One that finds no change."""
    is_counted: bool = True
    """If not, the size of the site is a guess from its number of spaces."""


async def forecast(source: BaseClient, sample: SampleRun, settings: Settings) -> list[Check]:
    comparisons = await compare(source, sample)
    found = await estimate(source, sample, settings)
    rate, access = settings.crawl.rate_limit_rpm, settings.confluence
    is_oauth = source.cloud and access.token and not access.username and not source.anonymous
    return [
        *comparisons,
        *([Check("method", "ok", _method(sample, settings))] if sample.pages else []),
        Check("size", "ok", _size(found, sample, settings)),
        Check("first export", "ok", f"{_cost(found.first_run, rate)} at {rate:,} requests a minute"),
        Check("a run with no change", "ok", _cost(found.later_run, rate)),
        *([_quota(found, sample, settings)] if is_oauth else []),
    ]


def _quota(found: Estimate, sample: SampleRun, settings: Settings) -> Check:
    """A request costs a point, and so does each page, file or comment in its reply. A user costs two."""
    pages = [node for part in sample.parts for node in part.pages]
    scale = found.pages / max(len(pages), 1)
    searched = sum(len(s.indexed or ()) for part in _parts(sample) for s in part.facts.memo.spaces.values())
    rows = found.pages + scale * searched + found.files + found.comments
    texts = scale * sum(
        1 + (node.version if settings.crawl.history and node.version > 1 else 0) for node in pages
    )
    users = {user for node in pages for user in (node.created_by, node.modified_by)}
    first, later = found.first_run + rows + texts + 2 * len(users), found.later_run + rows
    text = (
        f"about {_rounded(first):,} points, and {_rounded(later):,} with no change, "
        f"of the {_POINTS_AN_HOUR:,} that an app usually has an hour"
    )
    if first <= _POINTS_AN_HOUR:
        return Check("OAuth quota", "ok", text)
    hours = math.ceil(first / _POINTS_AN_HOUR)
    return Check("OAuth quota", "note", f"{text}, so up to {hours:,} hours; an API token has no such quota")


def _method(sample: SampleRun, settings: Settings) -> str:
    """For each aspect, the way that most pages go."""
    ways: dict[str, Counter[str]] = {
        name: Counter() for name in ("labels", "restrictions", "files", "comments")
    }
    for part in _parts(sample):
        facts, hints = part.facts, part.hints
        for name, answers in (("labels", facts.labels), ("restrictions", facts.restrictions)):
            origins = Counter(answer.origin for answer in answers.values() if isinstance(answer, Known))
            each_page = hints.notes.pages_to_ask[name]
            ways[name].update({_LISTS: origins["list"], _SEARCH: origins["search"], _EACH_PAGE: each_page})
        for name, listed, hinted in (
            ("files", len(hints.files), len(hints.probable_files)),
            ("comments", len(part.listed_comments), len(hints.searched_comments)),
        ):
            ways[name].update({_LISTS: listed, _EACH_PAGE: len(part.pages) - listed - hinted})
            ways[name][_LISTS if part.reads_list_after_all(name) else _HINTED] += hinted
    if not settings.crawl.comments:
        del ways["comments"]
    aspects: dict[str, list[str]] = {}
    for name, counts in ways.items():
        if counts.total():
            aspects.setdefault(counts.most_common(1)[0][0], []).append(name)
    text = "; ".join(f"{_joined(names)} will come {way}" for way, names in aspects.items())
    if "comments" in aspects.get(_LISTS, ()) and any(
        part.listed_comments and part.hints.searched_comments for part in _parts(sample)
    ):
        text += "; the lists show no replies, so pages with comments will be asked for them"
    return text


def _size(found: Estimate, sample: SampleRun, settings: Settings) -> str:
    is_exact = not sample.spaces_not_tried
    pages = f"{sample.pages:,}" if is_exact else f"about {_rounded(found.pages):,}"
    text = f"{pages} page{'s' * (found.pages != 1)}"
    if downloads := _rounded(found.downloads):
        text += f", and about {downloads:,} file{'s' * (downloads != 1)} to download"
        text += f" ({_rounded(found.bytes / 1e6):,} MB)" if found.bytes >= 1e6 else ""
    if not found.is_counted:
        return f"{text}; a guess from {len(_parts(sample))} of the spaces, as search did not count the site"
    if not is_exact:
        text += ", as search counts the site"
        text += " with its excluded spaces" if settings.crawl.exclude_spaces else ""
    return text


def _cost(requests: float, rate: int) -> str:
    minutes = _rounded(requests / rate)
    time = f"{minutes:,} minute{'s' * (minutes != 1)}" if minutes else "less than a minute"
    hours = f" ({_rounded(minutes / 60):,} hours)" if minutes >= 120 else ""
    return f"about {_rounded(requests):,} requests and {time}{hours}"


def _rounded(number: float) -> int:
    """To two significant digits."""
    return round(float(f"{number:.2g}"))


def _joined(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


# How the bulk lists and search compare with the pages' own answers


async def compare(source: BaseClient, sample: SampleRun) -> list[Check]:
    """What the audit found, and for files and comments also what search says where a list is used."""
    findings = [f for part in _parts(sample) for f in part.hints.notes.findings if f.answers]
    largest = max(_parts(sample), key=lambda part: len(part.hints.asked_files), default=None)
    failures = []
    sweeps = (
        ("files", source.search_files, files_agree),
        ("comments", source.search_comments, comments_agree),
    )
    for aspect, sweep, agree in sweeps:
        own = [finding for finding in findings if finding.aspect == aspect]
        if largest and own and all(finding.origin == "list" for finding in own):
            try:
                findings.append(await _search_beside_list(largest, aspect, sweep, agree))
            except RequestError as error:
                failures.append(Check(f"{aspect} in search", "note", f"not read: {error}"))
    return [*_agreements(findings), *failures, *_notes(sample)]


async def _search_beside_list(
    part: Part, aspect: str, sweep: Sweep, agree: Callable[[Any, Any], bool]
) -> Finding[Any]:
    finding: Finding[Any] = Finding(aspect, "search")
    audited: Mapping[str, Known[Any]] = (
        part.hints.asked_files if aspect == "files" else part.hints.asked_comments
    )
    if audited and len(part.pages) <= _MOST_PAGES_TO_SWEEP:
        asked = [node for node in part.pages if node.id in audited]
        space = part.facts.memo.spaces[asked[0].space_id].space
        found = await sweep(space)
        finding.answers = {node.id: audited[node.id] for node in asked if node.space_id == space.id}
        finding.wrong = [
            key for key, own in finding.answers.items() if not agree(found.get(key, ()), own.value)
        ]
    return finding


def _agreements(findings: Sequence[Finding[Any]]) -> Iterator[Check]:
    for aspect in ("labels", "restrictions", "files", "comments"):
        for origin in ("list", "search"):
            alike = [f for f in findings if (f.aspect, f.origin) == (aspect, origin)]
            asked, wrong = sum(len(f.answers) for f in alike), sum(len(f.wrong) for f in alike)
            name, pages = f"{aspect} in {PROVIDERS[origin]}", f"{asked} page{'s' * (asked != 1)} asked"
            if wrong:
                yield Check(name, "note", f"wrong for {wrong} of the {pages}")
            elif asked:
                yield Check(name, "ok", f"right for the {pages}")


def _notes(sample: SampleRun) -> Iterator[Check]:
    """Why something was not read. The spaces of a whole site tend to say the same, so the first speaks."""
    for part in _parts(sample)[:1]:
        notes = part.hints.notes
        later = [aspect for aspect in ("files", "comments") if part.reads_list_after_all(aspect)]
        for aspect in later:
            reason = "too long to read for a few spaces; the export reads it whole, and checks it"
            yield Check(f"{aspect} in the bulk list", "untested", reason)
        said = [*map(str, notes.findings), *(f"bulk list of {aspect}" for aspect in later)]
        for note in notes.notes:
            if part.facts.memo.spaces and not any(words in note for words in said):
                yield Check("slower way", "note", note)


# The requests of the whole export


async def estimate(source: BaseClient, sample: SampleRun, settings: Settings) -> Estimate:
    found = Estimate(sample.pages)
    found.asked_always = sum(sum(part.hints.notes.pages_to_ask.values()) for part in _parts(sample))
    await _add_files(found, source, sample)
    if settings.crawl.comments:
        await _add_comments(found, source, sample)
    if settings.crawl.history:
        found.history = sum(source.requests_for_history(node) for part in sample.parts for node in part.pages)
    sent = _TO_SIGN_IN + sample.requests.total()
    audit = sum(sample.requests[kind] for kind in _KINDS_OF_THE_AUDIT)
    sweeps = 0.0
    if sample.spaces_not_tried:
        sweeps = await _extend_to_the_site(found, source, sample, settings)
    bodies = math.ceil(found.pages / source.batch_size)
    once = found.asked_once + bodies + found.downloads + found.history
    found.first_run = sent + sweeps + found.asked_always + once
    # A later run reads the list of comments without their text, in batches of about twice the length.
    listed = sum(len(rows) for part in _parts(sample) for rows in part.listed_comments)
    saved = max(audit - _LATER_AUDIT, 0) + listed / source.batch_size / 2
    found.later_run = sent - saved + sweeps + found.asked_always
    return found


async def _add_files(found: Estimate, source: BaseClient, sample: SampleRun) -> None:
    def add(files: FileRows, weight: float) -> None:
        wanted = [file for file in files if sample.wants_file(file)]
        found.files += weight * len(files)
        found.downloads += weight * len(wanted)
        found.bytes += weight * sum(file.size for file in wanted)

    unknown = []
    for part in _parts(sample):
        is_listed = part.reads_list_after_all("files")
        for node in part.pages:
            if (files := part.hints.file_rows(node.id)) is None:
                unknown.append(node)
            else:
                add(files, 1)
                found.asked_once += bool(files) and not is_listed and node.id in part.hints.probable_files
    found.asked_always += len(unknown)
    for answer in (answers := await _ask_some(unknown, source.attachments, _FILE_SAMPLE)):
        add(answer, len(unknown) / len(answers))


async def _add_comments(found: Estimate, source: BaseClient, sample: SampleRun) -> None:
    unknown = []
    for part in _parts(sample):
        is_listed = part.reads_list_after_all("comments")
        for node in part.pages:
            if (rows := part.hints.comments.get(node.id)) is None:
                unknown.append(node)
                continue
            found.comments += len(rows)
            if rows and not is_listed and node.id in part.hints.searched_comments:
                found.asked_once += source.requests_for_comments(len(rows), part.hints.guide(node))
    for answer in (answers := await _ask_some(unknown, source.comments, _COMMENT_SAMPLE)):
        weight = len(unknown) / len(answers)
        found.comments += weight * len(answer)
        found.asked_always += weight * source.requests_for_comments(len(answer), None)


async def _extend_to_the_site(
    found: Estimate, source: BaseClient, sample: SampleRun, settings: Settings
) -> float:
    """Scale `found` up to what search counts, and return what it takes to list the other spaces."""
    kinds = ("page", "attachment", "comment")
    pages, files, comments = await together(source.count, kinds) if settings.crawl.survey else (0, 0, 0)
    found.is_counted = pages > found.pages
    by_spaces = 1 + sample.spaces_not_tried / max(len(_parts(sample)), 1)
    factor = pages / max(found.pages, 1) if found.is_counted else by_spaces
    # A count that is no more than what has been seen comes from a search that cannot be believed.
    all_files = files if files > found.files else found.files * factor
    all_comments = comments if comments > found.comments else found.comments * factor
    sweeps = (
        _PER_SPACE * sample.spaces_not_tried
        + _PER_PAGE * found.pages * (factor - 1)
        + _PER_LISTED_ROW * (all_files - found.files + all_comments - found.comments)
    )
    share_wanted = found.downloads / found.files if found.files else float(settings.attachments.download)
    found.bytes *= all_files / max(found.files, 1)
    found.files, found.comments, found.downloads = all_files, all_comments, all_files * share_wanted
    found.pages = pages if found.is_counted else found.pages * factor
    found.history *= factor
    found.asked_once *= factor
    found.asked_always *= factor
    if found.is_counted and any(
        s.indexed for part in _parts(sample) for s in part.facts.memo.spaces.values()
    ):
        # The sweeps find nothing in an archived space, so its pages are asked for labels and restrictions.
        found.asked_always += 2 * max(pages - (await source.count("page", archived_spaces=False) or pages), 0)
    return sweeps


async def _ask_some(pages: Sequence[Node], ask: Callable[[Node], Awaitable[T]], size: int) -> list[T]:
    """The same pages each time, so that the estimate does not waver."""
    drawn = random.Random(0).sample(pages, min(len(pages), size))
    answers = await together(lambda node: from_page(ask(node)), drawn)
    return [answer.value for answer in answers if isinstance(answer, Known)]
