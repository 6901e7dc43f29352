"""Small values for the pure stages: a space of a few nodes, and what an export remembers of them."""

from msgspec.structs import replace

from crawler import Settings
from crawler.model import NO_NAMES, Audience, Node, Space
from crawler.sinks.folder.profiles import PROFILES
from crawler.sinks.protocol import Style
from crawler.sources.protocol import Facts, Known, Unreadable
from crawler.state.records import PageRecord, SyncState, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.inventory import Inventory, Targets
from crawler.sync.lookups.recording import Replay
from crawler.sync.lookups.view import ExportView
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import place
from crawler.sync.plan import inputs_digest, make_plan, options_digest
from crawler.sync.select import select

ENG, OPS = Space("10", "ENG", "Engineering"), Space("20", "OPS", "Operations")
NOTHING = Snapshot()
STAFF = Audience(groups=frozenset({"staff"}))
UNREADABLE = Unreadable("HTTP 500")
TIME = "2024-01-01T00:00:00Z"


def node(node_id, parent=None, *, kind="page", space=ENG, title=None, **fields):
    fields = {"version": 1, "created_at": TIME, "modified_at": TIME, **fields}
    return Node(node_id, kind, title or node_id.capitalize(), space.id, parent, **fields)


class Run:
    """The stages of a run that targets one whole space, and finds these nodes in it."""

    def __init__(
        self, *nodes, previous=NOTHING, space=ENG, labels=None, restricted=None, profile="flat", **sections
    ):
        """`labels` and `restricted` are by id, and a value may be `UNREADABLE`."""
        self.previous, self.settings = previous, Settings(**sections)
        self.style = Style(profile, PROFILES[profile].layout, PROFILES[profile].dialect)
        by_id = {each.id: each for each in nodes}
        self.inventory = Inventory(
            "https://example.com/wiki",
            Targets([space]),
            {space.id: space},
            by_id,
            listings={space.id: {key: each for key, each in by_id.items() if each.has_body}},
            wanted_by=dict.fromkeys(by_id, (space_target(space.id),)),
            previously_inside={key for key, page in previous.pages.items() if page.space_id == space.id},
        )
        self.facts = Facts(_answers(by_id, labels, ()), _answers(by_id, restricted, NO_NAMES))

    def finding(self, **fields):
        """With more of what discovery can find."""
        self.inventory = replace(self.inventory, **fields)
        return self

    def select(self):
        return select(self.inventory, self.facts, self.previous, self.settings.crawl)

    def place(self):
        return place(self.select(), self.inventory, self.previous, self.style.layout)

    def plan(self):
        return make_plan(self.place(), self.previous, self.style, self.settings)

    def snapshot(self, lookups=None):
        """What the run leaves if every page is built. `lookups` are those that each page makes, by id."""
        site_map = self.place()
        pages = {
            key: self._record(site_map, member) if member.role == "targeted" else self.previous.pages[key]
            for key, member in site_map.members.items()
            if member.node.has_body
        }
        snapshot = Snapshot(tuple(site_map.tree.spaces), pages, withheld=site_map.selection.withheld)
        replay = Replay(ExportView(Outcomes(site_map, snapshot)))
        for key, page in pages.items():
            asked = (lookups or {}).get(key, page.sync.questions)
            sync = replace(page.sync, questions=asked, answers=replay.digest(asked))
            pages[key] = replace(page, sync=sync)
        return snapshot

    def _record(self, site_map, member):
        page, path = member.node, site_map.paths[member.id]
        inputs = inputs_digest(member, page, "", site_map, self.style)
        return PageRecord(
            id=page.id,
            title=page.title,
            local_path=path,
            version=page.version,
            crawled_at=TIME,
            space_key=member.space.key,
            space_id=member.space.id,
            type=page.kind,
            status=page.status,
            labels=member.labels,
            sha256="hash",
            depth=0,
            outgoing_links=(),
            created_at=page.created_at,
            last_modified_at=page.modified_at,
            created_by_id="",
            last_modified_by_id="",
            targets=member.targets,
            parent_id=page.parent_id,
            restriction=member.restriction,
            sync=SyncState(inputs=inputs, options=options_digest(self.settings, ()), guards=member.guards),
        )


def with_record(snapshot, page_id, **fields):
    changed = replace(snapshot.pages[page_id], **fields)
    return replace(snapshot, pages={**snapshot.pages, page_id: changed})


def _answers(ids, given, default):
    values = dict.fromkeys(ids, default) | (given or {})
    return {key: value if value is UNREADABLE else Known(value, "page") for key, value in values.items()}
