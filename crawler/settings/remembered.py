"""The settings that choose or shape content. A folder, and a stream's state, remember them."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from crawler.errors import SettingsError
from crawler.settings import Settings
from crawler.settings.entries import Key
from crawler.settings.sections import SECTIONS

_NAMES = {
    "crawl": (
        *("exclude_pages", "exclude_labels", "exclude_restricted", "exclude_spaces", "open_spaces"),
        *("archived", "blogposts", "comments", "keep_sources", "render_macros"),
        *("max_depth", "follow_children"),
    ),
    "attachments": ("download", "max_size_mb", "exclude_types"),
    "markdown": ("macros",),
    "confluence": ("aliases", "jira_url"),
}
_KEYS = {key.variable: key for key in (Key(part, name) for part, names in _NAMES.items() for name in names)}
DEFAULTS = {name: SECTIONS[key.section].model_fields[key.name].default for name, key in _KEYS.items()}


def given_values(settings: Settings) -> dict[str, Any]:
    """Those that the user has set, by the name of their variable."""
    return {
        name: getattr(section, key.name)
        for name, key in _KEYS.items()
        if key.name in (section := getattr(settings, key.section)).model_fields_set
    }


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """With these values, and the default for every other setting that is remembered."""
    sections = {name: getattr(settings, name).model_copy() for name in _NAMES}
    for name, key in _KEYS.items():
        section, value = sections[key.section], values.get(name, DEFAULTS[name])
        section.model_fields_set.add(key.name)
        try:
            if value != getattr(section, key.name):  # The first assignment builds a validator, which is slow.
                setattr(section, key.name, value)
        except ValidationError:
            raise SettingsError(f"The remembered value of {name} is damaged. Set it again.") from None
    return settings.model_copy(update=sections)
