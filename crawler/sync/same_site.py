"""Knowing a site by its spaces, where a URL cannot tell: one of Confluence's own exports names none."""

from collections.abc import Collection

from crawler.addresses import origin
from crawler.errors import SettingsError
from crawler.model import Space
from crawler.sources.protocol import Source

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
