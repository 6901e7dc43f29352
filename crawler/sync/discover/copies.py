"""What a copy of the site means for an existing export: it may be older, and may hold only some pages."""

from collections.abc import Mapping, Set

from msgspec.structs import replace

from crawler.errors import SettingsError
from crawler.model import Node, Space
from crawler.result import Problem
from crawler.state.snapshot import Snapshot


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


def kept_notices(page_ids: Set[str], previous: Snapshot) -> list[Problem]:
    message = "Kept as it is, since this export lacks it. If it is deleted, --allow-mass-delete removes it."
    return [Problem("folder", message, key, previous.pages[key].title) for key in sorted(page_ids)]
