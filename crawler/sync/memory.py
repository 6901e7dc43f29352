"""Which settings hold for a target: those given now, then those that it had, then the defaults."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crawler.errors import SettingsError
from crawler.model import Space
from crawler.settings import Settings
from crawler.settings.remembered import DEFAULTS, given_values, with_values
from crawler.settings.sections import CrawlSettings
from crawler.state.records import (
    ALL_TARGET,
    ARCHIVED,
    EXCLUDE_RESTRICTED,
    LOST_TARGETS,
    Remembered,
    space_target,
)

Values = Mapping[str, Any]
"""Settings by the name of their variable."""


class Memory:
    def __init__(
        self, stored: Remembered, settings: Settings, *, publishes: bool, is_site_folder: bool
    ) -> None:
        self.by_target = dict(stored)
        self.given = given_values(settings)
        self.applied: dict[str, None] = {}
        """As `NAME=value`: what holds in this run without being given."""
        self._settings = settings
        self._publishes = publishes
        self._defaults = {EXCLUDE_RESTRICTED: True} if publishes else {}
        if is_site_folder:
            self._defaults[ARCHIVED] = not publishes
        is_careful = any(values.get(EXCLUDE_RESTRICTED) for values in stored.values())
        self._for_new_targets = {EXCLUDE_RESTRICTED: True} if is_careful else {}
        self._made: dict[str, Settings] = {}
        if EXCLUDE_RESTRICTED in self.given:
            self.by_target.pop(LOST_TARGETS, None)

    def held(self, targets: Sequence[str]) -> Values:
        """`targets` are one target and those that it lies in, the nearest first."""
        known = (self.by_target[key] for key in (*targets, ALL_TARGET) if key in self.by_target)
        return next(known, self._for_new_targets)

    def values(self, targets: Sequence[str]) -> Values:
        """For a target of this run."""
        held = self.held(targets)
        kept = (f"{name}={_as_typed(value)}" for name, value in held.items() if name not in self.given)
        self.applied.update(dict.fromkeys(kept))
        return self._with_given(held)

    def settings(self, values: Values) -> Settings:
        if (key := json.dumps(values)) not in self._made:
            self._made[key] = with_values(self._settings, {**self._defaults, **values})
        if self._publishes and self._made[key].crawl.keep_sources:
            raise SettingsError(
                "A folder that is published cannot keep its sources, which hold what the pages leave out. "
                "Make the site in another folder, from this one; or set CRAWLER_KEEP_SOURCES=false."
            )
        return self._made[key]

    def crawl_in(self, space: Space) -> CrawlSettings:
        """Where only pages of a space were chosen, it has no settings of its own, so any target's serve."""
        keys = [space_target(space.id), ALL_TARGET, *self.by_target]
        return self.settings({**self.held(keys), **self.given}).crawl

    def note(self, targets: Iterable[str], values: Values, *, inside: Iterable[str] = ()) -> None:
        """Remember the values of these targets. What was given also changes the targets `inside` them."""
        stored = self.by_target
        given = {name: values.get(name, value) for name, value in self.given.items()}
        for key in stored.keys() & set(inside) - {LOST_TARGETS}:
            stored[key] = self._telling({**stored[key], **given})
        stored.update(dict.fromkeys(targets, self._telling(values)))
        for key in [key for key in stored if key != ALL_TARGET and stored[key] == stored.get(ALL_TARGET)]:
            del stored[key]
        self.by_target = dict(sorted(stored.items()))

    def _with_given(self, held: Values) -> Values:
        return self._telling({**held, **self.given})

    def _telling(self, values: Values) -> dict[str, Any]:
        """Without those that would hold anyway."""
        return {
            name: value
            for name, value in sorted(values.items())
            if name in self._defaults or value != DEFAULTS.get(name)
        }


def _as_typed(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={rule}" for name, rule in value.items()]
    if isinstance(value, list):
        return ",".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else json.dumps(value).strip('"')
