"""What a copy of the site, such as an export zip, means for an export that exists.

It may be of another site, be older than the export, or hold only some pages.
"""

from collections.abc import Collection, Mapping, Set

from msgspec.structs import replace

from crawler.addresses import origin
from crawler.errors import SettingsError
from crawler.model import Node, Space
from crawler.result import Problem
from crawler.sources.protocol import Source
from crawler.state.snapshot import Snapshot

_ADVICE = (
    "Choose another folder with --output (CRAWLER_OUTPUT_DIR). "
    "If the space was deleted and made anew, `forget` the old one first."
)


async def agree_on_site(
    source: Source, held_site: str, held_spaces: Collection[Space], location: str, advice: str = _ADVICE
) -> str:
    """The site that an existing export is of, to be compared with the source's.

    A source that knows no URL is given the export's. Raises if the spaces show that it is another site.
    """
    # A URL that was given beside a zip can lack the path that the site turns out to have.
    is_confirmed = bool(held_site) and not all(space.exported_at for space in held_spaces)
    same_origin = origin(held_site) == origin(source.site)
    if held_spaces and (source.is_copy or not is_confirmed):
        spaces = [listed.space for listed in await source.spaces()]
        if conflict := _conflict(held_spaces, spaces, has_all=not source.is_copy and not held_site):
            raise SettingsError(f"{location} holds an export of another site: {conflict}. {advice}")
    if source.is_copy and (not source.site or (is_confirmed and same_origin)):
        source.site = held_site
    return source.site if held_spaces and same_origin and not (is_confirmed or source.is_copy) else held_site


def _conflict(held: Collection[Space], spaces: Collection[Space], *, has_all: bool) -> str | None:
    by_id = {space.id: space for space in spaces}
    by_key = {space.key.casefold(): space for space in spaces}
    for space in held:
        if same := by_id.get(space.id):
            if not (same.has_key(space.key) or space.has_key(same.key)):
                return f"its space with the id {space.id} is {space.key}, and here that is {same.key}"
        elif namesake := by_key.get(space.key.casefold()):
            return f"its space {space.key} has the id {space.id}, and here that has {namesake.id}"
    if has_all and not any(space.id in by_id for space in held):
        return f"this account sees none of its spaces, such as {next(iter(held)).key}"
    return None


def require_no_older(spaces: Mapping[str, Space], nodes: Mapping[str, Node], previous: Snapshot) -> None:
    """Versions decide where they can, since the zone of a copy's time is not always known."""
    pairs = [(node, page) for key, page in previous.pages.items() if (node := nodes.get(key))]
    for node, page in pairs:
        # Deleting a version renumbers the later ones.
        if node.version < page.version and node.modified_at <= page.last_modified_at:
            raise _older(f'it has version {node.version} of "{node.title}", and the folder {page.version}')
    ahead = {node.space_id for node, page in pairs if node.version > page.version}
    for held in previous.spaces:
        as_of, space = held.exported_at or previous.changed_at, spaces.get(held.id)
        if space and space.exported_at < as_of and (held.exported_at or held.id not in ahead):
            raise _older(f"it has {held.key} as of {space.exported_at}, and the folder as of {as_of}")


def _older(evidence: str) -> SettingsError:
    return SettingsError(
        f"This export is older than the folder: {evidence}. Nothing was changed. "
        "To go back to it, run again with --mode full (CRAWLER_MODE=full)."
    )


def require_same_pages(nodes: Mapping[str, Node], previous: Snapshot) -> None:
    """Two sites hand out the same ids, and one's page must not pass for the other's, moved."""
    for key, page in previous.pages.items():
        node, held = nodes.get(key), page.node()
        if node and held.space_id not in ("", node.space_id) and node.created_at[:10] != held.created_at[:10]:
            raise SettingsError(
                f'The folder holds an export of another site: its page {key} is "{page.title}", and here '
                f'that is "{node.title}". Choose another folder with --output (CRAWLER_OUTPUT_DIR).'
            )


def under_absent_parents(nodes: Mapping[str, Node], absent: Set[str], previous: Snapshot) -> dict[str, Node]:
    """The pages that have lost their parent only because it was not chosen, back in their place."""
    return {
        key: replace(node, parent_id=page.parent_id)
        for key, page in previous.pages.items()
        if page.parent_id in absent and (node := nodes.get(key)) and node.parent_id is None
    }


def withheld_under_absent_parents(
    nodes: Mapping[str, Node], spaces: Mapping[str, Space], absent: Set[str], previous: Snapshot
) -> dict[str, Node]:
    """The same for pages that were left out, since the restriction may lie on the parent that is lacking."""
    # A record that does not say where its page was may be below any other that was left out.
    lacking = {page.space_id: key for key, page in sorted(previous.withheld.items()) if key in absent}
    found = {}
    for key, page in previous.withheld.items():
        parent_id = lacking.get(page.space_id) if page.parent_id is None else page.parent_id
        node, space = nodes.get(key), spaces.get(page.space_id)
        may_have_parent = node and space and node.kind == "page" and key != space.homepage_id
        if node and may_have_parent and node.parent_id is None and parent_id in absent:
            found[key] = replace(node, parent_id=parent_id)
    return found


def kept_notices(page_ids: Set[str], previous: Snapshot) -> list[Problem]:
    message = "Kept as it is, since this export lacks it. If it is deleted, --allow-mass-delete removes it."
    return [Problem("folder", message, key, previous.pages[key].title) for key in sorted(page_ids)]
