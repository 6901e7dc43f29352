"""Output profiles. Each is a layout, a dialect, and what else one reader of the export wants."""

from crawler.settings import Settings
from crawler.sinks.folder.layouts import FlatLayout, NestedLayout
from crawler.sinks.folder.profiles import azure_wiki, docusaurus, mkdocs, obsidian
from crawler.sinks.folder.profiles.base import Contents, Profile

__all__ = ["GIT_ATTRIBUTES", "PROFILES", "ROOTS", "Contents", "Profile", "chosen_profile", "profile_named"]

GIT_ATTRIBUTES = b"# Git must change no byte: metadata.json holds each file's hash.\n* -text\n"

_DEFAULT = Profile("flat", FlatLayout())
PROFILES = {
    profile.name: profile
    for profile in (
        _DEFAULT,
        Profile("tree", NestedLayout()),
        obsidian.PROFILE,
        mkdocs.PROFILE,
        docusaurus.PROFILE,
        azure_wiki.PROFILE,
    )
}
ROOTS = sorted({profile.layout.root for profile in PROFILES.values()})
"""The directories in which some profile keeps its pages."""


def profile_named(name: str) -> Profile:
    """The profile that a manifest names. A new folder names none, and gets the default."""
    return PROFILES.get(name, _DEFAULT)


def chosen_profile(settings: Settings, remembered: Profile) -> Profile:
    """What the settings give, and for the rest what the folder has."""
    output, given = settings.output, settings.output.model_fields_set
    return PROFILES[output.profile if "profile" in given else remembered.name].with_options(
        output.names if "names" in given else remembered.names,
        redirects=output.redirects if "redirects" in given else remembered.redirects,
    )
