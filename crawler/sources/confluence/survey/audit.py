"""Checking what a list or search claims about many pages against a few of those pages."""

import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct, field

from crawler.model import Node, Space
from crawler.sources.protocol import Known, Origin, from_page, log
from crawler.tasks import compute_over, for_each

Claim = TypeVar("Claim")
Actual = TypeVar("Actual")

PROVIDERS: dict[Origin, str] = {"page": "the page", "list": "the bulk list", "search": "search"}

FEW_PAGES = 10
_SEVERAL = 3
_PAGES_AFTER_A_CONTRADICTION = 20
_PAGES_IF_NOTHING_WAS_FOUND = 50


def new_seed() -> int:
    return random.SystemRandom().getrandbits(32)


class Aspect(Struct, Generic[Claim, Actual], frozen=True):
    """One thing that a page has, and how to hold a claim about it against the page's own answer."""

    name: str
    ask: Callable[[Node], Awaitable[Actual]]
    agree: Callable[[Claim, Actual], bool]
    is_costly: Callable[[Claim], bool] = lambda claim: False


class Sample(Struct, frozen=True):
    """How many pages to ask: of those said to have something, and of those said to have nothing."""

    having: int = 0
    bare: int = 0
    contradictions: int = _SEVERAL
    """How many it takes to end the trust."""


NOTHING_FOUND = Sample(bare=_PAGES_IF_NOTHING_WAS_FOUND, contradictions=1)
"""For a list or a search that finds nothing at all, which is also what a broken one does."""


class Finding(Struct, Generic[Actual]):
    aspect: str
    origin: Origin
    answers: dict[str, Known[Actual]] = field(default_factory=dict)
    """What the audited pages said, by id, so that none is asked twice."""
    wrong: list[str] = field(default_factory=list)
    trusted: bool = True

    @property
    def is_alarming(self) -> bool:
        return not self.trusted or len(self.wrong) >= _SEVERAL

    def __str__(self) -> str:
        provider, asked = PROVIDERS[self.origin], len(self.answers)
        return f"{provider} was wrong about the {self.aspect} of {len(self.wrong)} of {asked} pages checked"


class Turn(Struct, frozen=True):
    """How one space stands to the audit."""

    is_due: bool
    first_run: bool


class Auditor:
    """One for each run, so that what it learns in one space counts in the next.

    With `once`, as for a whole site, only the first space of some size is due, and the first few pages of
    smaller ones. The same seed draws the same pages.
    """

    def __init__(self, workers: int) -> None:
        self.once = False
        self.lists_with_rows: set[str] = set()
        """The aspects for which a bulk list has shown that it works."""
        self.searches_with_rows: set[str] = set()
        self._workers = workers
        self._seed = new_seed()
        self._doubted: set[tuple[str, Origin]] = set()
        self._pages_due = 0
        self._is_done = False
        log.debug("The audit draws its pages with the seed %d", self._seed)

    def turn(self, pages: int, *, first_run: bool) -> Turn:
        is_small = pages < FEW_PAGES
        is_due = not self.once or not (self._is_done or (is_small and self._pages_due >= FEW_PAGES))
        self._pages_due += pages
        self._is_done |= not is_small
        return Turn(is_due, first_run)

    def sample(self, turn: Turn, aspect: str, origin: Origin, pages: int) -> Sample:
        """A first run has no records against which a false claim would show, so it asks more pages."""
        if not (turn.is_due or (aspect, origin) in self._doubted):
            return Sample()
        if turn.first_run:
            return Sample(2, min(max(pages // 100, 2), 10))
        if origin == "search":
            return Sample(1, 1)
        # A listing gives labels and restrictions in the same rows, so checking one of the two will do.
        return Sample() if aspect == ("labels", "restrictions")[self._seed % 2] else Sample(1, 0)

    async def check(
        self,
        aspect: Aspect[Claim, Actual],
        origin: Origin,
        claims: Mapping[str, Claim],
        nodes: Sequence[Node],
        sample: Sample,
    ) -> Finding[Actual]:
        finding: Finding[Actual] = Finding(aspect.name, origin)
        if not (sample.having or sample.bare):
            return finding

        async def compare(node: Node) -> None:
            # A failure proves nothing. The page's own turn asks again, if it has to.
            if isinstance(actual := await from_page(aspect.ask(node)), Known):
                finding.answers[node.id] = actual
                if not aspect.agree(claims[node.id], actual.value):
                    finding.wrong.append(node.id)

        async def draw(queue: list[Node], count: int) -> None:
            """Ask more pages for as long as that finds contradictions."""
            start = len(finding.wrong)
            while queue and count and finding.trusted:
                before, drawn, queue[:count] = len(finding.wrong), queue[:count], []
                await for_each(drawn, compare, self._workers)
                # Where every page of a kind was asked, none is left that could be wrong in the same way.
                finding.trusted = not queue or len(finding.wrong) - start < sample.contradictions
                count = _PAGES_AFTER_A_CONTRADICTION if len(finding.wrong) > before else 0

        having, bare = await compute_over(len(nodes), self._queues, aspect, claims, nodes)
        bare_count = sample.bare if having else sample.bare + sample.having
        await draw(having, sample.having if bare else sample.having + min(sample.bare, 2))
        await draw(bare, bare_count)
        for queue in (having, bare) if finding.is_alarming else ():
            await draw(queue, _PAGES_AFTER_A_CONTRADICTION)
        if finding.is_alarming:
            self._doubted.add((aspect.name, origin))
        return finding

    def _queues(
        self, aspect: Aspect[Claim, Actual], claims: Mapping[str, Claim], nodes: Sequence[Node]
    ) -> tuple[list[Node], list[Node]]:
        """Apart, since among pages of every kind a search that omits all replies would pass."""
        chance = random.Random(f"{self._seed} {aspect.name}").random
        claimed = sorted([node for node in nodes if node.id in claims], key=lambda _: chance())
        having = sorted((n for n in claimed if claims[n.id]), key=lambda n: aspect.is_costly(claims[n.id]))
        return having, [node for node in claimed if not claims[node.id]]


class SurveyNotes(Struct):
    """For the report: how far a run could do without asking each page, and why no further."""

    notes: list[str] = field(default_factory=list)
    page_by_page: bool = False
    findings: list[Finding[Any]] = field(default_factory=list)
    """Of each aspect that was read in bulk."""
    pages_to_ask: dict[str, int] = field(default_factory=dict)
    """For labels and for restrictions: of how many pages nothing else could be believed."""
    long_lists: set[str] = field(default_factory=set)
    """The aspects whose bulk list worked, but held too much else."""

    @property
    def survey(self) -> Literal["used", "partly used", "not used"]:
        if not any(finding.trusted for finding in self.findings):
            return "not used"
        return "partly used" if self.page_by_page else "used"

    def note(self, space: Space, text: str) -> None:
        self.notes.append(f"{space.key}: {text}")

    def note_audit(self, space: Space, finding: Finding[Any], *, claims: int, pages: int) -> None:
        if finding.is_alarming:
            self.note(space, str(finding))
            self.page_by_page = True
        if claims:
            self.findings.append(finding)
        elif pages >= FEW_PAGES:
            self.note(space, f"each page is asked for its {finding.aspect}")
            self.page_by_page = True
