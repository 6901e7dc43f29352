"""Everything that rendering one page may learn about the others.

A page's record keeps its lookups, as short strings, and a digest of their answers. Making them again,
offline, tells whether a change elsewhere has made the page stale. So an answer holds no more than its asker
uses, and both are part of the stored format.
"""

from collections.abc import Callable, Iterable, Mapping
from sys import intern
from typing import Any, Generic, TypeVar

from msgspec import Struct

from crawler.state.digests import digest
from crawler.state.snapshot import Snapshot
from crawler.sync.lookups.view import ExportView
from crawler.sync.place import SiteMap
from crawler.sync.select import included_ids
from crawler.tasks import compute_over

T = TypeVar("T")


class Lookup(Struct, Generic[T], frozen=True):
    name: str
    answer: Callable[[ExportView, str], T]


_BY_NAME: dict[str, Lookup[Any]] = {}


def _lookup(name: str, answer: Callable[[ExportView, str], T]) -> Lookup[T]:
    _BY_NAME[name] = Lookup(name, answer)
    return _BY_NAME[name]


PAGE = _lookup("page", ExportView.page)
TITLED = _lookup("title", ExportView.titled)
HOME = _lookup("home", ExportView.home)
FRAGMENT = _lookup("fragment", ExportView.fragment)
INFO = _lookup("info", ExportView.info)
FILE = _lookup("file", ExportView.file)
FILES = _lookup("files", ExportView.files)
MEDIA_OWNER = _lookup("media", ExportView.media_owner)
DESCENDANTS = _lookup("below", ExportView.descendants)
SPACE_TREE = _lookup("space", ExportView.space_tree)
LABELLED = _lookup("label", ExportView.labelled)
NEWEST = _lookup("newest", ExportView.newest)
SPACE_LABELS = _lookup("labels", ExportView.space_labels)
AUTHORS = _lookup("authors", ExportView.authors)
LINEAGE = _lookup("above", ExportView.lineage)
PARENT_PAGE = _lookup("parent", ExportView.parent_page)
GUARDS = _lookup("guards", ExportView.guards)
SPACE_OF = _lookup("in", ExportView.space_of)
IS_OPEN = _lookup("open", ExportView.is_open)
BODY = _lookup("body", ExportView.body)
IS_WITHHELD = _lookup("withheld", ExportView.is_withheld)
WITHHELD_ID = _lookup("withheld-title", ExportView.withheld_id)
_STILL_UNEXPORTED = _lookup("outside", ExportView.still_unexported)


class Dependencies:
    """The renderer's only way to the rest of the export. It records whatever is looked up."""

    def __init__(self, view: ExportView, earlier: Iterable[str] = ()) -> None:
        """`earlier` are the page's lookups when it was last built."""
        self.__view = view
        self._earlier = earlier
        self._digests: dict[str, str] = {}

    def ask(self, lookup: Lookup[T], subject: str) -> T:
        answer = lookup.answer(self.__view, subject)
        self._digests[f"{lookup.name}:{subject}"] = digest(answer)
        return answer

    def correct(self, lookup: Lookup[Any], subject: str, used: object) -> None:
        """Record what was really used. If the export has something else, the page is then stale."""
        self._digests[f"{lookup.name}:{subject}"] = digest(used)

    def unexported_id(self, space_key: str, title_key: str) -> str | None:
        """As `ExportView.unexported_id`. Only a run that lists the space can find the answer outdated."""
        page_id = self.__view.unexported_id(space_key, title_key)
        if page_id is None:
            page_id = self._earlier_unexported_id(space_key, title_key)
        self.correct(
            _STILL_UNEXPORTED, f"{title_key}:{'?' if page_id is None else page_id}:{space_key}", True
        )
        return page_id

    def _earlier_unexported_id(self, space_key: str, title_key: str) -> str | None:
        """Forgetting it would make runs on two spaces build the same page in turn, for ever."""
        start, end = f"{_STILL_UNEXPORTED.name}:{title_key}:", f":{space_key}"
        found = (each[len(start) : -len(end)] for each in self._earlier if each.startswith(start))
        return next((page_id for page_id in found if page_id != "?"), None)

    def recorded(self) -> tuple[tuple[str, ...], str]:
        """The lookups, of which pages share one copy, and the digest of their answers."""
        lookups = tuple(map(intern, sorted(self._digests)))
        return lookups, digest([self._digests[lookup] for lookup in lookups])


async def prepare_replay(site_map: SiteMap, previous: Snapshot, *, may_assume: bool) -> None:
    """Find out what the recorded lookups need to know of other spaces.

    With `may_assume`, a space that lent its text last time counts as open until a page is built from it.
    """
    prefix, others, spaces = f"{IS_OPEN.name}:", site_map.other_spaces, site_map.open_spaces
    keys: set[str] = set()
    included: set[str] = set()

    def collect() -> None:
        for record in previous.pages.values():
            if asked := {each[len(prefix) :] for each in record.sync.questions if each.startswith(prefix)}:
                keys.update(asked)
                included.update(included_ids(record))

    if spaces is None:
        return
    await compute_over(len(previous.pages), collect)
    # As within a space, a page that fails must not keep the text of one that is withheld by now.
    if others and site_map.selection.excludes_restricted:
        site_map.selection.banned_ids.update(filter(others.is_withheld, included))
    if may_assume:
        pages = (site_map.members.get(key) or (others.page(key) if others else None) for key in included)
        spaces.assumed.update(page.space.key for page in pages if page)
    else:
        await spaces.ask(keys, site_map)


class Replay:
    """Answers recorded lookups again, each once."""

    def __init__(self, view: ExportView) -> None:
        self._view = view
        self._digests: dict[str, str] = {}

    def digest(self, lookups: Iterable[str]) -> str:
        known: Mapping[str, str] = self._digests
        return digest([known.get(lookup) or self._answer(lookup) for lookup in lookups])

    def _answer(self, recorded: str) -> str:
        name, _, subject = recorded.partition(":")
        lookup = _BY_NAME.get(name)
        self._digests[recorded] = digest(lookup.answer(self._view, subject) if lookup else "unknown")
        return self._digests[recorded]
